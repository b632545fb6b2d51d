import { stringify } from "yaml";
import { z } from "zod";
import type { Api } from "../../api/api.js";
import { type DescribedSignature, nestCaps, parseArguments, workflowSignature } from "../../api/arguments.js";
import { guestArguments } from "../../api/guest-arguments.js";
import { readGuestSpec } from "../../api/guest-spec.js";
import { entryOf, type ListedWorkflow, Workflows } from "../../catalog/workflows.js";
import type { CatalogEntry } from "../../graphs/all.js";
import { runSchema, startRequest } from "../../operations/runs.js";
import type { Plan } from "../../runs/plan/plan.js";
import type { Settings } from "../../settings/settings.js";
import { untilAborted } from "../../spec/async.js";
import type { Workflow } from "../../spec/definition.js";
import { parse } from "../../spec/errors.js";
import { pick, splitBy } from "../../spec/objects.js";
import { clip, formatUsd, oneLine, plural } from "../../spec/values.js";
import { replyToStart } from "../follow-run.js";
import { PAGE_FIELD, pagedText } from "../pages.js";
import type { ToolResult } from "../protocol.js";
import { inputSchemaOf } from "../schema.js";
import { type Arguments, type Call, type McpTool, textReply } from "../tool.js";
import { LIST_FIELDS, RUN_FIELDS, waitSchema } from "./options.js";

const PLANNED_NODES = 20;
const MAX_DESCRIPTION = 1000;
/** Loading a module can hang on a top-level `await`. */
const LOAD_MS = 10_000;

/** A call's arguments, split into the workflow's own and the options of its run. */
interface WorkflowCall {
  workflow?: string;
  spec?: unknown;
  input: Arguments;
  options: Arguments;
}

/** Makes a tool for one workflow. If one of its fields has the name of a run option, the field wins. */
export function workflowTool(workflow: string, { fields, ...signature }: DescribedSignature): McpTool {
  const takesList = signature.required.some((name) => fields[name]?.format === "items");
  return {
    ...signature,
    name: workflow.replaceAll("-", "_"),
    workflow,
    fields: { ...fields, ...RUN_FIELDS, ...(takesList && LIST_FIELDS), ...fields },
    does: "runs",
    call(args, call) {
      const [input, options] = splitBy(args, fields);
      return run({ workflow, input, options }, call);
    },
  };
}

/** Makes a tool for one of the user's workflows. Returns `undefined` if the file is unusable; `workflow_list` says why. */
export async function userWorkflowTool(settings: Settings, name: string): Promise<McpTool | undefined> {
  const loading = untilAborted(new Workflows(settings).get(name), AbortSignal.timeout(LOAD_MS));
  const signature = await loading.then(workflowSignature, () => undefined);
  const description = clip(signature?.description || `Runs the user's workflow ${name}.`, MAX_DESCRIPTION);
  return signature && workflowTool(name, { ...signature, description });
}

const callSchema = z
  .looseObject({
    workflow: z.string().optional(),
    spec: z.unknown().optional(),
    input: z.looseObject({}).default({}),
  })
  .refine(
    ({ workflow, spec }) => (workflow === undefined) !== (spec === undefined),
    "give either workflow or spec",
  )
  .transform(({ workflow, spec, input, ...options }): WorkflowCall => ({ workflow, spec, input, options }));

const CALL_FIELDS = {
  workflow: { type: "string", minLength: 1, description: "A name from workflow_list" },
  spec: { type: "object", description: "Or a workflow of your own, as workflow_list explains" },
  input: { type: "object", description: "Its inputs and options, such as goal" },
} as const;

export const GENERAL_TOOLS: McpTool[] = [
  {
    name: "workflow_list",
    description:
      "Lists the workflows and agents, and how to write a workflow. With a name, shows that one's arguments and spec.",
    fields: { workflow: { type: "string", minLength: 1 }, ...PAGE_FIELD },
    required: [],
    does: "reads",
    async call({ workflow, page }, { api }) {
      const name = parse(z.string().optional(), workflow, "bad_input", "Bad workflow");
      return textReply(pagedText(await (name ? describe(api, name) : overview(api)), page));
    },
  },
  {
    name: "workflow_plan",
    description:
      "Checks a workflow, and gives the most calls, tokens and dollars that a run could spend. It is free: use it before a large run.",
    fields: {
      ...CALL_FIELDS,
      ...pick(RUN_FIELDS, ["thread", "docs", "model", "batch", "maxCalls", "maxTokens", "maxUsd"]),
      ...pick(LIST_FIELDS, ["reuse", "sheet", "encoding"]),
    },
    required: [],
    does: "reads",
    async call(args, { host }) {
      const api = await host.api({ readsPaths: true });
      const asked = parseArguments(callSchema, args);
      return planReply(await api.perform("plan", await requestOf(api, asked)));
    },
  },
  {
    name: "workflow_run",
    description: "Runs a workflow that has no tool of its own, or a spec that you wrote.",
    fields: { ...CALL_FIELDS, ...RUN_FIELDS },
    required: [],
    does: "runs",
    call: (args, call) => run(parseArguments(callSchema, args), call),
  },
];

