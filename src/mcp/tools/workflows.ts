import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { stringify } from "yaml";
import { z } from "zod";
import { perform } from "../../api/api.js";
import { type Described, withCaps, workflowSignature } from "../../api/arguments.js";
import { guestArguments, refusePatterns, schemasIn } from "../../api/guest-arguments.js";
import type { Engine } from "../../api/open.js";
import { entryOf } from "../../catalog/workflows.js";
import { readYaml } from "../../files/yaml.js";
import { readInput } from "../../runs/setup/input.js";
import type { Plan } from "../../runs/setup/plan.js";
import { toSpec } from "../../spec/check/check.js";
import { inputsOf } from "../../spec/data/input.js";
import { AwfError, parse } from "../../spec/errors.js";
import { canonical, dollars, oneLine, plural } from "../../spec/values.js";
import type { Workflow } from "../../spec/workflow.js";
import { hashOf } from "../../store/hash.js";
import { startOrJoin, type Wish } from "../following.js";
import { PAGE_FIELD, pagedText } from "../pages.js";
import { inputSchemaOf } from "../schema.js";
import { type Arguments, type Call, type McpTool, textReply } from "../tool.js";
import { pick, RUN_FIELDS, waitSchema } from "./options.js";

const PLANNED_NODES = 20;

/** What a call asks for: the workflow's own arguments, apart from the options of its run. */
interface Order {
  workflow?: string;
  spec?: unknown;
  input: Arguments;
  options: Arguments;
}

/** A workflow as a tool of its own. Where it has a field with the name of an option, the field wins. */
export function workflowTool(workflow: string, { fields, ...signature }: Described): McpTool {
  return {
    ...signature,
    name: workflow.replaceAll("-", "_"),
    workflow,
    fields: { ...fields, ...RUN_FIELDS, ...fields },
    does: "runs",
    call(args, call) {
      const those = (isOwn: boolean): Arguments =>
        Object.fromEntries(Object.entries(args).filter(([name]) => Object.hasOwn(fields, name) === isOwn));
      return run({ workflow, input: those(true), options: those(false) }, call);
    },
  };
}

const orderSchema = z
  .looseObject({
    workflow: z.string().optional(),
    spec: z.unknown().optional(),
    input: z.looseObject({}).default({}),
  })
  .refine(
    ({ workflow, spec }) => (workflow === undefined) !== (spec === undefined),
    "give either workflow or spec",
  )
  .transform(({ workflow, spec, input, ...options }): Order => ({ workflow, spec, input, options }));

const ORDER_FIELDS = {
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
    async call({ workflow, page }, { engine }) {
      const name = parse(z.string().optional(), workflow, "bad_input", "Bad workflow");
      return textReply(pagedText(await (name ? describe(engine, name) : overview(engine)), page));
    },
  },
  {
    name: "workflow_plan",
    description:
      "Checks a workflow, and gives the most calls, tokens and dollars that a run could spend. It is free: use it before a large run.",
    fields: {
      ...ORDER_FIELDS,
      ...pick(RUN_FIELDS, "thread", "docs", "model", "maxCalls", "maxTokens", "maxUsd"),
    },
    required: [],
    does: "reads",
    async call(args, { host }) {
      const engine = await host.engine({ readsPaths: true });
      const order = parse(orderSchema, args, "bad_input", "Bad arguments");
      return planReply(await perform(engine, "plan", await requestOf(engine, order)));
    },
  },
  {
    name: "workflow_run",
    description: "Runs a workflow that has no tool of its own, or a spec that you wrote.",
    fields: { ...ORDER_FIELDS, ...RUN_FIELDS },
    required: [],
    does: "runs",
    call: (args, call) => run(parse(orderSchema, args, "bad_input", "Bad arguments"), call),
  },
];

async function run(
  { options: { waitSeconds, ...options }, ...order }: Order,
  call: Call,
): Promise<CallToolResult> {
  const { caps, ...rest } = withCaps(options) as Wish & Arguments;
  const wish = { caps, waitSeconds: parse(waitSchema, waitSeconds, "bad_input", "Bad waitSeconds") };
  const engine = await call.host.engine({ readsPaths: true });
  const request = await requestOf(engine, { ...order, options });
  const { spec } = request.workflow;
  // By what the files hold, so that a repeat after an edit is a new run.
  const input = request.input && readInput({ ...spec, input: inputsOf(spec) }, request.input, engine.place);
  const key = hashOf(canonical([rest.thread ? "" : call.host.id, spec, input, rest]));
  return startOrJoin({ ...call, engine }, key, (observer) => perform(engine, "run", request, observer), wish);
}

/** The input of the operations `run` and `plan`. */
async function requestOf(
  engine: Engine,
  { workflow, spec, input, options }: Order,
): Promise<{ workflow: Workflow; input: unknown }> {
  const entry =
    workflow === undefined
      ? entryOf({ spec: toSpec(dataOf(spec)), tools: [] })
      : await named(engine, workflow);
  if (spec !== undefined) refusePatterns(schemasIn(entry.build({}).spec));
  return { ...withCaps(options), ...guestArguments(engine, entry, input) };
}

/** A model may well give the name of the workflow's tool. */
function named({ catalog }: Engine, name: string): ReturnType<Engine["catalog"]["get"]> {
  return catalog
    .get(name)
    .catch((error: unknown) => catalog.get(name.replaceAll("_", "-")).catch(() => Promise.reject(error)));
}

/** The manual shows specs as YAML, so that is taken too. */
function dataOf(spec: unknown): unknown {
  if (typeof spec !== "string") return spec;
  const {
    data,
    faults: [fault],
  } = readYaml(spec);
  if (fault)
    throw new AwfError(
      "bad_workflow",
      `The spec is neither JSON nor YAML: line ${fault.line}: ${fault.message}`,
    );
  return data;
}

function planReply({ nodes, ...plan }: Plan): CallToolResult {
  const words = ({ calls, tokens, usd }: Plan["typical"]): string =>
    `${plural(calls, "call")}, ${plural(tokens, "token")}, ${dollars(usd)}`;
  const shown = nodes.slice(0, PLANNED_NODES);
  const lines = [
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

async function overview(engine: Engine): Promise<string> {
  const lines = (all: { name: string; description: string; error?: string }[]): string =>
    all
      .map(
        ({ name, description, error }) =>
          `- ${name}: ${oneLine(error ? `Cannot be used. ${error}` : description, 300)}`,
      )
      .join("\n");
  const [workflows, agents] = await Promise.all([
    perform(engine, "workflows", {}),
    perform(engine, "agents", {}),
  ]);
  return `Workflows:\n${lines(workflows)}\n\nAgents:\n${lines(agents)}\n\n${HOW_TO_WRITE}`;
}

async function describe(engine: Engine, name: string): Promise<string> {
  const entry = await named(engine, name);
  const signature = workflowSignature(entry);
  const spec = stringify(entry.build({}).spec, { lineWidth: 0, aliasDuplicateObjects: false });
  return `${signature.description}\n\nIts input:\n${JSON.stringify(inputSchemaOf(signature))}\n\nIts spec:\n${spec}`;
}
