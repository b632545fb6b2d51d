import { asText, clip } from "../spec/values.js";

const MAX_LENGTH = 16_000;
const HIDDEN = "[redacted]";
const IMAGE = /(data:[\w/+.-]{1,60};base64,)[\w+/=]+/g;

/** What looks like a key wherever it comes from. JSON inside JSON has its quotes escaped. */
const PATTERNS: [RegExp, string][] = [
  [/\b(?:sk|pk|rk|ghp|gho|ghs|github_pat|xox[abp]|hf)[-_][\w-]{16,}|\bAKIA[A-Z\d]{16}\b/g, HIDDEN],
  [/\b(Bearer )[\w.~+/=-]{8,}/gi, `$1${HIDDEN}`],
  [
    /((?:password|passwd|secret|api[_-]?key|(?<![a-z])token|authorization)\\{0,7}" ?: ?\\{0,7}")(?:[^"\\]|\\{1,7}[^"\\])+/gi,
    `$1${HIDDEN}`,
  ],
  [/((?:password|passwd|secret|api[_-]?key|(?<![a-z])token) ?[=:] ?)[^\s"\\&]+/gi, `$1${HIDDEN}`],
];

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
      PATTERNS.reduce((rest, [pattern, stead]) => rest.replace(pattern, stead), start),
      MAX_LENGTH,
    );
  };
}
