import { EMBEDDING_BATCH_SIZE, MAX_SEARCH_TEXT_BYTES, type SearchModels } from "../memory/ranker.js";
import { MAX_RECALLED_BYTES } from "../memory/recall.js";
import { MIN_CANDIDATES } from "../memory/retrieve.js";
import { hashRequest } from "../models/gateway/gateway.js";
import { isReplyOf, type StoredReply } from "../models/gateway/stored-reply.js";
import { BYTES_PER_TOKEN, maxPromptTokens } from "../models/model.js";
import type { Profile } from "../models/profile.js";
import { fillSchema } from "../models/providers/offline/model.js";
import { isFreeText, type JsonSchema, typeOfResult } from "../spec/data/fields.js";
import { type Checked, isRefined } from "../spec/data/refinements.js";
import { placeholderPaths } from "../spec/data/template.js";
import type { Assumptions } from "../spec/plan/plan.js";
import { Tally } from "../spec/plan/tally.js";
import { isKnown, totalUnknownBytes, Unknown } from "../spec/plan/unknown.js";
import { NO_MEMORY } from "../spec/run/memory.js";
import type { Work } from "../spec/schema.js";
import { isPureTool, type Tool } from "../spec/tool.js";
import { offeredTools } from "../spec/traverse.js";
import { asText, type Scope, valueAt } from "../spec/values.js";
import { BLOCK_LIMITS } from "../store/memory/blocks.js";
import { MODEL_SEARCHES } from "../tools/origin.js";
import { type PreparedAgent, prepareAgent, TOOL_LOOP } from "./agent/prepare.js";
import { MAX_TURN_RESULT_BYTES } from "./agent/result-messages.js";
import { CITING_BYTES } from "./citations/prompt.js";
import type { PromptContext } from "./step.js";

/** The tools, models, memory and files that the planned run would have. */
export interface ForecastInputs extends PromptContext {
  tools: ReadonlyMap<string, Tool>;
  profileOf(work: Work): Profile;
  /** The most that one search spends on embedding and reranking. */
  search: Tally;
  /** Whether an agent can change the memory blocks that later agents see. */
  editsBlocks: boolean;
  /** The replies that the run may take from earlier runs, by the hash of their request. */
  reusable?: ReadonlyMap<string, Pick<StoredReply, "text" | "model" | "settings">[]>;
}

/** What a repair request adds besides the bad reply and the format prompt: the problems and two messages. */
const REPAIR_BYTES = 2000;
/** What the messages of one turn's calls and results add to their texts. */
const TURN_OVERHEAD = TOOL_LOOP.maxCallsPerTurn * 100;

/** Assumes that every agent uses all turns and its repair, and that replies and results have their full size. */
export function worstCase(inputs: ForecastInputs): Assumptions {
  const measure = measurer(inputs);
  const knownBytes = fieldMeasurer();
  return {
    mayFail: true,
    agent(work, fields, scope, seesHistory, ...rest) {
      const { prepared, known, unknown, reused } = measure(work, fields, scope, seesHistory, ...rest);
      const { maxTurns, formatPrompt } = prepared;
      const first = inputs.profileOf(work);
      const profiles = [first, ...first.fallbacks];
      const reply = Math.max(...profiles.map(({ outputLimit }) => outputLimit)) * BYTES_PER_TOKEN;
      const remembered = seesHistory ? maxAddedMemory(inputs) : 0;
      const firstBytes = known + unknown + remembered + maxCitingBytes(work, prepared);
      const turnBytes =
        reply + Math.min(work.maxResultBytes ?? Infinity, MAX_TURN_RESULT_BYTES) + TURN_OVERHEAD;
      const prompts = Array.from({ length: maxTurns }, (_, turn) => firstBytes + turn * turnBytes);
      if (formatPrompt)
        prompts.push((prompts.at(-1) ?? 0) + reply + REPAIR_BYTES + 2 * Buffer.byteLength(formatPrompt));
      // A reused reply that is valid needs no repair, unless a refinement, which is code, now refuses it.
      const needsNoRepair = reused && "value" in reused && !Object.values(fields).some(isRefined);
      const tallies = prompts
        .slice(needsNoRepair ? prompts.length : reused ? 1 : 0)
        .map((bytes) => worstRequest(first, bytes, known));
      const searches = inputs.search.times(maxTurns > 1 && maySearch(work) ? MODEL_SEARCHES.perStep : 0);
      // An overwrite, or the check of its sources, can make a value longer than the reply.
      const value = new Unknown(work.cites || Object.values(fields).some(isRefined) ? Infinity : reply);
      return { tally: tallies.reduce((sum, tally) => sum.plus(tally), searches), value };
    },
    code(work, _fields, scope) {
      const searches = inputs.search.times(maySearch(work) ? MODEL_SEARCHES.perStep : 0);
      // Code can build any prompt, so each one counts as a full window.
      const request = work.maxCalls
        ? worstRequest(inputs.profileOf(work), Infinity, knownBytes(scope))
        : Tally.NONE;
      return { tally: request.times(work.maxCalls ?? 0).plus(searches), value: new Unknown() };
    },
    toolCost: (name) => searchCost(inputs, name),
    tool: (name, args) => predict(inputs, name, args) ?? new Unknown(),
    answer: () => new Unknown(),
  };
}

