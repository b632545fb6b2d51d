import { isAbsolute } from "node:path";
import { statOf } from "../files/text.js";
import { redactKey } from "../models/redact-key.js";
import { AwfError } from "../spec/errors.js";

export type VariableLookup = (name: string) => string | undefined;

/** Expands `${NAME}` and `${NAME:-default}` in a setting, and redacts the values from results and errors. */
export class Variables {
  readonly #secrets = new Set<string>();

  constructor(
    private readonly lookUp: VariableLookup,
    private readonly owner: string,
  ) {}

  expand(text: string): string {
    return text.replace(/\$\{(?:env:)?(\w+)(?::-([^}]*))?\}/g, (_, name: string, fallback?: string) => {
      const value = this.lookUp(name);
      if (value) for (const form of encodingsOf(value)) this.#secrets.add(form);
      else if (fallback === undefined)
        throw new AwfError("bad_setting", `${this.owner} needs the variable ${name}, which is not set.`);
      return value || (fallback as string);
    });
  }

  /** Expands without marking the values as secret, for example in a path. */
  expandNonSecret(text: string): string {
    return new Variables(this.lookUp, this.owner).expand(text);
  }

  expandAll(texts: Record<string, string> = {}): Record<string, string> {
    return Object.fromEntries(Object.entries(texts).map(([name, text]) => [name, this.expand(text)]));
  }

  /** Redacts these values too, which no setting holds. */
  hide(...secrets: (string | undefined)[]): void {
    for (const secret of secrets) if (secret) this.#secrets.add(secret);
  }

  redact<Value>(value: Value): Value {
    return [...this.#secrets].reduce((hidden, secret) => redactKey(hidden, secret), value);
  }
}

/** The encodings in which a response may contain a secret. For a webhook, the URL's path is secret too. */
function encodingsOf(secret: string): string[] {
  if (isAbsolute(secret) && statOf(secret)) return [];
  return [secret, secret.replace(/^https?:\/\/[^/]*/, "")].flatMap((text) => [
    text,
    encodeURIComponent(text),
    text.replaceAll("/", "\\/"),
  ]);
}
