import { asText, clip } from "../spec/values.js";

const MAX_LENGTH = 16_000;
const REDACTED = "[redacted]";
/** Base64 image data, in a data URL or in Anthropic's format. */
const IMAGE = /(data:[\w/+.-]{1,60};base64,|"media_type": ?"[\w/+.-]{1,60}", ?"data": ?")[\w+/=]+/g;

/** The start of a word. In JSON, a word that starts a line follows the letter of an escape such as `\n`. */
const WORD_START = String.raw`(?:(?<![a-z\d])|(?<=\\[nrt]))`;
const SECRET_NAME = String.raw`(?:password|passwd|secret|(?:api|access|secret|private)[_-]?key|${WORD_START}token|authorization)`;
/** JSON inside JSON has its quotes escaped. */
const QUOTE = String.raw`\\{0,7}["']`;

/** Patterns for text that looks like a secret. The first group of each is kept, and the rest is redacted. */
const PATTERNS = [
  String.raw`()${WORD_START}(?:(?:sk|pk|rk|ghp|gho|ghs|github_pat|xox[abp]|hf)[-_][\w-]{16,}|AKIA[A-Z\d]{16})`,
  String.raw`(${WORD_START}Bearer |authorization: ?Basic )[\w.~+/=-]{8,}`,
  String.raw`(${SECRET_NAME}(?:${QUOTE})? ?[=:] ?${QUOTE})(?:[^"'\\]|\\{1,7}[^"\\]|'(?=\w))+`,
  String.raw`(${SECRET_NAME} ?[=:] ?)(?!Bearer |Basic )[^\s"'\\&]+`,
  String.raw`(://[^\s:/@]{0,100}:)[^\s/@]{1,200}(?=@)`,
  String.raw`(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)[\w\s+/=\\]+`,
].map((source) => new RegExp(source, "gi"));

export type Redact = (value: unknown) => string;

/** Returns a function that formats a value as clipped text, without these secrets or anything like one. */
export function redactor(secrets: string[]): Redact {
  // Skip short secrets, which are placeholders and may be ordinary words.
  const known = secrets
    .filter(({ length }) => length >= 8)
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)]);
  return (value) => {
    const text = known.reduce((rest, secret) => rest.replaceAll(secret, REDACTED), asText(value));
    const start = text.replace(IMAGE, "$1…").slice(0, 2 * MAX_LENGTH);
    const redacted = PATTERNS.reduce((rest, pattern) => rest.replace(pattern, `$1${REDACTED}`), start);
    return clip(redacted, MAX_LENGTH);
  };
}
