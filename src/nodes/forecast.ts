import type { SearchModels } from "../memory/ranker.js";
import { EMBEDDING_BATCH_SIZE, MAX_SEARCH_TEXT_BYTES } from "../memory/ranker.js";
import { MAX_RECALLED_BYTES } from "../memory/recall.js";
import { MIN_CANDIDATES } from "../memory/retrieve.js";
import { BYTES_PER_TOKEN, maxPromptTokens } from "../models/model.js";
import type { Profile } from "../models/profile.js";
import { fillSchema } from "../models/providers/offline/model.js";
import { isFreeText, type JsonSchema, typeOfResult } from "../spec/data/fields.js";
import { offeredTools } from "../spec/parts.js";
import type { Assumptions } from "../spec/plan/plan.js";
import { Tally } from "../spec/plan/tally.js";
import { totalUnknownBytes, Unknown } from "../spec/plan/unknown.js";
import { NO_MEMORY } from "../spec/run/memory.js";
import type { Work } from "../spec/schema.js";
import { isPureTool, type Tool } from "../spec/tool.js";
import { type Scope, valueAt } from "../spec/values.js";
import { BLOCK_LIMITS } from "../store/memory/blocks.js";
import { MODEL_SEARCHES } from "../tools/origin.js";
import { MAX_RESULT_LENGTH } from "../tools/paging.js";
import { type Briefing, briefingFor, TOOL_LOOP } from "./agent/briefing.js";
import type { Surroundings } from "./step.js";

/** What a run would have at hand. */
export interface Outlook extends Surroundings {
  tools: ReadonlyMap<string, Tool>;
  profileOf(work: Work): Profile;
  /** The most that one search spends on embedding and reranking. */
  search: Tally;
  /** Whether its agents can change the blocks that later ones are shown. */
  editsBlocks: boolean;
}

/** What a repair adds to the bad reply and the form: the problems, and two messages. */
const REPAIR_BYTES = 2000;
/** A character of a tool's result has at most three bytes. */
const TURN_BYTES = TOOL_LOOP.callsATurn * (3 * MAX_RESULT_LENGTH + 100);

/** Every agent takes all of its turns and its repair, and every reply and tool result is as long as it can be. */
export function worstCase(outlook: Outlook): Assumptions {
  const measure = measurer(outlook);
  return {
    mayFail: true,
    agent(work, fields, scope, seesHistory) {
      const { briefing, known, unknown } = measure(work, fields, scope, seesHistory);
      const { maxTurns, form } = briefing;
      const first = outlook.profileOf(work);
      const profiles = [first, ...first.fallbacks];
      const reply = Math.max(...profiles.map(({ outputLimit }) => outputLimit)) * BYTES_PER_TOKEN;
      const remembered = seesHistory ? memoryToCome(outlook) : 0;
      const prompts = Array.from(
        { length: maxTurns },
        (_, turn) => known + unknown + remembered + turn * (reply + TURN_BYTES),
      );
      if (form) prompts.push((prompts.at(-1) ?? 0) + reply + REPAIR_BYTES + 2 * Buffer.byteLength(form));
      // Any of the models may answer each request.
      const tallies = prompts.map((bytes) =>
        profiles
          .map(({ window, outputLimit, rates }) => {
            // An endpoint refuses a prompt beyond its window. Where that is only assumed, what is known goes on top.
            const input = Math.min(
              Math.ceil(bytes),
              window.tokens + (window.source === "assumed" ? known : 0),
            );
            return tallyOf(1, input, outputLimit, rates.highest);
          })
          .reduce((most, tally) => most.max(tally)),
      );
      const searches = outlook.search.times(maxTurns > 1 && maySearch(work) ? MODEL_SEARCHES.aStep : 0);
      return { tally: tallies.reduce((sum, tally) => sum.plus(tally), searches), value: new Unknown(reply) };
    },
    toolCost: (name) => searchCost(outlook, name),
    tool: (name, args) => predict(outlook, name, args) ?? new Unknown(),
    answer: () => new Unknown(),
  };
}

const SENTENCE =
  "This sentence stands in for one that a model or a tool would write, and has a hundred characters. ";
