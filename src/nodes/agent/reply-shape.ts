import {
  type Fields,
  isFreeText,
  type JsonSchema,
  objectSchemaOf,
  validatorOf,
  withDeclaredCase,
} from "../../spec/data/fields.js";
import { describeIssues } from "../../spec/errors.js";
import { extractJsonObject, isRecord, type Scope, tryParseJson } from "../../spec/values.js";

type ParsedReply = { value: unknown } | { problem: string };

/** How an agent's reply becomes its result. */
export interface ReplyShape {
  /** Unset for plain text. */
  schema?: JsonSchema;
  /** Turns the object of a JSON reply into the result. */
  resultOf?: (json: Scope) => unknown;
  read(text: string): ParsedReply;
}

/**
 * A single free-text field takes the reply as it is. Otherwise the reply is a JSON object with a key for each
 * field. The agent's `format` applies only to a single field that is free text or has no type.
 */
export function replyShape(fields: Fields, format: JsonSchema | undefined): ReplyShape {
  const [[name, only] = ["", {}], ...others] = Object.entries<JsonSchema>(fields);
  if (others.length > 0) return jsonShape(objectSchemaOf(fields), (json) => json);
  if (!isFreeText(only)) return jsonShape(objectSchemaOf(fields), (json) => json[name]);
  if (!format || isFreeText(format))
    return { read: (text) => (text === "" ? { problem: "it is empty" } : { value: text }) };

  const asField = (value: unknown): unknown =>
    only.type === "string" && typeof value !== "string" ? JSON.stringify(value) : value;
  return format.type === "object"
    ? jsonShape(format, asField)
    : jsonShape(objectSchemaOf({ result: format }), ({ result }) => asField(result));
}

function jsonShape(schema: JsonSchema, resultOf: (json: Scope) => unknown): ReplyShape {
  const validator = validatorOf(schema);
  // Dropping an extra key is cheaper than asking the model for a repair.
  const isAllowed = ([key]: [string, unknown]): boolean =>
    schema.additionalProperties !== false || Object.hasOwn(schema.properties ?? {}, key);
  return {
    schema,
    resultOf,
    read(text) {
      // A model that is asked for one list or number often leaves out the object around it.
      const [key, other] = Object.keys(schema.properties ?? {});
      const hasOneKey = key !== undefined && other === undefined;
      const bare = hasOneKey ? tryParseJson(text.replace(/^```\w*|```$/g, "")) : undefined;
      const json = bare === undefined || isRecord(bare) ? extractJsonObject(text) : { [key as string]: bare };
      if (!json) return { problem: "it is not a JSON object" };
      const allowed = Object.fromEntries(Object.entries(json).filter(isAllowed));
      const { data, error } = validator.safeParse(withDeclaredCase(allowed, schema));
      return error ? { problem: describeIssues(error) } : { value: resultOf(data as Scope) };
    },
  };
}
