import type { JSX } from "preact";
import { linkTo } from "../address.js";
import { call, type LiveRun, type Output, useApi } from "../api.js";
import { Action, useTask } from "../controls/action.js";
import { CAP_NAMES, CapFields } from "../controls/caps.js";
import { Form, FormField } from "../controls/form.js";
import { count, pretty } from "../format.js";
import { Await, Dialog } from "../parts.js";
import { useDraft } from "../storage.js";
import { ModelNote } from "./resume.js";

type ForkDialogProps = { run: LiveRun; step: string; onClose: () => void };

export function ForkDialog({ run: { run, caps: defaults }, step, onClose }: ForkDialogProps): JSX.Element {
  const fields = useApi("forkFields", { run, step });
  const [edits, setEdits] = useDraft<Record<string, string>>(["fork", run, step], {});
  const [caps, setCaps] = useDraft<Record<string, string>>(["fork", run], {});
  const task = useTask();
  const fork = async (): Promise<void> => {
    const { hash } = location;
    const forked = await call("fork", { run, step, edits, caps });
    // The user may have moved on while the request was under way.
    if (location.hash !== hash) return;
    onClose();
    location.hash = linkTo("runs", forked.run);
  };
  const names = [...CAP_NAMES, ...(fields.data ?? []).map(({ name }) => name)];
  return (
    <Dialog title={`Fork from ${step}`} onClose={onClose}>
      <Form
        task={task}
        onSubmit={fork}
        names={names}
        footer={
          <Action task={task} kind="primary">
            Start the fork
          </Action>
        }
      >
        <p class="soft">
          A new run starts just before this step, with these values, and pays only for what follows. A tool
          that must not repeat asks before it is called again.
        </p>
        <ModelNote run={run} />
        <Await of={fields}>
          {(all) =>
            all.map(({ name, value, ...field }) => (
              <FormField key={name} name={name} label={name} hint={hintFor(field)}>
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
        <CapFields values={caps} defaults={defaults} onChange={setCaps} />
      </Form>
    </Dialog>
  );
}

function hintFor(field: Omit<Output<"forkFields">[number], "name" | "value">): string | undefined {
  if (field.isFixed) return `It stays as it is (${count(field.size)} characters).`;
  if (field.isBudget) return "How many more times this budget can be spent";
  return field.isText ? undefined : "As JSON";
}
