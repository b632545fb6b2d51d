import type { JSX } from "preact";
import type { Caps } from "../../spec/caps.js";
import { FormField } from "./parts.js";

const LABELS: Record<keyof Caps, string> = {
  maxUsd: "Most dollars",
  maxCalls: "Most requests",
  maxTokens: "Most tokens",
  timeout: "Most seconds",
};

type CapFieldsProps = { caps: Caps; defaults?: Caps; onChange: (caps: Caps) => void };

/** An empty field keeps the default cap, which is shown as its placeholder. */
export function CapFields({ caps, defaults = {}, onChange }: CapFieldsProps): JSX.Element {
  return (
    <div class="pairs">
      {(Object.keys(LABELS) as (keyof Caps)[]).map((cap) => (
        <FormField key={cap} name={LABELS[cap]}>
          {(labelProps) => (
            <input
              {...labelProps}
              type="number"
              min={0}
              step={cap === "maxUsd" ? "any" : 1}
              placeholder={String(defaults[cap] ?? "no cap")}
              defaultValue={caps[cap]}
              onInput={({ currentTarget: { value } }) =>
                onChange({ ...caps, [cap]: value === "" ? undefined : Number(value) })
              }
            />
          )}
        </FormField>
      ))}
    </div>
  );
}
