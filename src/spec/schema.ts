import { z } from "zod";
import { inlineRefs, type JsonSchema, SHORT_TYPES } from "./data/fields.js";
import { messageOf } from "./errors.js";
import { guardSchema } from "./guards.js";
import { permissionsSchema } from "./permissions.js";
import { isRecord } from "./values.js";

export const TERMINALS = ["done", "exhausted", "failed"] as const;
export type Terminal = (typeof TERMINALS)[number];

export const EFFORTS = ["low", "medium", "high", "xhigh"] as const;

export const MAX_BUDGET = 1_000_000;
export const MAX_ITEMS = 1_000_000;
export const MAX_CONCURRENCY = 1000;
export const DEFAULTS = { maxTurns: 6, maxUses: 3, maxItems: 1000, concurrency: 10 };

const name = (pattern: RegExp, rule: string): z.ZodString =>
  z
    .string()
    .max(64)
    .regex(pattern, `a name starts with a letter, and holds ${rule}`)
    .refine((text) => !(text in {}), "JavaScript reserves this name");

const fieldName = name(/^[A-Za-z]\w*$/, "letters, digits and _");
export const nameSchema = name(/^[A-Za-z][\w-]*$/, "letters, digits, _ and -");

/** Accepts a shorthand for a schema. JSON Schema cannot preprocess, so the editor schema reads `short`. */
const shorthand = <T extends z.ZodType>(
  long: T,
  short: object,
  expand: (value: unknown) => unknown,
): z.ZodType<z.output<T>> => z.preprocess(expand, long.meta({ ...long.meta(), short }));

const oneOrMore = <T extends z.ZodType>(item: T): z.ZodType<z.output<T>[]> =>
  shorthand(z.array(item).min(1), { isItem: true }, (value) =>
    Array.isArray(value) || value === undefined ? value : [value],
  );

/** Accepts a string as shorthand for `{ [key]: string }`. */
const stringOrObject = <T extends z.ZodObject>(key: string, object: T): z.ZodType<z.output<T>> =>
  shorthand(object, { type: "string" }, (value) => (typeof value === "string" ? { [key]: value } : value));

export const fieldType = shorthand(
  z
    .custom<JsonSchema>(isRecord, "a type is string, number, boolean, string[] or a JSON Schema")
    .transform((type, context) => {
      try {
        return inlineRefs(type);
      } catch (error) {
        context.addIssue(`This JSON Schema cannot be used: ${messageOf(error)}.`);
        return z.NEVER;
      }
    })
    .meta({ type: "object" }),
  { enum: Object.keys(SHORT_TYPES) },
  (type) => (typeof type === "string" ? (SHORT_TYPES[type as keyof typeof SHORT_TYPES] ?? type) : type),
);

const templates = z.record(z.string(), z.json());
const text = (description: string): z.ZodString => z.string().describe(description);
const names = (description: string): z.ZodArray<z.ZodString> => z.array(z.string()).describe(description);

const routes = oneOrMore(
  stringOrObject(
    "to",
    z.strictObject({
      to: text("A node, or done, exhausted or failed"),
      when: guardSchema.optional(),
      spend: text(
        "A budget that this route uses up by one. The route no longer matches once the budget is empty",
      ).optional(),
      set: templates.describe("Fields to set if this route is taken").optional(),
      why: text("The reason for the route log").optional(),
      overrides: text(
        "A field holding a model's proposal that this route overrides, for the route log",
      ).optional(),
    }),
  ),
);

export const agentSchema = z
  .strictObject({
    name: z
      .string()
      .min(1)
      .max(100)
      .describe("The agent's name. Without system, the other keys override that named agent"),
    description: text("A description of what the agent is for"),
    system: text("The agent's system prompt"),
    tools: names("The tools or workflows that it may call. In a name, * stands for any text"),
    vars: z
      .record(z.string(), z.coerce.string())
      .describe("Values for the {{var}} in a named agent's instructions"),
    model: z.string().min(1).describe("The model's name"),
    effort: z.enum(EFFORTS).describe("How much the model reasons"),
    format: fieldType.describe("The JSON that its reply must be"),
    endpoint: z
      .strictObject({ baseUrl: z.string(), apiKeyEnv: z.string() })
      .partial()
      .describe("Set from an agent's file only"),
  })
  .partial();

const permissions = permissionsSchema.meta({ ...permissionsSchema.meta(), id: "permissions" });

const callKeys = {
  // An inline spec is parsed separately, so that its problems do not hide those of its parent.
  call: z
    .custom<string | Spec>(
      (value) => typeof value === "string" || isRecord(value),
      "expected a name or a workflow",
    )
    .meta({
      anyOf: [{ type: "string" }, { $ref: "#" }],
      description: "A workflow's name, or one written here",
    }),
  options: templates.describe("The options of a workflow that is called by name"),
};

const workflowTool = stringOrObject(
  "call",
  z.strictObject({
    call: callKeys.call,
    options: callKeys.options.optional(),
    maxUses: z.int().min(1).max(100).optional().describe("The maximum number of calls in one step"),
  }),
);

