import { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from "yaml";
import { messageOf } from "../spec/errors.js";
import type { Path } from "../spec/traverse.js";

interface Yaml {
  /** Undefined if there are syntax errors. */
  data: unknown;
  errors: { line: number; message: string }[];
  /** The line of the deepest part of a path that is in the text. */
  lineOf: (path: Path) => number;
}

const QUOTE_HINT = "Put a value in quotes if it has a colon and a space, or starts with {{.";

const HINTS: [RegExp, string][] = [
  [/^```/m, "Remove the code fence around it."],
  [/\u00a0/, "There is a no-break space here. Type an ordinary one."],
  [/^ *\t/m, "Indent with spaces, and not with tabs."],
  [/^\s*\/\//m, "A comment starts with #, and JSON has none."],
  [/: +\{\{/, QUOTE_HINT],
];

/** Parses YAML, and therefore JSON too. No message quotes the text, which may contain an API key. */
export function readYaml(text: string): Yaml {
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter, prettyErrors: false, logLevel: "silent", merge: true });
  const lineAt = (node: unknown): number => lineCounter.linePos((isNode(node) && node.range?.[0]) || 0).line;

  const lineOf = (path: Path): number => {
    let [node, line]: [unknown, number] = [document.contents, 1];
    for (const key of path) {
      const pair =
        isMap(node) && node.items.find((item) => isScalar(item.key) && String(item.key.value) === key);
      if (pair) [node, line] = [pair.value, lineAt(pair.key)];
      else if (isSeq(node) && typeof key === "number")
        [node, line] = [node.items[key], lineAt(node.items[key] ?? node)];
      // A single value can be shorthand for a list of one.
      else if (key !== 0) break;
    }
    return line;
  };

  const errors = document.errors.map(({ code, message, pos }) => {
    const { line } = lineCounter.linePos(pos[0]);
    if (code === "RESOURCE_EXHAUSTION") return { line, message: "It nests too deeply." };
    const near = text.slice(lineCounter.lineStarts[line - 2] ?? 0, lineCounter.lineStarts[line]);
    const [, cause = /IMPLICIT_KEY|BLOCK_IN_FLOW/.test(code) ? QUOTE_HINT : ""] =
      HINTS.find(([pattern]) => pattern.test(near)) ?? [];
    return { line, message: `${message.replace(/: ".*/s, "").replace(/\.?$/, ".")} ${cause}`.trim() };
  });
  const onePerLine = errors.filter(({ line }, index) => errors[index - 1]?.line !== line);
  if (errors.length > 0) return { data: undefined, errors: onePerLine, lineOf };
  try {
    visit(document, {
      Pair(_, { key }) {
        if (isMap(key)) errors.push({ line: lineAt(key), message: QUOTE_HINT });
      },
    });
    return { data: errors.length > 0 ? undefined : document.toJS(), errors, lineOf };
  } catch (error) {
    return { data: undefined, errors: [{ line: 1, message: `${messageOf(error)}.` }], lineOf };
  }
}
