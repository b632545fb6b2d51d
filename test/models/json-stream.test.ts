import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { readJsonStream } from "../../src/models/markup/json-stream.js";
import { untilMarkup } from "../../src/models/markup/streaming.js";

const inPieces = (text: string, size: number) => text.match(new RegExp(`.{1,${size}}`, "gs")) ?? [];

function read(text: string, size: number) {
  const texts = new Map<string, string>();
  const values: unknown[] = [];
  const write = readJsonStream({
    onText: (path, piece) => texts.set(JSON.stringify(path), (texts.get(JSON.stringify(path)) ?? "") + piece),
    onValue: (path, value) => values.push([[...path], value]),
  });
  for (const piece of inPieces(text, size)) write(piece);
  return { texts, values };
}

const leavesOf = (value, path: unknown[] = []) =>
  typeof value === "object" && value !== null
    ? Object.entries(value).flatMap(([key, part]) =>
        leavesOf(part, [...path, Array.isArray(value) ? null : key]),
      )
    : [[path, value]];

describe("reading JSON as it streams", () => {
  it("finds what JSON.parse finds, wherever the pieces are cut", () => {
    const message = fc.string({ unit: "binary", minLength: 1 });
    fc.assert(
      fc.property(
        fc.jsonValue(),
        message,
        fc.integer({ min: 1, max: 9 }),
        fc.boolean(),
        (other, text, size, isAscii) => {
          const json = JSON.stringify({ other, text }, null, isAscii ? 2 : 0);
          const escaped = json.replace(
            /[\u0080-\uffff]/g,
            (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
          );
          const { texts, values } = read(isAscii ? escaped : json, size);
          expect(texts.get('["text"]')).toBe(text);
          expect(values).toEqual(leavesOf(JSON.parse(json)));
        },
      ),
    );
  });

  it("skips what is around the object", () => {
    expect(read('Here: "it"\n```json\n{"a": "b"}\n``` {"a": "c"}', 3).values).toEqual([[["a"], "b"]]);
  });
});

describe("text before markup", () => {
  it.each([
    ['I will look.\n<tool_call>{"name": "look"}</tool_call>', "I will look.\n"],
    ['[TOOL_CALLS][{"name": "look"}]', ""],
    ['{"name": "look", "parameters": {}}', ""],
    ['```json\n{"name": "look"}\n```', ""],
    ["Well <think>secret</think> yes", "Well "],
    ["If a < b, see [1] and `x` or <b>this</b> one.", "If a < b, see [1] and `x` or <b>this</b> one."],
  ])("of %j is %j", (reply, expected) => {
    for (const size of [1, 3, 100]) {
      let text = "";
      const write = untilMarkup((piece) => (text += piece), { mayBeBareCall: true });
      for (const piece of inPieces(reply, size)) write(piece);
      expect(text).toBe(expected);
    }
  });
});
