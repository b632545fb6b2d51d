/** Picks the words that are meant for the user out of a reply, while that reply is still arriving. */

import { type JsonPath, readJsonStream } from "../../models/markup/json-stream.js";
import { untilMarkup } from "../../models/markup/streaming.js";
import { type Fields, fitsType, type JsonSchema } from "../../spec/data/fields.js";
import { Unknown } from "../../spec/plan/unknown.js";
import { placesOf, possibleOutputs } from "../../spec/run/outputs.js";
import type { NodeServices, Step } from "../step.js";
import type { ReplyShape } from "./reply-shape.js";

type Write = (text: string) => void;
/** Gives the outputs that the run may end with, if the agent has this result. */
type OutputsFor = (result: unknown) => unknown[];

/** Stands for a value of the reply that has not been read yet, or for a text, which is never taken as known. */
class Part extends Unknown {
  constructor(
    readonly key: string,
    readonly type: JsonSchema,
  ) {
    super();
  }

  get isText(): boolean {
    return this.type.type === "string" && !this.type.enum && !("const" in this.type);
  }
}

/**
 * Returns a function that gives the reader for one attempt at a reply, or `undefined` if nobody is listening or no
 * part of the reply can become the run's output. A text is sent only once it is sure to be the output if the reply
 * is accepted. So a draft is never sent, and a message that may be a handoff waits for the field that decides that.
 */
export function liveText(
  { spokenSpec, emit, limitTime = (work) => work() }: NodeServices,
  step: Step,
  { agent, shape }: { agent: string; shape: ReplyShape },
): ((mayCall: boolean) => Write) | undefined {
  const places = spokenSpec && !step.isItem ? placesOf(spokenSpec, [...step.within, step.node]) : [];
  // A refinement may yet change or refuse the text, so there it is sent only once it is whole.
  const isRefined = places.some(({ spec }) =>
    Object.keys(spec.state).some((field) => spec.refinements?.[field]),
  );
  if (places.length === 0 || isRefined) return undefined;
  const { schema = { type: "string" }, resultOf } = shape;
  const outputsFor: OutputsFor = (reply) => {
    try {
      const result = resultOf ? resultOf(reply as Record<string, unknown>) : reply;
      return [...limitTime(() => possibleOutputs(places, step.scope, result))];
    } catch {
      // Whatever is wrong here also fails the step when it takes its route, and is reported there.
      return [];
    }
  };
  const outputs = outputsFor(outlineOf(schema, [], new Map()));
  if (!(shape.schema ? outputs.some(isText) : certainText(outputs))) return undefined;

  return (mayCall) => {
    const write = trimmed((text, isFirst) =>
      emit({ type: "text", kind: "answer", agent, text, replaces: isFirst }),
    );
    return shape.schema
      ? untilMarkup(textInJson(schema, outputsFor, write))
      : untilMarkup(write, { mayBeBareCall: mayCall });
  };
}

function isText(output: unknown): output is Part {
  return output instanceof Part && output.isText;
}

function certainText([first, ...others]: unknown[]): Part | undefined {
  return isText(first) && others.length === 0 ? first : undefined;
}

/** A value of this type as far as it is known, with a `Part` for everything else. It adds those to `parts`. */
function outlineOf(
  type: JsonSchema,
  path: JsonPath,
  known: ReadonlyMap<string, unknown>,
  parts?: Map<string, Part>,
): unknown {
  if (type.type === "object" && type.properties) {
    const fields = Object.entries(type.properties as Fields);
    return Object.fromEntries(
      fields.map(([name, field]) => [name, outlineOf(field, [...path, name], known, parts)]),
    );
  }
  const key = JSON.stringify(path);
  if (known.has(key)) return known.get(key);
  if (type.enum?.length === 1) return type.enum[0];
  const part = new Part(key, type);
  parts?.set(key, part);
  return part;
}

/** Reads a JSON reply, and writes the one text in it that becomes the output, as soon as that is certain. */
function textInJson(schema: JsonSchema, outputsFor: OutputsFor, write: Write): Write {
  const known = new Map<string, unknown>();
  const parts = new Map<string, Part>();
  /** The texts so far, while it is not certain which of them is for the user. */
  const held = new Map<string, string>();
  let spoken = certainText(outputsFor(outlineOf(schema, [], known, parts)));
  return readJsonStream({
    onText(path, text) {
      const key = JSON.stringify(path);
      if (key === spoken?.key) write(text);
      else if (!spoken && parts.has(key)) held.set(key, `${held.get(key) ?? ""}${text}`);
    },
    onValue(path, value) {
      const part = parts.get(JSON.stringify(path));
      if (spoken || !part || part.isText || !fitsType(value, part.type)) return;
      known.set(part.key, value);
      spoken = certainText(outputsFor(outlineOf(schema, [], known)));
      if (spoken) write(held.get(spoken.key) ?? "");
    },
  });
}

/** Holds back trailing whitespace, which the finished reply does not have, and half of a surrogate pair. */
function trimmed(send: (text: string, isFirst: boolean) => void): Write {
  let tail = "";
  let isFirst = true;
  return (piece) => {
    const pending = tail + piece;
    const text = pending.trimEnd().replace(/[\ud800-\udbff]$/, "");
    tail = pending.slice(text.length);
    if (text === "") return;
    send(text, isFirst);
    isFirst = false;
  };
}