/** About 300 tokens. */
const SAMPLE_TEXT = SENTENCE.repeat(12);
const SAMPLE_SENTENCES = [1, 2, 3].map((rank) => ({
  text: SENTENCE.repeat(3),
  source: "",
  heading: "",
  rank,
  isCode: false,
}));

/** Nothing fails, an agent with tools takes one more turn, and every choice is the one that the offline model makes. */
export function typicalCase(outlook: Outlook): Assumptions {
  const measure = measurer(outlook);
  const sample = (type: JsonSchema = {}): unknown =>
    isFreeText(type) ? SAMPLE_TEXT : fillSchema(type, SAMPLE_SENTENCES);
  return {
    mayFail: false,
    agent(work, fields, scope, seesHistory) {
      const { briefing, known, unknown } = measure(work, fields, scope, seesHistory);
      const { shape, maxTurns } = briefing;
      const { outputLimit, window, rates } = outlook.profileOf(work);
      const text = shape.schema ? JSON.stringify(sample(shape.schema)) : SAMPLE_TEXT;
      const reading = shape.read(text);
      const calls = Math.min(maxTurns, 2);
      const prompt = Math.ceil((known + Math.min(unknown, window.tokens)) / BYTES_PER_TOKEN);
      const reply = Math.min(outputLimit, Math.ceil(text.length / BYTES_PER_TOKEN));
      const tally = tallyOf(calls, calls * prompt + (calls - 1) * reply, reply, rates.lowest);
      return { tally, value: "value" in reading ? reading.value : new Unknown(text.length) };
    },
    toolCost: (name) => searchCost(outlook, name),
    tool: (name, args, fields) => predict(outlook, name, args) ?? sample(typeOfResult(fields)),
    answer: (fields) => sample(typeOfResult(fields)),
  };
}

type Measure = (...args: Parameters<Assumptions["agent"]>) => {
  briefing: Briefing;
  known: number;
  unknown: number;
};

/** Gives the bytes of an agent's first request. */
function measurer({ tools, memory, files }: Outlook): Measure {
  const briefings = new Map<Work, Briefing>();
  return (work, fields, scope, seesHistory) => {
    const briefing = briefings.get(work) ?? briefingFor(work, fields, (name) => tools.get(name));
    briefings.set(work, briefing);
    const first = briefing.firstRequest(scope, { memory: seesHistory ? memory : NO_MEMORY, files });
    const known = maxPromptTokens({ ...first, tools: briefing.offered });
    return {
      briefing,
      known,
      unknown: totalUnknownBytes(briefing.reads.map((path) => valueAt(scope, path))),
    };
  };
}

/** The bytes of memory that only the run will know. */
function memoryToCome({ memory, editsBlocks }: Outlook): number {
  return (
    (memory.mayRecall ? MAX_RECALLED_BYTES : 0) +
    (editsBlocks ? 6 * BLOCK_LIMITS.count * BLOCK_LIMITS.most : 0)
  );
}

function maySearch(work: Work): boolean {
  return offeredTools(work).some((name) => MODEL_SEARCHES.tools.includes(name));
}

function searchCost({ search }: Outlook, tool: string): Tally {
  return MODEL_SEARCHES.tools.includes(tool) ? search : Tally.NONE;
}

/** An embedding of the query with a batch of passages, and a reranking of the candidates from turns and facts. */
export function searchTally({ embedding, rerank }: SearchModels): Tally {
  const request = (profile: Profile | undefined, bytes: number): Tally =>
    profile ? tallyOf(1, bytes + 100, 0, profile.rates.highest) : Tally.NONE;
  return request(embedding, (EMBEDDING_BATCH_SIZE + 1) * (MAX_SEARCH_TEXT_BYTES + 16)).plus(
    request(rerank, 2 * MIN_CANDIDATES * (2 * MAX_SEARCH_TEXT_BYTES + 16)),
  );
}

function predict({ tools }: Outlook, name: string, args: Scope): unknown {
  const tool = tools.get(name);
  return tool && isPureTool(tool) ? tool.predict(args) : undefined;
}

function tallyOf(calls: number, input: number, output: number, rate: Profile["rates"]["lowest"]): Tally {
  return new Tally({ calls, tokens: input + output, usd: input * rate.input + output * rate.output });
}
