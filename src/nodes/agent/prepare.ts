import type { ChatMessage, ModelRequest, ToolSpec } from "../../models/model.js";
import { withAcceptedSchema } from "../../models/tool-schema.js";
import {
  type Fields,
  isRequired,
  type JsonSchema,
  objectSchemaOf,
  SHORT_TYPES,
} from "../../spec/data/fields.js";
import type { Item } from "../../spec/data/items.js";
import { placeholderPaths, render, renderWithin } from "../../spec/data/template.js";
import { DEFAULTS, type Spec, type Work } from "../../spec/schema.js";
import { parametersOf, type Tool } from "../../spec/tool.js";
import { callablesOf } from "../../spec/traverse.js";
import { asText, isRecord, plural, type Scope, valueAt } from "../../spec/values.js";
import { withCitation } from "../../tools/built-in/citation.js";
import { ResultPager } from "../../tools/paging.js";
import { callToolSpec, findToolsHelper, MAX_LISTED_TOOLS } from "../../tools/tool-search.js";
import type { Citations } from "../citations/citations.js";
import { citingSchema } from "../citations/claims.js";
import { isDocument, passagesInFile } from "../citations/passages.js";
import { CITE_IN_TEXT, idsOf, passagesPrompt } from "../citations/prompt.js";
import type { PromptContext } from "../step.js";
import { firstMessages, rememberedIn } from "./messages.js";
import { formatPromptFor, type ReplyShape, replyShape } from "./reply-shape.js";

export const TOOL_LOOP = { maxCallsPerTurn: 32, concurrency: 8 };

type ToolLookup = (name: string) => Tool | undefined;

/** An agent's prompts, tools and limits. The executor runs from this, and the plan measures it. */
export interface PreparedAgent {
  shape: ReplyShape;
  /** How to answer, for the request that repairs a reply. Unset for a text reply that has no rules. */
  formatPrompt?: string;
  maxTurns: number;
  /** Every tool that the agent may call. */
  tools: ToolSpec[];
  /** `find_tools`, if there are too many tools to list in a request. */
  searchTool?: Tool;
  /** The tools listed in requests. They never change, as signed reasoning and prompt caches require. */
  offered: ToolSpec[];
  /** The names of `read_result` and `call_tool`, changed if the user's tools have those names. */
  helperNames: { pager: string; caller: string };
  /** The paths in the scope that the first request reads. */
  reads: string[];
  /** The reply's schema. If the agent cites, each source in it must be one of `ids`. */
  schemaFor: (ids?: string[]) => JsonSchema | undefined;
  firstRequest: (scope: Scope, context: PromptContext, citations?: Citations) => ModelRequest;
}

export function prepareAgent(work: Work, fields: Fields, toolOf: ToolLookup): PreparedAgent {
  const { agent: { system = "", format } = {}, prompt = "" } = work;
  const shape = replyShape(fields, format, toolOf);
  const given = callablesOf(work).map((name) => {
    const child = work.workflows?.[name];
    return child ? workflowToolSpec(name, child) : toolSpecOf(name, toolOf(name));
  });
  const searchTool = given.length > MAX_LISTED_TOOLS ? findToolsHelper(given) : undefined;
  const tools = searchTool ? [toolSpecOf(searchTool.name, searchTool), ...given] : given;
  const helperNames = { pager: unusedName("read_result", given), caller: unusedName("call_tool", given) };
  const required = tools.filter(({ name }) => name === searchTool?.name || work.requires?.includes(name));
  const listed = searchTool ? [...required, callToolSpec(helperNames.caller)] : tools;
  const pager = (): ToolSpec => toolSpecOf(helperNames.pager, new ResultPager(helperNames.pager).tool);
  const shown = [...new Set(placeholderPaths(prompt))].filter((path) => path !== "goal");
  const isChecked = work.cites === true;
  const schemaFor = (ids?: string[]): JsonSchema | undefined =>
    isChecked && shape.schema ? citingSchema(shape.schema, ids) : shape.schema;
  const citingPrompt = shape.schema ? formatPromptFor(schemaFor() as JsonSchema) : CITE_IN_TEXT;

  return {
    shape,
    schemaFor,
    formatPrompt: isChecked ? citingPrompt : shape.repairPrompt,
    tools,
    searchTool,
    offered: listed.length > 0 ? [...listed.map(withAcceptedSchema), pager()] : [],
    helperNames,
    maxTurns: tools.length > 0 ? (work.maxTurns ?? DEFAULTS.maxTurns) : 1,
    reads: placeholderPaths([system, prompt]).concat(work.messages ?? []),
    firstRequest(scope, { memory, files }, citations) {
      const passages = isChecked ? citations?.passages : undefined;
      // An agent with tools retrieves more passages, and its instructions must stay the same from turn to turn.
      const schema = schemaFor(passages && tools.length === 0 ? idsOf(passages) : undefined);
      const formatPrompt = schema ? formatPromptFor(schema) : isChecked && CITE_IN_TEXT;
      const asked = renderWithin(prompt, scope, work.maxBytes);
      const cited =
        passages && citations ? passagesPrompt(citations.retrieved, citations.inFiles, asked) : "";
      const messages = firstMessages({
        instructions: [render(system, scope), formatPrompt].filter(Boolean).join("\n\n"),
        memory,
        earlier: work.messages === undefined ? [] : messagesIn(valueAt(scope, work.messages)),
        files,
        prompt: `${cited}${asked}`,
      });
      const values = [
        ...shown.map((path) => valueAt(scope, path)),
        ...files.filter(({ image }) => !image).flatMap(withCitations),
      ];
      return {
        messages,
        tools,
        mayCall: false,
        schema,
        material: {
          goal: asText(scope.goal),
          values,
          remembered: rememberedIn(memory),
          ...(passages && { passages }),
        },
      };
    },
  };
}

/** A file as the offline model reads it. It counts the lines of a text file itself. */
function withCitations(file: Item): string[] {
  if (!isDocument(file)) return [withCitation(`${file.name}:1`, "", file.text)];
  return passagesInFile(file).map(({ source, heading = "", text }) => withCitation(source, heading, text));
}

function unusedName(name: string, tools: ToolSpec[]): string {
  return tools.some((tool) => tool.name === name) ? unusedName(`${name}_`, tools) : name;
}

/** A replay loads no tools, so there the spec has only a name. */
function toolSpecOf(name: string, tool: Tool | undefined): ToolSpec {
  return { name, description: tool?.description ?? "", parameters: tool ? parametersOf(tool) : {} };
}

/** Describes a workflow as a tool. A model passes items as a list of strings, and cannot pass files. */
function workflowToolSpec(name: string, { call, maxUses = DEFAULTS.maxUses }: Work): ToolSpec {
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
