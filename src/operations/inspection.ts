import { z } from "zod";
import { writeFileAtomic } from "../files/out.js";
import { resolveCallerPath } from "../files/text.js";
import { showCall, summaryOf } from "../runs/history/inspect.js";
import { stateAtStep } from "../runs/history/step-state.js";
import { contextSchema } from "../settings/run-context.js";
import { AwfError, choices } from "../spec/errors.js";
import { CALL_KINDS, callsOf } from "../store/runs/calls.js";
import { drawingFile, flag, jsonObject, limit, offset, operation, runId } from "./operation.js";
import { panelOf } from "./panel.js";

const step = z
  .string()
  .optional()
  .describe("A step such as write#2, or a node's name for its latest step. By default, the run's last step");

export const INSPECTION_OPERATIONS = {
  progress: operation({
    description: "Show where a run is, with its steps, budgets and spending",
    input: z.strictObject({ run: runId }),
    args: ["run"],
    perform: ({ store }, { run }) => summaryOf(store, run),
  }),

  calls: operation({
    description: "List a run's model requests and tool calls, the oldest first",
    input: z.strictObject({
      run: runId,
      node: z.string().optional().describe("List only this node's calls"),
      step: z.string().optional().describe("List only the calls of this step or item, such as map#1/53"),
      kind: z.enum(CALL_KINDS).optional().describe("Include only the entries of this kind"),
      failed: flag("List only the calls that failed"),
      offset,
      limit: limit(100),
    }),
    args: ["run"],
    async perform({ store }, { run, ...filter }) {
      await store.runs.get(run);
      const { nodes } = await store.runs.value(run, "spec");
      if (filter.node === undefined || Object.hasOwn(nodes, filter.node))
        return callsOf(store.db, run, filter);
      const advice = choices(Object.keys(nodes), filter.node);
      throw new AwfError("not_found", `The run ${run} has no node "${filter.node}". ${advice}`);
    },
  }),

  showCall: operation({
    description: "Show a call's prompt and reply, or its arguments and result",
    input: z.strictObject({
      run: runId,
      path: z.string().describe("The call's path, as awf calls lists it"),
    }),
    args: ["run", "path"],
    perform: (deps, { run, path }) => showCall(deps, run, path),
  }),

  state: operation({
    description: "Show a run's fields and budgets as they were before one of its steps",
    input: z.strictObject({ run: runId, step }),
    args: ["run", "step"],
    perform: ({ store }, { run, step }) => stateAtStep(store, run, step),
  }),

  fork: operation({
    description: "Start a new run from one of a run's steps. Earlier steps are not paid for again",
    input: z.strictObject({
      run: runId,
      step,
      set: jsonObject.optional().describe("New values for the run's fields or budgets, as JSON"),
      caps: contextSchema.shape.caps,
      account: contextSchema.shape.account,
    }),
    args: ["run", "step"],
    perform: ({ runs }, request, observer) => runs.fork(request, observer),
  }),

  panel: operation({
    description: "Draw the server, the model and the workflows as one SVG",
    input: z.strictObject({ out: drawingFile }),
    async perform(deps, { out }) {
      const svg = await panelOf(deps);
      if (out !== undefined) await writeFileAtomic(resolveCallerPath(out, deps.caller), svg);
      return svg;
    },
  }),
};
