/** Builds form fields from a workflow's schema. Values stay as text until the form is sent. */
import type { JSX } from "preact";
import type { Fields, JsonSchema } from "../../../spec/data/fields.js";
import { labelOf, pretty } from "../format.js";
import { FormField } from "../parts.js";

export type FormValues = Record<string, string>;

/** The server parses each value by its field's type, so this only splits multi-line text into lists. */
export function argumentsOf(fields: Fields, values: FormValues): Record<string, unknown> {
  const given = Object.entries(values).filter(([, text]) => text.trim() !== "");
  return Object.fromEntries(
    given.map(([name, text]) => {
      const { type, format } = fields[name] ?? {};
      const lines = text.split("\n").flatMap((line) => line.trim() || []);
      const isList = type === "array" || (format === "items" && lines.length > 1);
      return [name, isList && !/^\s*\[\s*["{]/.test(text) ? lines : text];
    }),
  );
}

function hintFor(type: JsonSchema): string {
  return [type.description?.replace(/\.$/, ""), formatHint(type)].filter(Boolean).join(". ");
}

function formatHint({ type, format, enum: choices }: JsonSchema): string | undefined {
  if (format === "items") return "Or write the items here, one a line";
  if (type === "array") return "One a line, or a JSON array";
  return type === "object" && !choices ? "As JSON" : undefined;
}

interface SchemaFieldsProps {
  fields: [string, JsonSchema][];
  required?: string[];
  values: FormValues;
  onChange: (values: FormValues) => void;
}

export function SchemaFields({ fields, required = [], values, onChange }: SchemaFieldsProps): JSX.Element {
  const control = (name: string, type: JsonSchema, labelProps: object): JSX.Element => {
    const preset = type.default == null ? "" : pretty(type.default);
    const shared = {
      ...labelProps,
      required: required.includes(name),
      value: values[name] ?? "",
      onInput: (event: { currentTarget: { value: string } }) =>
        onChange({ ...values, [name]: event.currentTarget.value }),
    };
    const choices = type.type === "boolean" ? [true, false] : type.enum;
    if (choices)
      return (
        <select {...shared}>
          <option value="">{preset && `${preset}, by default`}</option>
          {choices.map((choice) => (
            <option key={String(choice)}>{String(choice)}</option>
          ))}
        </select>
      );
    if (type.type !== "integer" && type.type !== "number")
      return <textarea {...shared} class={name === "goal" ? "tall" : ""} rows={1} placeholder={preset} />;
    const range = { min: type.minimum, max: type.maximum, step: type.type === "number" ? "any" : 1 };
    return <input {...shared} {...range} type="number" placeholder={preset} />;
  };
  return (
    <>
      {fields.map(([name, type]) => (
        <FormField key={name} name={labelOf(name)} hint={hintFor(type)}>
          {(labelProps) => control(name, type, labelProps)}
        </FormField>
      ))}
    </>
  );
}
