import { describeIssues } from "../spec/errors.js";
import { type Fields, type JsonSchema, objectOf, validatorOf } from "../spec/fields.js";
import { isRecord } from "../spec/values.js";

export type Reading = { value: unknown } | { problem: string };

/** How an agent's reply becomes its result. */
export interface ReplyShape {
  /** Unset for plain text. */
  schema?: JsonSchema;
  read(text: string): Reading;
}

/** One free string takes the reply as text. Anything else is a JSON object with a key for each field. */
export function replyShape(fields: Fields): ReplyShape {
  const [[name, only] = ["", {}], ...others] = Object.entries<JsonSchema>(fields);
  if (others.length === 0 && isFreeText(only)) {
    return { read: (text) => (text === "" ? { problem: "it is empty" } : { value: text }) };
  }
  const schema = objectOf(fields);
  const validator = validatorOf({ ...schema, additionalProperties: true });
  return {
    schema,
    read(text) {
      const json = objectIn(text);
      if (!json) return { problem: "it is not a JSON object" };
      const { data, error } = validator.safeParse(json);
      if (error) return { problem: describeIssues(error) };
      return { value: others.length === 0 ? (data as Record<string, unknown>)[name] : data };
    },
  };
}

/** A rule such as a length or a pattern must be told to the model, and can need a repair. */
function isFreeText({
  type = "string",
  description: _a,
  title: _b,
  default: _c,
  ...rules
}: JsonSchema): boolean {
  return type === "string" && Object.keys(rules).length === 0;
}

/** Looks past a code fence or prose around the object, which is not worth a paid repair. */
function objectIn(text: string): Record<string, unknown> | undefined {
  try {
    const json: unknown = JSON.parse(text.slice(text.indexOf("{"), text.lastIndexOf("}") + 1));
    return isRecord(json) ? json : undefined;
  } catch {
    return undefined;
  }
}
