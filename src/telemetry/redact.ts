import { asText, clip } from "../spec/values.js";

const MAX_LENGTH = 16_000;
const HIDDEN = "[redacted]";
/** As a data URL, and as Anthropic takes one. */
const IMAGE = /(data:[\w/+.-]{1,60};base64,|"media_type": ?"[\w/+.-]{1,60}", ?"data": ?")[\w+/=]+/g;

/** In JSON a line begins after a letter, that of its `\n`. */
const START = String.raw`(?:(?<![a-z\d])|(?<=\\[nrt]))`;
const NAME = String.raw`(?:password|passwd|secret|(?:api|access|secret|private)[_-]?key|${START}token|authorization)`;
/** JSON inside JSON has its quotes escaped. */
const QUOTE = String.raw`\\{0,7}["']`;

/** What looks like a key wherever it comes from. Each keeps its first group. */
const PATTERNS = [
  String.raw`()${START}(?:(?:sk|pk|rk|ghp|gho|ghs|github_pat|xox[abp]|hf)[-_][\w-]{16,}|AKIA[A-Z\d]{16})`,
  String.raw`(${START}Bearer |authorization: ?Basic )[\w.~+/=-]{8,}`,
  String.raw`(${NAME}(?:${QUOTE})? ?[=:] ?${QUOTE})(?:[^"'\\]|\\{1,7}[^"\\]|'(?=\w))+`,
  String.raw`(${NAME} ?[=:] ?)(?!Bearer |Basic )[^\s"'\\&]+`,
  String.raw`(://[^\s:/@]{0,100}:)[^\s/@]{1,200}(?=@)`,
  String.raw`(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)[\w\s+/=\\]+`,
].map((source) => new RegExp(source, "gi"));

export type Redact = (value: unknown) => string;

/** Gives a value as text of a bounded length, without these secrets or anything that looks like one. */
export function redactor(secrets: string[]): Redact {
  // A short one is a placeholder, and may be an ordinary word.
  const known = secrets
    .filter(({ length }) => length >= 8)
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)]);
  return (value) => {
    const text = known.reduce((rest, secret) => rest.replaceAll(secret, HIDDEN), asText(value));
    const start = text.replace(IMAGE, "$1…").slice(0, 2 * MAX_LENGTH);
    return clip(
      PATTERNS.reduce((rest, pattern) => rest.replace(pattern, `$1${HIDDEN}`), start),
      MAX_LENGTH,
    );
  };
}
