import { type Account, PERIOD_WORDS } from "../../spec/account.js";
import { amountText, limitText, SPEND_CAPS, UNIT_OF } from "../../spec/caps.js";
import { oneLine } from "../../spec/values.js";
import { note, print, table, timeOf } from "../terminal/output.js";
import type { Views } from "./view.js";

/** Prints a row for each limit of each account. */
function showAccounts(accounts: Account[]): void {
  if (accounts.length === 0)
    return note("No accounts. Add one with: awf accounts set NAME --max-usd X --per month");
  const rows = accounts.flatMap(({ name, per, limits, spent, held, left, resetsAt }) =>
    SPEND_CAPS.filter((cap) => cap in limits).map((cap) => [
      oneLine(name, 60),
      `${limitText(cap, limits[cap] ?? 0)} ${PERIOD_WORDS[per]}`,
      resetsAt === null ? "never" : timeOf(resetsAt),
      amountText(cap, spent[UNIT_OF[cap]]),
      cap === "maxCalls" ? "" : amountText(cap, held[UNIT_OF[cap]]),
      amountText(cap, left[UNIT_OF[cap]] ?? 0),
    ]),
  );
  print(
    table([["account", "limit", "resets (local time)", "spent", "held", "left"], ...rows], {
      numbersFrom: 3,
    }),
  );
  if (accounts.some(({ held }) => held.tokens > 0))
    note(
      "The held amount is reserved for requests that have had no reply, and is included in what is spent.",
    );
}

const showOne = (account: Account): void => showAccounts([account]);

export const ACCOUNT_VIEWS = {
  accounts: { command: "accounts list", show: showAccounts },
  setAccount: { command: "accounts set", show: showOne },
  showAccount: { command: "accounts show", show: showOne },
  deleteAccount: { command: "accounts delete", show: ({ name }) => print(`Deleted the account ${name}.`) },
} satisfies Partial<Views>;
