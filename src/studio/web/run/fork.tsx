import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Caps } from "../../../spec/caps.js";
import { call, type LiveRun, type Output, useAction, useApi } from "../api.js";
import { CapFields } from "../caps.js";
import { count, linkTo, pretty } from "../format.js";
import { Alert, Await, Dialog, Form, FormField, Submit } from "../parts.js";

type ForkDialogProps = { run: LiveRun; step: string; onClose: () => void };

export function ForkDialog({ run: { run, caps: defaults }, step, onClose }: ForkDialogProps): JSX.Element {
  const fields = useApi("forkFields", { run, step });
  const [edits, setEdits] = useState<Record<string, string>>({});
  const [caps, setCaps] = useState<Caps>({});
  const { act, error, isBusy } = useAction();
  const fork = async (): Promise<void> => {
    const set = Object.entries(edits).map(([name, text]) => [
      name,
      parseEdit(name, text, fields.data?.find((field) => field.name === name)?.isText),
    ]);
    const forked = await call("fork", { run, step, set: Object.fromEntries(set), caps });
    location.hash = linkTo("runs", forked.run);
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
            all.map(({ name, value, ...field }) => (
              <FormField key={name} name={name} hint={hintFor(field)}>
                {(labelProps) =>
                  !field.isFixed && (
                    <textarea
                      {...labelProps}
                      rows={1}
                      value={edits[name] ?? (value === null ? "" : pretty(value))}
                      onInput={(event) => setEdits({ ...edits, [name]: event.currentTarget.value })}
                    />
                  )
                }
              </FormField>
            ))
          }
        </Await>
        <CapFields caps={caps} defaults={defaults} onChange={setCaps} />
        <footer>
          <Alert error={error} />
          <Submit isBusy={isBusy}>Start the fork</Submit>
        </footer>
      </Form>
    </Dialog>
  );
}

function hintFor(field: Omit<Output<"forkFields">[number], "name" | "value">): string | undefined {
  if (field.isFixed) return `It stays as it is (${count(field.size)} characters).`;
  if (field.isBudget) return "The trips that this budget has left";
  return field.isText ? undefined : "As JSON";
}

function parseEdit(name: string, text: string, isText = false): unknown {
  if (text.trim() === "") return null;
  try {
    return isText ? text : JSON.parse(text);
  } catch {
    throw new Error(`${name} takes JSON.`);
  }
}