async function run(asked: WorkflowCall, call: Call): Promise<ToolResult> {
  const { waitSeconds, ...options } = asked.options;
  const seconds = parse(waitSchema, waitSeconds, "bad_input", "Bad waitSeconds");
  const api = await call.host.api({ readsPaths: true });
  const input = await requestOf(api, { ...asked, options });
  const request = startRequest(parseArguments(runSchema, input));
  return replyToStart({ ...call, api }, { ...request, workflow: input.workflow }, seconds);
}

/** Builds the input of the operations `run` and `plan`. */
async function requestOf(api: Api, asked: WorkflowCall): Promise<{ workflow: Workflow; input: unknown }> {
  const { workflow, spec, input, options } = asked;
  const entry =
    workflow === undefined ? entryOf({ spec: readGuestSpec(spec), tools: [] }) : await named(api, workflow);
  return { ...nestCaps(options), ...guestArguments(api.caller, entry, input) };
}

/** Finds a workflow by its name or by its tool's name, since a model may give either. */
function named({ workflows }: Api, name: string): Promise<CatalogEntry> {
  return workflows
    .get(name)
    .catch((error: unknown) => workflows.get(name.replaceAll("_", "-")).catch(() => Promise.reject(error)));
}

function planReply({ nodes, ...plan }: Plan): ToolResult {
  const words = ({ calls, tokens, usd }: Plan["typical"]): string =>
    `${plural(calls, "call")}, ${plural(tokens, "token")}, ${formatUsd(usd)}`;
  const shown = nodes.slice(0, PLANNED_NODES);
  const lines = [
    plan.summary,
    `${plan.workflow} has no problems, and spends at most ${words(plan)}. A typical run: ${words(plan.typical)}.`,
    ...shown.map((node) => `- ${node.node}: at most ${words(node)}`),
    ...plan.notes,
  ];
  return { ...textReply(lines.join("\n")), structuredContent: { ...plan, nodes: shown } };
}

const HOW_TO_WRITE = `A workflow of your own is a spec like this one. Check it with workflow_plan, and run it with workflow_run.

name: polish
input: { goal: string }
state: { draft: string, feedback: string, approved: boolean }
output: draft
budgets: { revisions: 2 }
start: write
nodes:
  write: { agent: writer, prompt: "{{goal}} Feedback so far: {{feedback}}", writes: draft, next: review }
  review:
    agent: { system: You judge drafts strictly. }
    prompt: "Judge this draft: {{draft}}"
    writes: [feedback, approved]
    next:
      - { when: { field: approved, is: true }, to: done }
      - { spend: revisions, to: write }
      - { to: exhausted }

Every cycle must spend a budget, and the last route of a list has neither guard nor budget. In place of agent, a node can have
tool and args, map (a list field) and each (a node, with {{item}}), parallel (nodes by name), or call (a workflow's name) and args.
The resource awf://manual/workflows has every key.`;

async function overview(api: Api): Promise<string> {
  const line = ({ name, description, error }: Omit<ListedWorkflow, "source">): string =>
    `- ${name}: ${oneLine(error ? `Cannot be used. ${error}` : description, 300)}`;
  const [workflows, agents] = await Promise.all([api.perform("workflows", {}), api.perform("agents", {})]);
  return `Workflows:\n${workflows.map(line).join("\n")}\n\nAgents:\n${agents.map(line).join("\n")}\n\n${HOW_TO_WRITE}`;
}

async function describe(api: Api, name: string): Promise<string> {
  const entry = await named(api, name);
  const signature = workflowSignature(entry);
  const spec = stringify(entry.build({}).spec, { lineWidth: 0, aliasDuplicateObjects: false });
  return `${signature.description}\n\nIts input:\n${JSON.stringify(inputSchemaOf(signature))}\n\nIts spec:\n${spec}`;
}
