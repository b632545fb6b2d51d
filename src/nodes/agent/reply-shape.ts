import {
  type Fields,
  isFreeText,
  type JsonSchema,
  objectSchemaOf,
  validatorOf,
  withDeclaredCase,
} from "../../spec/data/fields.js";
import {
  type Checked,
  type CodeLookup,
  fieldsRefiner,
  isRefined,
  type Refiner,
  refinerOf,
} from "../../spec/data/refinements.js";
import { describeIssues } from "../../spec/errors.js";
import { extractJsonObject, isRecord, type Scope, tryParseJson } from "../../spec/values.js";

/** How an agent's reply becomes its result. */
export interface ReplyShape {
  /** Unset for plain text. */
  schema?: JsonSchema;
  /** Turns the object of a JSON reply into the result. */
  resultOf?: (json: Scope) => unknown;
  /** What a model is told after a bad reply. Unset for text that has no rule to break. */
  repairPrompt?: string;
  read(text: string): Checked;
}

/**
 * A single free-text field takes the reply as it is. Otherwise the reply is a JSON object with a key for each
 * field. The agent's `format` applies only to a single field that is free text or has no type.
 */
export function replyShape(fields: Fields, format: JsonSchema | undefined, lookUp: CodeLookup): ReplyShape {
  const [[name, only] = ["", {}], ...others] = Object.entries<JsonSchema>(fields);
  if (others.length > 0 || !isFreeText(only)) {
    const resultOf = (json: Scope): unknown => (others.length > 0 ? json : json[name]);
    return jsonShape(objectSchemaOf(fields), resultOf, fieldsRefiner(fields, lookUp));
  }
  const shape = textShape(only, format);
  if (!isRefined(only)) return shape;
  const refine = refinerOf(only, lookUp);
  return {
    ...shape,
    repairPrompt: shape.repairPrompt ?? "Answer again, with nothing but the text that was asked for.",
    read(text) {
      const parsed = shape.read(text);
      return "value" in parsed ? refine(parsed.value) : parsed;
    },
  };
}

/** The shape for a single field that is free text or has no type. */
function textShape(only: JsonSchema, format: JsonSchema | undefined): ReplyShape {
  if (!format || isFreeText(format))
    return { read: (text) => (text === "" ? { problem: "it is empty" } : { value: text }) };

  const asField = (value: unknown): unknown =>
    only.type === "string" && typeof value !== "string" ? JSON.stringify(value) : value;
  return format.type === "object"
    ? jsonShape(format, asField)
    : jsonShape(objectSchemaOf({ result: format }), ({ result }) => asField(result));
}

export function formatPromptFor(schema: JsonSchema): string {
  return `Answer with one JSON object that fits this schema:\n${JSON.stringify(schema)}`;
}

function jsonShape(
  schema: JsonSchema,
  resultOf: (json: Scope) => unknown,
  refine: Refiner = (value) => ({ value }),
): ReplyShape {
  const validator = validatorOf(schema);
  // Dropping an extra key is cheaper than asking the model for a repair.
  const isAllowed = ([key]: [string, unknown]): boolean =>
    schema.additionalProperties !== false || Object.hasOwn(schema.properties ?? {}, key);
  return {
    schema,
    repairPrompt: formatPromptFor(schema),
    resultOf,
    read(text) {
      // A model that is asked for one list or number often leaves out the object around it.
      const [key, other] = Object.keys(schema.properties ?? {});
      const hasOneKey = key !== undefined && other === undefined;
      const bare = hasOneKey ? tryParseJson(text.replace(/^```\w*|```$/g, "")) : undefined;
      const json = bare === undefined || isRecord(bare) ? extractJsonObject(text) : { [key as string]: bare };
      if (!json) return { problem: "it is not a JSON object" };
      const allowed = Object.fromEntries(Object.entries(json).filter(isAllowed));
      const refined = refine(withDeclaredCase(allowed, schema));
      if ("problem" in refined) return refined;
      const { data, error } = validator.safeParse(refined.value);
      return error ? { problem: describeIssues(error) } : { value: resultOf(data as Scope) };
    },
  };
}
