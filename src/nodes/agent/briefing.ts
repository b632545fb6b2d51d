import type { ChatMessage, ModelRequest } from "../../models/model.js";
import {
  type Fields,
  isRequired,
  type JsonSchema,
  objectSchemaOf,
  SHORT_TYPES,
} from "../../spec/data/fields.js";
import { placeholderPaths, render } from "../../spec/data/template.js";
import { callablesOf } from "../../spec/parts.js";
import { DEFAULTS, type Spec, type Work } from "../../spec/schema.js";
import { parametersOf, type Tool } from "../../spec/tool.js";
import { asText, isRecord, plural, type Scope, valueAt } from "../../spec/values.js";
import { withCitation } from "../../tools/built-in/citation.js";
import { ResultPager } from "../../tools/paging.js";
import { callToolSpec, findToolsHelper, MAX_LISTED_TOOLS } from "../../tools/tool-search.js";
import type { Surroundings } from "../step.js";
import { assemble, rememberedIn } from "./messages.js";
import { type ReplyShape, replyShape } from "./reply-shape.js";

export const TOOL_LOOP = { callsATurn: 32, atOnce: 8 };

type Offer = ModelRequest["tools"][number];

/** What an agent is told and may do. Its executor follows this, and the plan measures it. */
export interface Briefing {
  shape: ReplyShape;
  /** What it is told about the form of its reply, unless that is text. */
  form?: string;
  maxTurns: number;
  /** All that it may call. */
  tools: Offer[];
  /** Set where those are too many to offer at once. */
  finder?: Tool;
  /** What it is offered. It is the same in every turn, as signed reasoning needs and prompt caches reward. */
  offered: Offer[];
  /** The names of the tools that read on in a long result, and that call a found tool. */
  helperNames: { pager: string; caller: string };
  /** The paths that its first request reads. */
  reads: string[];
  firstRequest: (scope: Scope, surroundings: Surroundings) => ModelRequest;
}

export function briefingFor(
  work: Work,
  fields: Fields,
  toolOf: (name: string) => Tool | undefined,
): Briefing {
  const { agent: { system = "", format } = {}, prompt = "" } = work;
  const shape = replyShape(fields, format);
  const form =
    shape.schema && `Answer with one JSON object that fits this schema:\n${JSON.stringify(shape.schema)}`;
  const given = callablesOf(work).map((name) => {
    const child = work.workflows?.[name];
    return child ? workflowOffer(name, child) : offerOf(name, toolOf(name));
  });
  const finder = given.length > MAX_LISTED_TOOLS ? findToolsHelper(given) : undefined;
  const tools = finder ? [offerOf(finder.name, finder), ...given] : given;
  const helperNames = { pager: freeName("read_result", given), caller: freeName("call_tool", given) };
  const required = tools.filter(({ name }) => name === finder?.name || work.requires?.includes(name));
  const own = finder ? [...required, callToolSpec(helperNames.caller)] : tools;
  const pager = (): Offer => offerOf(helperNames.pager, new ResultPager(helperNames.pager).tool);
  const shown = [...new Set(placeholderPaths(prompt))].filter((path) => path !== "goal");

  return {
    shape,
    form,
    tools,
    finder,
    offered: own.length > 0 ? [...own, pager()] : [],
    helperNames,
    maxTurns: tools.length > 0 ? (work.maxTurns ?? DEFAULTS.maxTurns) : 1,
    reads: placeholderPaths([system, prompt]).concat(work.messages ?? []),
    firstRequest(scope, { memory, files }) {
      const messages = assemble({
        instructions: [render(system, scope), form].filter(Boolean).join("\n\n"),
        memory,
        earlier: work.messages === undefined ? [] : messagesIn(valueAt(scope, work.messages)),
        files,
        prompt: render(prompt, scope),
      });
      const values = [
        ...shown.map((path) => valueAt(scope, path)),
        ...files.filter(({ image }) => !image).map(({ name, text }) => withCitation(`${name}:1`, "", text)),
      ];
      return {
        messages,
        tools,
        mayCall: false,
        schema: shape.schema,
        material: { goal: asText(scope.goal), values, remembered: rememberedIn(memory) },
      };
    },
  };
}

/** One of the user's tools may have the name. */
function freeName(name: string, tools: Offer[]): string {
  return tools.some((tool) => tool.name === name) ? freeName(`${name}_`, tools) : name;
}

/** A replay has no tools, and needs only their names. */
function offerOf(name: string, tool: Tool | undefined): Offer {
  return { name, description: tool?.description ?? "", parameters: tool ? parametersOf(tool) : {} };
}

/** A model gives items as a list, and never names a file. */
function workflowOffer(name: string, { call, maxUses = DEFAULTS.maxUses }: Work): Offer {
  const { description, input } = call as Spec;
  const inputs = Object.entries(input).filter(([, { format }]) => format !== "files");
  const plain = ({ default: _, ...type }: JsonSchema): JsonSchema =>
    type.format === "items" ? SHORT_TYPES["string[]"] : type;
  const fields = Object.fromEntries(inputs.map(([field, type]) => [field, plain(type)]));
  const required = inputs.flatMap(([field, type]) => (isRequired(type) ? [field] : []));
  return {
    name,
    description: `${description} You can call it ${plural(maxUses, "time")}.`.trim(),
    parameters: objectSchemaOf(fields, required),
  };
}

function messagesIn(list: unknown): ChatMessage[] {
  return (Array.isArray(list) ? list : []).map((message: unknown) => ({
    role: isRecord(message) && message.role === "assistant" ? "assistant" : "user",
    content: asText(isRecord(message) ? (message.content ?? message) : message),
  }));
}
