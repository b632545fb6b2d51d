import { z } from "zod";
import { APPROVAL_STATUSES } from "../store/runs/inbox.js";
import { detach, flag, limit, operation } from "./operation.js";

const id = z.string().describe("The id of the request, from the run's waiting list");
const person = z.string().trim().min(1).max(200);
const by = person.optional().describe("The name to record for this decision. By default, your user name");
const reason = z.string().max(2000).optional().describe("The reason, which the agent is shown");
const text = z.unknown().meta({ type: "string", description: "The answer" });

/** What only a person may do. No surface offers these to a model. */
export const PEOPLE_OPERATIONS = {
  approve: operation({
    description: "Approve a tool call, and continue the run that is waiting for it",
    input: z.strictObject({ id, by, detach }),
    args: ["id"],
    perform: ({ runs }, { id, by, detach }, observer) =>
      runs.answer([{ id, by, kind: "approval", value: { approved: true } }], { detach }, observer),
  }),

  deny: operation({
    description: "Deny a tool call, and continue the run that is waiting for it",
    input: z.strictObject({ id, reason, by, detach }),
    args: ["id", "reason"],
    perform: ({ runs }, { id, reason, by, detach }, observer) =>
      runs.answer([{ id, by, kind: "approval", value: { approved: false, reason } }], { detach }, observer),
  }),

  approvals: operation({
    description: "List the calls that needed approval, the newest first, with who decided and when",
    input: z.strictObject({
      run: z.string().optional().describe("List only this run's approvals"),
      status: z.enum(APPROVAL_STATUSES).optional().describe("List only the entries with this status"),
      limit: limit(50),
    }),
    async perform({ store }, filter) {
      if (filter.run !== undefined) await store.runs.get(filter.run);
      return store.inbox.approvals(filter);
    },
  }),

  answer: operation({
    description: "Answer a question, and continue the run that is waiting for it",
    input: z.strictObject({ id, text, detach }),
    args: ["id", "text"],
    perform: ({ runs }, { id, text, detach }, observer) =>
      runs.answer([{ id, kind: "question", value: text }], { detach }, observer),
  }),

  resolve: operation({
    description: "Decide whether to make a call that may already have taken effect, and continue the run",
    input: z
      .strictObject({
        id,
        done: flag("Continue without making the call again"),
        retry: flag("Make the call again"),
        result: z.json().optional().describe("With --done, the result that the tool returned, as JSON"),
        detach,
      })
      .refine(({ done = false, retry = false }) => done !== retry, "give one of done and retry"),
    args: ["id"],
    perform: ({ runs }, { id, retry = false, result, detach }, observer) =>
      runs.answer([{ id, kind: "resolution", value: { retry, result } }], { detach }, observer),
  }),
};
