import type { JSX } from "preact";
import type { Caps } from "../../spec/caps.js";
import { Field } from "./parts.js";

const NAMES: Record<keyof Caps, string> = {
  maxUsd: "Most dollars",
  maxCalls: "Most requests",
  maxTokens: "Most tokens",
  timeout: "Most seconds",
};

/** An empty field leaves its cap as it usually is. */
export function CapFields({
  caps,
  usual = {},
  onChange,
}: {
  caps: Caps;
  usual?: Caps;
  onChange: (caps: Caps) => void;
}): JSX.Element {
  return (
    <div class="pairs">
      {(Object.keys(NAMES) as (keyof Caps)[]).map((cap) => (
        <Field key={cap} name={NAMES[cap]}>
          {(link) => (
            <input
              {...link}
              type="number"
              min={0}
              step={cap === "maxUsd" ? "any" : 1}
              placeholder={String(usual[cap] ?? "no cap")}
              defaultValue={caps[cap]}
              onInput={({ currentTarget: { value } }) =>
                onChange({ ...caps, [cap]: value === "" ? undefined : Number(value) })
              }
            />
          )}
        </Field>
      ))}
    </div>
  );
}