/** The most that passages and their ids add to a request. The ids are in its schema, and again in its instructions. */
function maxCitingBytes({ cites }: Work, { schemaFor }: PreparedAgent): number {
  if (cites !== true) return 0;
  const sources = JSON.stringify(schemaFor() ?? {}).split('"source":').length - 1;
  return 2 * (CITING_BYTES.prompt + 2 * sources * CITING_BYTES.ids);
}

/** The most that a prompt of this size and its reply cost, whichever of a model and its fallbacks answers. */
function worstRequest(first: Profile, bytes: number, knownBytes: number): Tally {
  const tallies = [first, ...first.fallbacks].map(({ window, outputLimit, rates }) => {
    // An endpoint rejects a prompt larger than its window. An assumed window is extended by the known bytes.
    const maxInput = window.tokens + (window.source === "assumed" ? knownBytes : 0);
    return tallyOf(1, Math.min(Math.ceil(bytes), maxInput), outputLimit, rates.highest);
  });
  return tallies.reduce((most, tally) => most.max(tally));
}

/** Returns a function that measures the known parts of the fields. A map's list is measured only once. */
function fieldMeasurer(): (scope: Scope) => number {
  const latest = new Map<string, { value: unknown; bytes: number }>();
  return (scope) =>
    Object.entries(scope).reduce((sum, [name, value]) => {
      if (latest.get(name)?.value !== value)
        latest.set(name, { value, bytes: Buffer.byteLength(asText(value)) });
      return sum + (latest.get(name)?.bytes ?? 0);
    }, 0);
}

const SENTENCE =
  "This sentence stands in for one that a model or a tool would write, and has a hundred characters. ";
/** About 300 tokens. */
const SAMPLE_TEXT = SENTENCE.repeat(12);
const SAMPLE_SENTENCE = { text: SENTENCE.repeat(3), source: "", heading: "", isCode: false };
const SAMPLE_SENTENCES = [1, 2, 3].map((rank) => ({ ...SAMPLE_SENTENCE, rank }));

/** Assumes that nothing fails, an agent with tools takes two turns, and choices are the offline model's. */
export function typicalCase(inputs: ForecastInputs): Assumptions {
  const measure = measurer(inputs);
  const sample = (type: JsonSchema = {}): unknown =>
    isFreeText(type) ? SAMPLE_TEXT : fillSchema(type, SAMPLE_SENTENCES);
  return {
    mayFail: false,
    agent(work, fields, scope, seesHistory, ...rest) {
      const { prepared, known, unknown, reused } = measure(work, fields, scope, seesHistory, ...rest);
      const { shape, maxTurns } = prepared;
      const { outputLimit, window, rates } = inputs.profileOf(work);
      const text = shape.schema ? JSON.stringify(sample(shape.schema)) : SAMPLE_TEXT;
      const parsed = reused && "value" in reused ? reused : shape.read(text);
      const calls = Math.min(maxTurns, 2);
      const prompt = Math.ceil((known + Math.min(unknown, window.tokens)) / BYTES_PER_TOKEN);
      const reply = Math.min(outputLimit, Math.ceil(text.length / BYTES_PER_TOKEN));
      const tally = reused
        ? Tally.NONE
        : tallyOf(calls, calls * prompt + (calls - 1) * reply, reply, rates.lowest).inRounds(calls);
      return { tally, value: "value" in parsed ? parsed.value : new Unknown(text.length) };
    },
    code(work, fields) {
      const value = sample(typeOfResult(fields));
      if (!work.maxCalls) return { tally: Tally.NONE, value };
      const { outputLimit, rates } = inputs.profileOf(work);
      const calls = Math.min(work.maxCalls, work.tools?.length ? 2 : 1);
      const tokens = Math.ceil(SAMPLE_TEXT.length / BYTES_PER_TOKEN);
      return {
        tally: tallyOf(1, tokens, Math.min(outputLimit, tokens), rates.lowest).times(calls).inRounds(calls),
        value,
      };
    },
    toolCost: (name) => searchCost(inputs, name),
    tool: (name, args, fields) => predict(inputs, name, args) ?? sample(typeOfResult(fields)),
    answer: (fields) => sample(typeOfResult(fields)),
  };
}

