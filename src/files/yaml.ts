import {
  Composer,
  type CST,
  type Document,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
  visit,
} from "yaml";
import { messageOf } from "../spec/errors.js";
import type { Path } from "../spec/traverse.js";
import { plural } from "../spec/values.js";

interface Yaml {
  /** Undefined if there are syntax errors. */
  data: unknown;
  errors: { line: number; message: string }[];
  /** The line of the deepest part of a path that is in the text. */
  lineOf: (path: Path) => number;
}

const MAX_DEPTH = 200;
const MAX_KEYS = 10_000;

const QUOTE_HINT = "Put a value in quotes if it has a colon and a space, or starts with {{.";

const HINTS: [RegExp, string][] = [
  [/^```/m, "Remove the code fence around it."],
  [/\u00a0/, "There is a no-break space here. Type an ordinary one."],
  [/^ *\t/m, "Indent with spaces, and not with tabs."],
  [/^\s*\/\//m, "A comment starts with #, and JSON has none."],
  [/: +\{\{/, QUOTE_HINT],
];

/** The syntax tree of a text, or the limit that it passes. Parsing stops there. */
function syntaxOf(text: string, lineCounter: LineCounter): CST.Token[] | string {
  const parser = new Parser(lineCounter.addNewLine);
  const tokens: CST.Token[] = [];
  lineCounter.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    tokens.push(...parser.next(lexeme));
    const open = parser.stack.at(-1);
    const isMapping =
      open?.type === "block-map" || (open?.type === "flow-collection" && open.start.source === "{");
    if (isMapping && open.items.length > MAX_KEYS + 1)
      return `It has a mapping with more than the limit of ${plural(MAX_KEYS, "key")}.`;
    if (parser.stack.length > MAX_DEPTH) return `It nests too deeply. The limit is ${MAX_DEPTH} levels.`;
  }
  return [...tokens, ...parser.end()];
}

/** Parses YAML, and therefore JSON too. No message quotes the text, which may contain an API key. */
export function readYaml(text: string): Yaml {
  const lineCounter = new LineCounter();
  const syntax = syntaxOf(text, lineCounter);
  if (typeof syntax === "string") {
    const line = lineCounter.lineStarts.length;
    return { data: undefined, errors: [{ line, message: syntax }], lineOf: () => line };
  }
  // The library's own search for repeated keys takes quadratic time.
  const composer = new Composer({ logLevel: "silent", merge: true, uniqueKeys: false });
  const [document] = composer.compose(syntax, true, text.length) as unknown as [Document.Parsed];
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
      Map(_, { items }) {
        const seen = new Set<unknown>();
        for (const key of items.map((pair) => pair.key).filter(isScalar)) {
          if (seen.has(key.value)) errors.push({ line: lineAt(key), message: "Map keys must be unique." });
          seen.add(key.value);
        }
      },
    });
    return { data: errors.length > 0 ? undefined : document.toJS(), errors, lineOf };
  } catch (error) {
    return { data: undefined, errors: [{ line: 1, message: `${messageOf(error)}.` }], lineOf };
  }
}
