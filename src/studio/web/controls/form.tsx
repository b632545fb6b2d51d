/** The one form. The server checks its values, and its error appears at the field that it names. */
import { type ComponentChildren, createContext, type JSX } from "preact";
import { useContext, useEffect, useId, useRef } from "preact/hooks";
import { Alert } from "../parts.js";
import type { Task } from "./action.js";

const FormTask = createContext<Task | undefined>(undefined);

/** Other work of a form, such as an upload, shares this task, so that the form cannot be sent before it ends. */
export const useFormTask = (): Task | undefined => useContext(FormTask);

interface FormProps {
  task: Task;
  onSubmit: () => Promise<unknown>;
  /** The names of its fields. An error about anything else is shown above `footer`. */
  names?: string[];
  footer: ComponentChildren;
  children: ComponentChildren;
}

/** Ctrl-Enter in a field submits it. */
export function Form({ task, onSubmit, names = [], footer, children }: FormProps): JSX.Element {
  const { error } = task;
  const submit = (event: Event): void => {
    event.preventDefault();
    task.run(onSubmit);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (
      event.key === "Enter" &&
      (event.ctrlKey || event.metaKey) &&
      !(event.target instanceof HTMLButtonElement)
    )
      submit(event);
  };
  return (
    // The browser's own checks cannot show a field in a folded section, so it makes none.
    <form class="form" noValidate onSubmit={submit} onKeyDown={onKeyDown}>
      <FormTask.Provider value={task}>{children}</FormTask.Provider>
      <footer>
        <Alert error={names.includes(error?.field ?? "") ? undefined : error?.message} />
        <div class="row">{footer}</div>
      </footer>
    </form>
  );
}

interface FormFieldProps {
  name: string;
  label: string;
  hint?: string;
  children: (props: { id: string; "aria-describedby": string; "aria-invalid": boolean }) => ComponentChildren;
}

export function FormField({ name, label, hint, children }: FormFieldProps): JSX.Element {
  const id = useId();
  const field = useRef<HTMLDivElement>(null);
  const formError = useFormTask()?.error;
  const error = formError?.field === name ? formError : undefined;
  useEffect(() => {
    if (!error) return;
    field.current?.closest("details")?.setAttribute("open", "");
    document.getElementById(id)?.focus();
  }, [error]);
  return (
    <div ref={field} class="field">
      <label for={id}>{label}</label>
      {children({ id, "aria-describedby": `${id}-notes`, "aria-invalid": error !== undefined })}
      <div id={`${id}-notes`}>
        <Alert error={error?.message} />
        {hint && <small>{hint}</small>}
      </div>
    </div>
  );
}

/** A part of a form that is folded unless it has a value. */
export function Section({
  title,
  hasValues,
  children,
}: {
  title: string;
  hasValues: boolean;
  children: ComponentChildren;
}): JSX.Element {
  const startsOpen = useRef(hasValues).current;
  return (
    <details open={startsOpen}>
      <summary>{title}</summary>
      <div class="form">{children}</div>
    </details>
  );
}
