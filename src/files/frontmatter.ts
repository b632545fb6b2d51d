import { isDeepStrictEqual } from "node:util";
import { isMap, isNode, isScalar, parseDocument, stringify } from "yaml";
import { AwfError } from "../spec/errors.js";
import { isRecord, type Json, type Scope } from "../spec/values.js";
import { withLineEndingsOf } from "./editing.js";
import { normalizeText } from "./text.js";
import { readYaml } from "./yaml.js";

const OPENING = /^\ufeff?---[ \t]*(?:\r\n?|\n)/;
const CLOSING = /^---[ \t]*$/m;

/** The range of a note's frontmatter. As in Obsidian, an unclosed `---` is only a horizontal rule. */
function spanOf(note: string): [number, number] | undefined {
  const start = OPENING.exec(note)?.[0].length;
  const length = start ? note.slice(start).search(CLOSING) : -1;
  return start && length >= 0 ? [start, start + length] : undefined;
}

export function propertiesOf(note: string): { properties: Scope; fault?: string } {
  const span = spanOf(note);
  const { data, errors } = readYaml(span ? normalizeText(note.slice(...span)) : "");
  const [fault] = errors;
  if (fault) return { properties: {}, fault: `line ${fault.line + 1}: ${fault.message}` };
  if (data === null || isRecord(data)) return { properties: data ?? {} };
  return { properties: {}, fault: 'it does not hold lines of the form "name: value".' };
}

/** Returns the note with one property set, or removed if `value` is null. Every other byte is kept. */
export function withProperty(note: string, name: string, value: Json): string {
  const { properties, fault } = propertiesOf(note);
  if (fault)
    throw new AwfError("refused", `The note's frontmatter is broken, so it was not changed: ${fault}`);
  if (/^[^\n]*\r(?!\n)/.test(note))
    throw new AwfError("refused", "The note ends its lines with CR alone. Save it with LF or CRLF first.");
  const { [name]: old, ...others } = properties;
  if (value === null ? !Object.hasOwn(properties, name) : isDeepStrictEqual(old, value)) return note;

  const span = spanOf(note);
  const start = span?.[0] ?? Number(note.startsWith("\ufeff"));
  const [from, to, text] = spliceFor(span ? note.slice(...span) : "", name, value);
  const added = withLineEndingsOf(span ? note.slice(0, start) : note, span ? text : `---\n${text}---\n`);
  const edited = `${note.slice(0, start + from)}${added}${note.slice(start + to)}`;

  // Verify the edit, because an anchor or one-line YAML can tie one property to another.
  const after = propertiesOf(edited);
  const expected = value === null ? others : { ...others, [name]: value };
  if (!after.fault && isDeepStrictEqual(after.properties, expected)) return edited;
  const message = `"${name}" cannot be set without changing other properties, so the note was not changed.`;
  throw new AwfError("refused", message);
}

/** The range of the YAML to replace, and the new text. A list gets one entry per line, as in Obsidian. */
function spliceFor(yaml: string, name: string, value: Json): [from: number, to: number, text: string] {
  const block = Array.isArray(value) ? value.map((entry) => `  - ${onOneLine(entry)}\n`).join("") : "";
  const line = block ? "" : ` ${onOneLine(value)}`;
  const { contents } = parseDocument(yaml);
  const pair = isMap(contents)
    ? contents.items.find(({ key }) => isScalar(key) && String(key.value) === name)
    : undefined;
  if (!pair) return [yaml.length, yaml.length, `${onOneLine(name)}:${line}\n${block}`];

  const [keyStart, keyEnd] = pair.key.range;
  const colon = yaml.indexOf(":", keyEnd) + 1;
  const written = yaml.slice(0, isNode(pair.value) ? pair.value.range[1] : colon).trimEnd();
  const withoutComments = isScalar(pair.value)
    ? written
    : written.replace(/(?:\n[ \t]*#[^\n]*)+$/, "").trimEnd();
  const end = Math.max(colon, withoutComments.length);
  const [firstLineEnd, lastLineEnd] = [yaml.indexOf("\n", colon), yaml.indexOf("\n", end)];
  if (value === null) return [yaml.lastIndexOf("\n", keyStart) + 1, lastLineEnd + 1, ""];
  // A comment after the name, or else after the value, stays on the property's line.
  const [, afterName] = /^(?:\s+[|>][-+\d]*)?(\s+#.*)/.exec(yaml.slice(colon, firstLineEnd)) ?? [];
  const comment = afterName ?? /^\s+#.*/.exec(yaml.slice(end, lastLineEnd))?.[0] ?? "";
  return [colon, lastLineEnd + 1, `${line}${comment}\n${block}`];
}

function onOneLine(value: Json): string {
  const text = stringify(value, { lineWidth: 0, blockQuote: false }).slice(0, -1);
  return text.includes("\n") ? JSON.stringify(value) : text;
}
