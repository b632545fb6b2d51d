import type { JSX } from "preact";
import type { Caps } from "../../../spec/caps.js";
import type { FormValues } from "../../form-values.js";
import { SchemaFields } from "./fields.js";

const LABELS: Record<keyof Caps, string> = {
  maxUsd: "Most dollars",
  maxCalls: "Most requests",
  maxTokens: "Most tokens",
  timeout: "Most seconds",
};

export const CAP_NAMES = Object.keys(LABELS) as (keyof Caps)[];

type CapFieldsProps = { values: FormValues; defaults: Caps; onChange: (values: FormValues) => void };

/** An empty field keeps the default cap, which is shown as its placeholder. */
export function CapFields({ values, defaults, onChange }: CapFieldsProps): JSX.Element {
  const fields = CAP_NAMES.map((cap) => [
    cap,
    { type: "number", title: LABELS[cap], default: defaults[cap] ?? "no cap" },
  ]);
  return (
    <div class="pairs">
      <SchemaFields fields={Object.fromEntries(fields)} values={values} onChange={onChange} />
    </div>
  );
}
