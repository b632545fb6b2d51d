import { BYTES_PER_TOKEN, promptBound } from "../models/model.js";
import { fillSchema } from "../models/offline.js";
import type { Profile } from "../models/profile.js";
import { isFreeText, type JsonSchema, typeOfResult } from "../spec/fields.js";
import type { Assumptions } from "../spec/plan.js";
import type { Work } from "../spec/schema.js";
import { Tally } from "../spec/tally.js";
import { isHelper, type Tool } from "../spec/tool.js";
import { sumOfUnknown, Unknown } from "../spec/unknown.js";
import { type Scope, valueAt } from "../spec/values.js";
import { RESULT_LENGTH } from "../tools/paging.js";
import { type Briefing, briefingFor, TOOL_LOOP } from "./briefing.js";
import type { Surroundings } from "./step.js";

/** What a run would have at hand. */
export interface Outlook extends Surroundings {
  tools: ReadonlyMap<string, Tool>;
  profileOf(work: Work): Profile;
}

/** What a repair adds to the bad reply and the form: the problems, and two messages. */
const REPAIR_BYTES = 2000;
/** What `read_result` adds, once it is offered. */
const PAGER_BYTES = 500;
/** A character of a tool's result has at most three bytes. */
const TURN_BYTES = TOOL_LOOP.callsATurn * (3 * RESULT_LENGTH + 100) + PAGER_BYTES;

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
      const prompts = Array.from(
        { length: maxTurns },
        (_, turn) => known + unknown + turn * (reply + TURN_BYTES),
      );
      if (form) prompts.push((prompts.at(-1) ?? 0) + reply + REPAIR_BYTES + 2 * Buffer.byteLength(form));
      // Any of the models may answer each request.
      const tallies = prompts.map((bytes) =>
        profiles
          .map(({ window, outputLimit, rates }) => {
            // An endpoint refuses a prompt beyond its window. Where that is only assumed, what is known goes on top.
            const input = Math.min(Math.ceil(bytes), window.tokens + (window.isAssumed ? known : 0));
            return tallyOf(1, input, outputLimit, rates.highest);
          })
          .reduce((most, tally) => most.max(tally)),
      );
      return { tally: tallies.reduce((sum, tally) => sum.plus(tally)), value: new Unknown(reply) };
    },
    tool: (name, args) => foresee(outlook, name, args) ?? new Unknown(),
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
    tool: (name, args, fields) => foresee(outlook, name, args) ?? sample(typeOfResult(fields)),
    answer: (fields) => sample(typeOfResult(fields)),
  };
}

type Measure = (...args: Parameters<Assumptions["agent"]>) => {
  briefing: Briefing;
  known: number;
  unknown: number;
};

/** Gives the bytes of an agent's first request. */
function measurer({ tools, history, files }: Outlook): Measure {
  const briefings = new Map<Work, Briefing>();
  return (work, fields, scope, seesHistory) => {
    const briefing = briefings.get(work) ?? briefingFor(work, fields, (name) => tools.get(name));
    briefings.set(work, briefing);
    const known = promptBound(briefing.firstRequest(scope, { history: seesHistory ? history : [], files }));
    return { briefing, known, unknown: sumOfUnknown(briefing.reads.map((path) => valueAt(scope, path))) };
  };
}

function foresee({ tools }: Outlook, name: string, args: Scope): unknown {
  const tool = tools.get(name);
  return tool && isHelper(tool) ? tool.foresee(args) : undefined;
}

function tallyOf(calls: number, input: number, output: number, rate: Profile["rates"]["lowest"]): Tally {
  return new Tally({ calls, tokens: input + output, usd: input * rate.input + output * rate.output });
}
