import { z } from "zod";
import { accountLimitsSchema, accountNameSchema } from "../spec/account.js";
import { SPEND_CAPS } from "../spec/caps.js";
import { AwfError } from "../spec/errors.js";
import { operation } from "./operation.js";

const named = z.strictObject({ name: accountNameSchema.describe("The account's name") });

export const ACCOUNT_OPERATIONS = {
  setAccount: operation({
    description: "Create an account, or replace its limits. Its spending so far is kept",
    input: named.extend(accountLimitsSchema.shape),
    args: ["name"],
    async perform({ store }, { name, per, ...limits }) {
      if (SPEND_CAPS.every((cap) => limits[cap] === undefined))
        throw new AwfError("bad_input", "An account needs a limit on its dollars, calls or tokens.");
      await store.accounts.set(name, per, limits);
      return store.accounts.show(name);
    },
  }),

  accounts: operation({
    description: "List the accounts, with what each has spent and has left",
    perform: ({ store }) => store.accounts.list(),
  }),

  showAccount: operation({
    description: "Show what one account has spent and has left",
    input: named,
    args: ["name"],
    perform: ({ store }, { name }) => store.accounts.show(name),
  }),

  deleteAccount: operation({
    description: "Delete an account. Its runs stop at their next request",
    input: named,
    args: ["name"],
    async perform({ store }, { name }) {
      const account = await store.accounts.show(name);
      await store.accounts.delete(name);
      return account;
    },
  }),
};
