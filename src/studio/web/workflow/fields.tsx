/** A form's fields from a workflow's schema. What is typed stays text until it is sent. */
import type { JSX } from "preact";
import type { Fields, JsonSchema } from "../../../spec/data/fields.js";
import { pretty, titleOf } from "../format.js";
import { Field } from "../parts.js";

export type Typed = Record<string, string>;

/** The server reads JSON text by each field's type, so only a list of lines is made here. */
export function argumentsOf(fields: Fields, typed: Typed): Record<string, unknown> {
  const given = Object.entries(typed).filter(([, text]) => text.trim() !== "");
  return Object.fromEntries(
    given.map(([name, text]) => {
      const { type, format } = fields[name] ?? {};
      const lines = text.split("\n").flatMap((line) => line.trim() || []);
      const isList = type === "array" || (format === "items" && lines.length > 1);
      return [name, isList && !/^\s*\[\s*["{]/.test(text) ? lines : text];
    }),
  );
}

function formOf({ type, format, enum: choices }: JsonSchema): string | undefined {
  if (format === "items") return "Or write the items here, one a line";
  if (type === "array") return "One a line, or a JSON array";
  return type === "object" && !choices ? "As JSON" : undefined;
}

export function SchemaFields({
  fields,
  required,
  typed,
  onChange,
}: {
  fields: [string, JsonSchema][];
  required: string[];
  typed: Typed;
  onChange: (typed: Typed) => void;
}): JSX.Element {
  return (
    <>
      {fields.map(([name, type]) => (
        <Field
          key={name}
          name={titleOf(name)}
          hint={[type.description?.replace(/\.$/, ""), formOf(type)].filter(Boolean).join(". ")}
        >
          {(link) => {
            const usual = type.default == null ? "" : pretty(type.default);
            const shared = {
              ...link,
              required: required.includes(name),
              value: typed[name] ?? "",
              onInput: (event: { currentTarget: { value: string } }) =>
                onChange({ ...typed, [name]: event.currentTarget.value }),
            };
            const choices = type.type === "boolean" ? [true, false] : type.enum;
            if (choices)
              return (
                <select {...shared}>
                  <option value="">{usual && `${usual}, by default`}</option>
                  {choices.map((choice) => (
                    <option key={String(choice)}>{String(choice)}</option>
                  ))}
                </select>
              );
            if (type.type === "integer" || type.type === "number")
              return (
                <input
                  {...shared}
                  type="number"
                  step={type.type === "number" ? "any" : 1}
                  min={type.minimum}
                  max={type.maximum}
                  placeholder={usual}
                />
              );
            return (
              <textarea {...shared} class={name === "goal" ? "tall" : ""} rows={1} placeholder={usual} />
            );
          }}
        </Field>
      ))}
    </>
  );
}
