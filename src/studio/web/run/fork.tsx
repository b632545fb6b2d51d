import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Caps } from "../../../spec/caps.js";
import { call, type Output, useAction, useApi } from "../api.js";
import { CapFields } from "../caps.js";
import { count, linkTo, pretty } from "../format.js";
import { Await, Dialog, Field, Form, Problem } from "../parts.js";

export function ForkDialog({
  run: { run, caps: usual },
  step,
  onClose,
}: {
  run: Output<"progress">;
  step: string;
  onClose: () => void;
}): JSX.Element {
  const fields = useApi("forkFields", { run, step });
  const [edits, setEdits] = useState<Record<string, string>>({});
  const [caps, setCaps] = useState<Caps>({});
  const { act, error, isBusy } = useAction();
  const fork = async (): Promise<void> => {
    const set = Object.entries(edits).map(([name, text]) => [
      name,
      valueOf(name, text, fields.data?.find((field) => field.name === name)?.isText),
    ]);
    location.hash = linkTo(
      "runs",
      (await call("fork", { run, step, set: Object.fromEntries(set), caps })).run,
    );
  };
  return (
    <Dialog title={`Fork from ${step}`} onClose={onClose}>
      <Form onSubmit={() => act(fork)}>
        <p class="soft">
          A new run starts just before this step, with these values, and pays only for what follows. A tool
          that must not repeat asks before it is called again.
        </p>
        <Await of={fields}>
          {(all) =>
            all.map(({ name, value, isText, isFixed, isBudget, size }) => (
              <Field
                key={name}
                name={name}
                hint={
                  isFixed
                    ? `It stays as it is (${count(size)} characters).`
                    : isBudget
                      ? "The trips that this budget has left"
                      : isText
                        ? undefined
                        : "As JSON"
                }
              >
                {(link) =>
                  !isFixed && (
                    <textarea
                      {...link}
                      rows={1}
                      value={edits[name] ?? (value === null ? "" : pretty(value))}
                      onInput={(event) => setEdits({ ...edits, [name]: event.currentTarget.value })}
                    />
                  )
                }
              </Field>
            ))
          }
        </Await>
        <CapFields caps={caps} usual={usual} onChange={setCaps} />
        <footer>
          <Problem error={error} />
          <button type="submit" class="primary" aria-disabled={isBusy}>
            Start the fork
          </button>
        </footer>
      </Form>
    </Dialog>
  );
}

function valueOf(name: string, text: string, isText = false): unknown {
  if (text.trim() === "") return null;
  try {
    return isText ? text : JSON.parse(text);
  } catch {
    throw new Error(`${name} takes JSON.`);
  }
}
