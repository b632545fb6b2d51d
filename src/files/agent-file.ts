import { basename } from "node:path";
import { z } from "zod";
import type { Problem } from "../spec/check/problem.js";
import { type JsonSchema, objectSchemaOf, SHORT_TYPES } from "../spec/data/fields.js";
import { choices, nearest } from "../spec/errors.js";
import { type Agent, agentSchema, fieldType } from "../spec/schema.js";
import { isRecord } from "../spec/values.js";
import { CLAUDE_KEYS, withoutForbidden, withQuotedDescription } from "./claude-agent.js";
import { readYaml } from "./yaml.js";

/** An agent that workflows can refer to by name. Its `system` still has its `{{var}}` placeholders. */
export interface NamedAgent extends Omit<Agent, "vars"> {
  name: string;
  system: string;
  /** The vars that must be given, and the vars that default to empty. */
  required?: string[];
  optional?: string[];
}

/** A list, or a comma-separated string. A comma in brackets, as in `Agent(a, b)`, separates nothing. */
const names = z.preprocess(
  (value) =>
    typeof value === "string"
      ? value.split(/,(?![^(),]*(?:,[^(),]*){0,20}\))/).flatMap((name) => name.trim() || [])
      : value,
  z.array(z.string(), "expected a list of names"),
);

const responseFormat = z.preprocess((value) => {
  const { type = value, json_schema: wrapped } = isRecord(value) ? value : {};
  if (type === "json" || type === "json_object") return { type: "object" };
  return type === "text" ? "string" : isRecord(wrapped) ? wrapped.schema : value;
}, fieldType);

const STRING: JsonSchema = SHORT_TYPES.string;

/** A list of names, or a map from each name to a type or a description. */
const stringFields = names.transform((list) => Object.fromEntries(list.map((name) => [name, STRING])));
const describedString = z.string().transform((description): JsonSchema => ({ ...STRING, description }));
const outputs = z.union(
  [stringFields, z.record(z.string(), z.union([fieldType, describedString]))],
  "expected a list of names, or a type for each name",
);

const { name, model, effort } = agentSchema.shape;
export const agentFrontmatterSchema = z
  .object({
    name,
    description: z.string(),
    model,
    effort: z.preprocess((given) => (given === "max" ? "xhigh" : given), effort.unwrap()),
    tools: names,
    disallowedTools: names,
    response_format: responseFormat,
    api_base: z.url({ protocol: /^https?$/, error: "expected a URL that starts with http:// or https://" }),
    api_key_env: z
      .string()
      .regex(/^[A-Z_][A-Z\d_]*$/, "expected the name of an environment variable, and not the key"),
    inputs_required: names,
    inputs_optional: names,
    outputs,
  })
  .partial();

const OPENING = /^\s*---[ \t]*\n/;
const CLOSING = /^(?:---|\.\.\.)[ \t]*$\n?/m;
const HEADING = /^\s*# (.{1,100})\n\s*((?:>.*(?:\n|$))+)/;

/** Parses an agent's Markdown file. Returns either an agent or problems. */
export function parseAgent(text: string, file: string): { agent?: NamedAgent; problems: Problem[] } {
  const problem = (line: number, message: string, path: string[] = []): Problem => ({
    code: "bad_agent",
    path,
    message,
    file,
    line,
  });
  const [opening = ""] = OPENING.exec(text) ?? [];
  const hasFrontmatter = opening !== "";
  const closing = hasFrontmatter ? CLOSING.exec(text.slice(opening.length)) : null;
  const yaml = closing ? text.slice(0, opening.length + closing.index) : "";
  const front = closing ? yaml + closing[0] : "";
  if (hasFrontmatter && !front)
    return { problems: [problem(1, "The frontmatter has no end. Close it with a line of ---.")] };

  const strict = readYaml(yaml);
  const {
    data = {},
    errors,
    lineOf,
  } = strict.errors.length > 0 ? readYaml(withQuotedDescription(yaml)) : strict;
  if (errors.length > 0) return { problems: errors.map(({ line, message }) => problem(line, message)) };
  if (data !== null && !isRecord(data))
    return { problems: [problem(2, 'The frontmatter must hold lines of the form "key: value".')] };
  const given = Object.fromEntries(Object.entries(data ?? {}).filter(([, value]) => value !== null));
  const known = Object.keys(agentFrontmatterSchema.shape);
  const { data: keys, error } = agentFrontmatterSchema.safeParse(given);
  const [heading = "", title, quote] = (!hasFrontmatter && HEADING.exec(text)) || [];
  const system = text.slice(front.length + heading.length).trim();
  const problems = [
    // Other programs read these files too, so an unknown key is an error only if it looks like a typo.
    ...Object.keys(given)
      .filter((key) => ![...known, ...CLAUDE_KEYS, "mode"].includes(key) && nearest(key, known))
      .map((key) => problem(lineOf([key]), `There is no key "${key}". ${choices(known, key)}`)),
    ...(error?.issues ?? []).map(({ path: [key], message }) =>
      problem(lineOf([String(key)]), `${message}.`, [String(key)]),
    ),
  ];
  const lastLine = text.split("\n").length;
  if (!system) problems.push(problem(lastLine, "There are no instructions. Write them as the file's body."));
  if (!keys || problems.length > 0) return { problems };

  const { api_base: baseUrl, api_key_env: apiKeyEnv, response_format: format, outputs } = keys;
  const agent: NamedAgent = {
    name: keys.name ?? title?.trim() ?? basename(file).replace(/\.md$/i, ""),
    description: keys.description ?? quote?.replace(/^> ?/gm, "").replace(/\s+/g, " ").trim(),
    system,
    tools: keys.tools && withoutForbidden(keys.tools, keys.disallowedTools ?? [], given),
    model: keys.model,
    effort: keys.effort,
    format: outputs && format?.type !== "string" && !format?.properties ? objectSchemaOf(outputs) : format,
    endpoint: (baseUrl ?? apiKeyEnv) ? { baseUrl, apiKeyEnv } : undefined,
    required: keys.inputs_required,
    optional: keys.inputs_optional,
  };
  return { agent, problems };
}
