/** Builds form fields from a schema. Values stay as they were typed, and the server reads them. */
import type { JSX } from "preact";
import type { Fields, JsonSchema } from "../../../spec/data/fields.js";
import type { FormValues } from "../../form-values.js";
import { labelOf, pretty } from "../format.js";
import { Choice } from "../parts.js";
import { FormField } from "./form.js";
import { DropZone } from "./upload.js";

const SOURCES: Record<string, string> = { "": "Files or folders", typed: "Typed here" };

/** How a value of this type is written. */
function formatHint({ type, format, enum: choices }: JsonSchema): string | undefined {
  if (format === "files") return "One path a line";
  if (type === "array") return "One a line, or a JSON list";
  return type === "object" && !choices && format !== "schema" ? "As JSON" : undefined;
}

interface SchemaFieldsProps {
  fields: Fields;
  required?: string[];
  values: FormValues;
  onChange: (values: FormValues) => void;
}

export function SchemaFields({ fields, required = [], values, onChange }: SchemaFieldsProps): JSX.Element {
  return (
    <>
      {Object.entries(fields).map(([name, type]) => {
        const source = values[`${name}:source`] ?? "";
        const isItems = type.format === "items";
        const hints = isItems
          ? [
              source
                ? "One item a line, or a JSON list"
                : "A table, a folder or a glob. Or several documents, one path a line",
            ]
          : [type.description?.replace(/\.$/, ""), formatHint(type)];
        const label = type.title ?? labelOf(name);
        // Typed items are kept apart from paths, so that neither replaces the other.
        const key = source ? `${name}:typed` : name;
        const onPaths = (paths: string): void =>
          onChange(
            isItems
              ? { ...values, [name]: paths, [`${name}:source`]: "" }
              : { ...values, [name]: `${values[name] ?? ""}\n${paths}`.trim() },
          );
        return (
          <FormField key={name} name={name} label={label} hint={hints.filter(Boolean).join(". ")}>
            {(props) => {
              const control = (
                <Control
                  {...{ name, type, props }}
                  isRequired={required.includes(name)}
                  value={values[key] ?? ""}
                  onChange={(text) => onChange({ ...values, [key]: text })}
                />
              );
              if (!isItems && type.format !== "files") return control;
              return (
                <DropZone label={label} asFolder={isItems} onPaths={onPaths}>
                  {isItems && (
                    <Choice
                      name="Where they come from"
                      value={source}
                      options={Object.keys(SOURCES)}
                      label={(choice) => SOURCES[choice] ?? ""}
                      onChange={(choice) => onChange({ ...values, [`${name}:source`]: choice })}
                    />
                  )}
                  {control}
                </DropZone>
              );
            }}
          </FormField>
        );
      })}
    </>
  );
}

interface ControlProps {
  name: string;
  type: JsonSchema;
  props: object;
  isRequired: boolean;
  value: string;
  onChange: (text: string) => void;
}

function Control({ name, type, props, isRequired, value, onChange }: ControlProps): JSX.Element {
  const preset = type.default == null ? "" : pretty(type.default);
  const onInput = (event: { currentTarget: { value: string } }): void => onChange(event.currentTarget.value);
  const shared = { ...props, required: isRequired, value, onInput };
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
  // A number field would drop the comma of 0,50 without a word, and make it 50.
  if (type.type === "integer" || type.type === "number")
    return <input {...shared} inputMode="decimal" placeholder={preset} />;
  return <textarea {...shared} class={name === "goal" ? "tall" : ""} rows={1} placeholder={preset} />;
}