/** `reused` is what the reply of an earlier run gives, if the step is sure to take one. */
type Measurement = { prepared: PreparedAgent; known: number; unknown: number; reused?: Checked };
type Measure = (...args: Parameters<Assumptions["agent"]>) => Measurement;

/** Measures an agent's first request: the bytes that are known now, and a bound on the others. */
function measurer(inputs: ForecastInputs): Measure {
  const { tools, memory, reusable } = inputs;
  const agents = new Map<Work, PreparedAgent>();
  const taken = new Set<object>();
  return (work, fields, scope, seesHistory, isCountedOnce, files = inputs.files) => {
    const prepared = agents.get(work) ?? prepareAgent(work, fields, (name) => tools.get(name));
    agents.set(work, prepared);
    const first = prepared.firstRequest(scope, { memory: seesHistory ? memory : NO_MEMORY, files });
    const known = maxPromptTokens({ ...first, tools: prepared.offered });
    const values = prepared.reads.map((path) => valueAt(scope, path));
    // Only the prompt is limited, and a placeholder can stand in the instructions too.
    const isLimited = (path: string): boolean =>
      Object.hasOwn(work.maxBytes ?? {}, path) &&
      ![work.messages, ...placeholderPaths(work.agent?.system)].includes(path);
    const unknown = prepared.reads.reduce((sum, path, index) => {
      const bytes = totalUnknownBytes([values[index]]);
      return sum + (isLimited(path) ? Math.min(bytes, work.maxBytes?.[path] as number) : bytes);
    }, 0);
    const measured = { prepared, known, unknown };
    if (!reusable || !isCountedOnce) return measured;
    // Tools, passages and recalled memory can all make the real request differ from this one.
    const mayDiffer = prepared.tools.length > 0 || work.cites || (seesHistory && maxAddedMemory(inputs) > 0);
    if (mayDiffer || !isKnown(values)) return measured;
    const reply = reusable
      .get(hashRequest(first, { knownTools: [], choice: work.agent ?? {} }))
      ?.find((one) => !taken.has(one) && isReplyOf(inputs.profileOf(work), one));
    if (!reply) return measured;
    taken.add(reply);
    return { ...measured, reused: prepared.shape.read(reply.text) };
  };
}

/** An upper bound on the bytes of memory that the run can recall or write. */
function maxAddedMemory({ memory, editsBlocks }: ForecastInputs): number {
  const blockBytes = editsBlocks ? 6 * BLOCK_LIMITS.count * BLOCK_LIMITS.most : 0;
  return blockBytes + (memory.mayRecall ? MAX_RECALLED_BYTES : 0);
}

function maySearch(work: Work): boolean {
  return offeredTools(work).some((name) => MODEL_SEARCHES.tools.includes(name));
}

function searchCost({ search }: ForecastInputs, tool: string): Tally {
  return MODEL_SEARCHES.tools.includes(tool) ? search : Tally.NONE;
}

/** The most that a search costs: embedding the query with a batch of passages, and reranking turns and facts. */
export function searchTally({ embedding, rerank }: SearchModels): Tally {
  const request = (profile: Profile | undefined, bytes: number): Tally =>
    profile ? tallyOf(1, bytes + 100, 0, profile.rates.highest) : Tally.NONE;
  return request(embedding, (EMBEDDING_BATCH_SIZE + 1) * (MAX_SEARCH_TEXT_BYTES + 16)).plus(
    request(rerank, 2 * MIN_CANDIDATES * (2 * MAX_SEARCH_TEXT_BYTES + 16)),
  );
}

function predict({ tools }: ForecastInputs, name: string, args: Scope): unknown {
  const tool = tools.get(name);
  return tool && isPureTool(tool) ? tool.predict(args) : undefined;
}

function tallyOf(calls: number, input: number, output: number, rate: Profile["rates"]["lowest"]): Tally {
  const outputUsd = output * rate.output;
  return new Tally({
    calls,
    tokens: input + output,
    usd: input * rate.input + outputUsd,
    outputTokens: output,
    outputUsd,
  });
}
