import { z } from "zod";
import { messageOf } from "./errors.js";
import { type JsonSchema, SHORT_TYPES, withoutReferences } from "./fields.js";
import { guardSchema } from "./guards.js";
import { isRecord } from "./values.js";

export const TERMINALS = ["done", "exhausted", "failed"] as const;
export type Terminal = (typeof TERMINALS)[number];

export const MAX_BUDGET = 1_000_000;
export const MAX_ITEMS = 1_000_000;
export const MAX_CONCURRENCY = 1000;

const name = (pattern: RegExp, rule: string): z.ZodString =>
  z
    .string()
    .max(64)
    .regex(pattern, `a name starts with a letter, and holds ${rule}`)
    .refine((text) => !(text in {}), "JavaScript reserves this name");

const fieldName = name(/^[A-Za-z]\w*$/, "letters, digits and _");
export const label = name(/^[A-Za-z][\w-]*$/, "letters, digits, _ and -");

/** Lets one value stand for a list of one. */
const oneOrMore = <T extends z.ZodType>(item: T): z.ZodType<z.output<T>[]> =>
  z.preprocess((value) => (Array.isArray(value) ? value : [value]), z.array(item).min(1));

const fieldType = z.preprocess(
  (type) => (typeof type === "string" ? (SHORT_TYPES[type as keyof typeof SHORT_TYPES] ?? type) : type),
  z
    .custom<JsonSchema>(isRecord, "a type is string, number, boolean, string[] or a JSON Schema")
    .transform((type, context) => {
      try {
        return withoutReferences(type);
      } catch (error) {
        context.addIssue(`This JSON Schema cannot be used: ${messageOf(error)}.`);
        return z.NEVER;
      }
    }),
);

const route = z.preprocess(
  (value) => (typeof value === "string" ? { to: value } : value),
  z.strictObject({
    to: z.string(),
    when: guardSchema.optional(),
    spend: z.string().optional(),
    why: z.string().optional(),
    overrides: z.string().optional(),
  }),
);

export const agentSchema = z.strictObject({
  name: label.optional(),
  system: z.string(),
  tools: z.array(z.string()).optional(),
});

const agentKeys = {
  agent: z.union([z.string(), agentSchema], "an agent is a name, or { system, tools }"),
  prompt: z.string(),
  tools: z.array(z.string()),
  requires: z.array(z.string()),
  maxTurns: z.int().min(1).max(100),
  history: z.boolean(),
};

const toolKeys = {
  tool: z.string(),
  args: z.record(z.string(), z.json()),
};

const eachSchema = z.strictObject({ ...agentKeys, ...toolKeys, returns: fieldType }).partial();

const mapKeys = {
  map: z.string(),
  each: eachSchema,
  maxItems: z.int().min(1).max(MAX_ITEMS),
  concurrency: z.int().min(1).max(MAX_CONCURRENCY),
  reserve: z.number().min(0).max(0.9),
  save: z.boolean(),
};

/** The keys of each kind of work, by the key that marks it. */
export const WORK_KEYS = { agent: agentKeys, tool: toolKeys, map: mapKeys };

const nodeSchema = z
  .strictObject({
    ...agentKeys,
    ...toolKeys,
    ...mapKeys,
    when: guardSchema,
    writes: oneOrMore(z.string()),
    appends: z.string(),
    set: z.record(z.string(), z.json()),
    optional: z.boolean(),
    onError: oneOrMore(route),
  })
  .partial()
  .extend({ next: oneOrMore(route) });

export const specSchema = z.strictObject({
  name: label,
  description: z.string().default(""),
  input: z.record(fieldName, fieldType).default({}),
  state: z.record(fieldName, fieldType).default({}),
  output: oneOrMore(z.string()),
  budgets: z.record(fieldName, z.int().min(0).max(MAX_BUDGET)).default({}),
  start: z.string(),
  nodes: z.record(label, nodeSchema),
});

/** A workflow as data, with every shorthand written out. */
export type Spec = z.output<typeof specSchema>;
export type Node = z.output<typeof nodeSchema>;
export type Route = Node["next"][number];
export type Agent = z.output<typeof agentSchema>;

/** What a node, or a map for each item, does. A junction has none of these keys. */
export type Work = Partial<Node> & z.output<typeof eachSchema>;

export function isTerminal(target: string): target is Terminal {
  return (TERMINALS as readonly string[]).includes(target);
}

export function routesOf(node: Node): Route[] {
  return [...node.next, ...(node.onError ?? [])];
}

/** A node's own work and, for a map, the work that it repeats. */
export function worksOf(node: Node): Work[] {
  return node.each ? [node, node.each] : [node];
}

/** The tools that an agent may call in this piece of work. */
export function offeredTools({ agent, tools }: Work): string[] {
  return tools ?? (typeof agent === "object" ? agent.tools : undefined) ?? [];
}

export function toolsOf(spec: Spec): Set<string> {
  const works = Object.values(spec.nodes).flatMap(worksOf);
  return new Set(works.flatMap((work) => (work.tool === undefined ? offeredTools(work) : [work.tool])));
}
