import { z } from "zod";
import { APPROVAL_STATUSES } from "../store/runs/inbox.js";
import { detach, flag, limit, operation } from "./operation.js";

const id = z.string().describe("The id of something that a run waits for");
const person = z.string().trim().min(1).max(200);
const by = person.optional().describe("Who decides, for the record. By default, this process's user");
const reason = z.string().max(2000).optional().describe("Why. The agent is told");
const text = z.unknown().meta({ type: "string", description: "The answer" });

/** What only a person may do. No surface offers these to a model. */
export const PEOPLE_OPERATIONS = {
  approve: operation({
    description: "Approve a call that a run waits on, and go on with the run",
    input: z.strictObject({ id, by, detach }),
    args: ["id"],
    perform: ({ runs }, { id, by, detach }, observer) =>
      runs.answer([{ id, by, kind: "approval", value: { approved: true } }], { detach }, observer),
  }),

  deny: operation({
    description: "Deny a call that a run waits on, and go on with the run",
    input: z.strictObject({ id, reason, by, detach }),
    args: ["id", "reason"],
    perform: ({ runs }, { id, reason, by, detach }, observer) =>
      runs.answer([{ id, by, kind: "approval", value: { approved: false, reason } }], { detach }, observer),
  }),

  approvals: operation({
    description: "List the calls that needed approval, the newest first, with who decided and when",
    input: z.strictObject({
      run: z.string().optional().describe("Only those of this run"),
      status: z.enum(APPROVAL_STATUSES).optional().describe("Only those with this status"),
      limit: limit(50),
    }),
    async perform({ store }, filter) {
      if (filter.run !== undefined) await store.runs.get(filter.run);
      return store.inbox.approvals(filter);
    },
  }),

  answer: operation({
    description: "Answer a question that a run waits on, and go on with the run",
    input: z.strictObject({ id, text, detach }),
    args: ["id", "text"],
    perform: ({ runs }, { id, text, detach }, observer) =>
      runs.answer([{ id, kind: "question", value: text }], { detach }, observer),
  }),

  resolve: operation({
    description: "Settle a call of a once tool that a run will not make on its own, and go on with the run",
    input: z
      .strictObject({
        id,
        done: flag("It has taken effect, so go on without it"),
        retry: flag("Make the call"),
        result: z.json().optional().describe("With done, what the tool gave, as JSON"),
        detach,
      })
      .refine(({ done = false, retry = false }) => done !== retry, "give one of done and retry"),
    args: ["id"],
    perform: ({ runs }, { id, retry = false, result, detach }, observer) =>
      runs.answer([{ id, kind: "resolution", value: { retry, result } }], { detach }, observer),
  }),
};
