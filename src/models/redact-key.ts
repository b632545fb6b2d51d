/** A short key is a placeholder and may be an ordinary word, so it is never redacted. */
function isSecret(key: string | undefined): key is string {
  return key !== undefined && key.length >= 8;
}

/** Words such as `anything` or `not-needed`, a plain number, or a dummy key from a server's manual. */
const PLACEHOLDER =
  /^(?!sk-)(?:(?:[A-Z]?[a-z]{1,12}|[A-Z]{1,12})(?:[-_ ]|$)){1,4}$|^\d{1,12}$|no[-_]?key|dummy|placeholder|^token-abc123$/;

/** Skips placeholder keys, which local servers accept: redacting one would corrupt the model's answers. */
export function keyToRedact(key: string | undefined): string | undefined {
  return PLACEHOLDER.test(key ?? "") ? undefined : key;
}

/** Replaces the key with `[key]` in a string or any JSON value. Some servers quote a key that they reject. */
export function redactKey<Value>(value: Value, key: string | undefined): Value {
  if (!isSecret(key)) return value;
  const redact = (_: string, part: unknown): unknown =>
    typeof part === "string" ? part.replaceAll(key, "[key]") : part;
  return JSON.parse(JSON.stringify(value, redact));
}

/** Redacts the key from streamed text, buffering any suffix that could be the start of the key. */
export function redactKeyInStream(
  key: string | undefined,
  onText: (text: string) => void,
): { write: (text: string) => void; end: () => void } {
  let buffer = "";
  const flush = (length: number): void => {
    if (length > 0) onText(buffer.slice(0, length));
    buffer = buffer.slice(length);
  };
  return {
    write(text) {
      buffer = redactKey(buffer + text, key);
      let length = isSecret(key) ? Math.max(0, buffer.length - key.length) : buffer.length;
      while (length < buffer.length && !key?.startsWith(buffer.slice(length))) length++;
      flush(length);
    },
    end: () => flush(buffer.length),
  };
}