const agentKeys = {
  agent: stringOrObject("name", agentSchema).describe("An agent's name, or an agent written here"),
  prompt: text("What the agent is asked"),
  tools: names("The tools that it may call, in place of its own list"),
  workflows: z
    .record(nameSchema, workflowTool)
    .describe("Workflows that it may call as tools, by the name that it sees"),
  requires: names("Tools that must have succeeded, or the step fails"),
  cites: z
    .literal([true, false, "filter"])
    .describe("Checks its sources against the run's passages. filter only removes the invented ones"),
  maxTurns: z.int().min(1).max(100).describe("The maximum number of model replies in the agent's tool loop"),
  maxBytes: z
    .record(z.string(), z.int().min(100))
    .describe("For each placeholder, the maximum number of bytes that the prompt includes"),
  maxResultBytes: z
    .int()
    .min(1000)
    .describe("The maximum number of bytes of tool results that the agent is shown in one turn"),
  peers: names("Nodes whose agents it is told about"),
  messages: text("A list field of earlier { role, content } messages"),
};

const codeKeys = {
  code: z.string("expected a function").describe("A function, which only defineWorkflow can give"),
  maxCalls: z
    .int()
    .min(1)
    .max(MAX_BUDGET)
    .describe("The maximum number of model calls that the code may make in one step"),
  model: z.string().min(1).describe("The name of the code's model"),
  effort: z.enum(EFFORTS).describe("How much the code's model reasons"),
};

/** The keys of each kind of work, by the key that identifies the kind. */
const simpleKeys = {
  agent: agentKeys,
  tool: { tool: text("The tool that the graph calls") },
  code: codeKeys,
  call: callKeys,
  ask: { ask: text("A question for a person") },
};

const sharedKeys = {
  args: templates.describe("The arguments of a tool or a workflow"),
  history: z.boolean().describe("Whether it is shown the thread's turns and blocks, and stored facts"),
  permissions,
};

const simpleWork = {
  ...agentKeys,
  ...simpleKeys.tool,
  ...callKeys,
  ...simpleKeys.ask,
  ...sharedKeys,
  ...codeKeys,
};
const returns = fieldType.describe("The type of its result");
const refinement = text("Set by defineWorkflow: the code that refines the result");
const writes = oneOrMore(z.string()).describe(
  "The field that takes the result, or several that take its keys",
);
const concurrency = z.int().min(1).max(MAX_CONCURRENCY).describe("How many run at once");

const mapKeys = {
  map: text("The list to work through"),
  each: z
    .strictObject({ ...simpleWork, returns, refinement })
    .partial()
    .describe("The work for one {{item}}"),
  maxItems: z.int().min(1).max(MAX_ITEMS).describe("A longer list fails the step"),
  reserve: z
    .union([z.number().min(0).max(0.9), z.literal("none")])
    .describe(
      "The minimum share of each cap to keep for later nodes. With none, nothing is kept, but the map still passes on its results at the cap",
    ),
  save: z.boolean().describe("Writes its results to the run's out folder or table"),
};

const parallelKeys = {
  parallel: z
    .record(
      nameSchema,
      z.strictObject({ ...simpleWork, returns, refinement, writes }).partial(),
      "expected work by name: { a: { agent, prompt } }",
    )
    .describe("The branches to run concurrently, by name"),
};

export const WORK_KEYS = { ...simpleKeys, map: mapKeys, parallel: parallelKeys };
export type WorkKind = keyof typeof WORK_KEYS;

export const SHARED_KEYS: Record<string, WorkKind[]> = {
  args: ["tool", "call"],
  history: ["agent", "call"],
  tools: ["agent", "code"],
  permissions: ["agent", "code", "call"],
  concurrency: ["map", "parallel"],
};

const nodeSchema = z
  .strictObject({
    ...simpleWork,
    ...mapKeys,
    ...parallelKeys,
    concurrency,
    when: guardSchema,
    writes,
    appends: text("The list that the result is added to"),
    set: templates.describe("Other fields to set. null unsets one"),
    add: templates.describe("Values to add to other lists"),
    optional: z.boolean().describe("Its failure does not make the run partial"),
    onError: routes.describe("Where to go if the step fails"),
  })
  .partial()
  .extend({
    next: routes.describe("The next node, or a list of routes. The first route that matches is taken"),
  });

export const specSchema = z.strictObject({
  name: nameSchema,
  description: text("What it does").default(""),
  input: z.record(fieldName, fieldType).default({}).describe("What a caller gives"),
  state: z.record(fieldName, fieldType).default({}).describe("What the nodes write"),
  output: oneOrMore(z.string()).describe(
    "The field that a run returns. Of several, the first that is not empty",
  ),
  budgets: z
    .record(fieldName, z.int().min(0).max(MAX_BUDGET))
    .default({})
    .describe("For each budget, how many times the routes that spend it may be taken"),
  carry: oneOrMore(z.string()).optional().describe("Fields taken from the thread's previous run"),
  permissions: permissions.optional(),
  refinements: z
    .record(z.string(), z.string())
    .optional()
    .describe("Set by defineWorkflow: the code that refines each field"),
  start: text("The first node"),
  nodes: z.record(nameSchema, nodeSchema),
});

/** A workflow as data, with every shorthand expanded. */
export interface Spec extends z.output<typeof specSchema> {}
export type Node = z.output<typeof nodeSchema>;
export type Route = Node["next"][number];
export type Agent = z.output<typeof agentSchema>;

/** What a node, a map's `each` or a branch does. A junction (a node that only routes) has no kind of work. */
export type Work = Partial<Node> & { returns?: JsonSchema; refinement?: string; maxUses?: number };
