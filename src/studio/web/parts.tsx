/** The small components that the pages share. */
import type { ComponentChildren, ComponentProps, JSX } from "preact";
import { useEffect, useId, useRef, useState } from "preact/hooks";
import type { Loaded } from "./api.js";
import { count } from "./format.js";

type Parent = { children?: ComponentChildren };
type Titled = Parent & { title: string };

export function Heading({ title, about, children }: Titled & { about?: ComponentChildren }): JSX.Element {
  useEffect(() => void (document.title = `${title.slice(0, 60)} · awf studio`), [title]);
  return (
    <header class="heading">
      <div>
        <h1>{title}</h1>
        {about && <p class="about">{about}</p>}
      </div>
      <div class="row">{children}</div>
    </header>
  );
}

type CardProps = Titled & { aside?: ComponentChildren; kind?: string };

export function Card({ title, aside, kind = "", children }: CardProps): JSX.Element {
  return (
    <section class={`card ${kind}`} aria-label={title}>
      <header>
        <h2>{title}</h2>
        <div class="row">{aside}</div>
      </header>
      {children}
    </section>
  );
}

/** A button that does not submit the form around it. */
export function Button(props: ComponentProps<"button">): JSX.Element {
  return <button type="button" {...props} />;
}

export function Submit({ isBusy, ...props }: ComponentProps<"button"> & { isBusy: boolean }): JSX.Element {
  return <button type="submit" class="primary" aria-disabled={isBusy} {...props} />;
}

export function Badge({ word }: { word: string }): JSX.Element {
  return <span class={`badge is-${word}`}>{word}</span>;
}

export function Empty({ title, children }: Titled): JSX.Element {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

export function Alert({ error }: { error?: string }): JSX.Element | null {
  return error ? (
    <p class="notice is-bad" role="alert">
      {error}
    </p>
  ) : null;
}

type AwaitProps<T> = { of: Loaded<T>; children: (data: T) => ComponentChildren };

/** Renders loaded data. Any error is shown above it, to explain why the data is missing or stale. */
export function Await<T>({ of: { data, error }, children }: AwaitProps<T>): JSX.Element {
  return (
    <>
      <Alert error={error} />
      {data === undefined ? !error && <p class="padded soft">Loading…</p> : children(data)}
    </>
  );
}

type FigureProps = { name: string; value: string; of?: string; share?: number };

export function Figure({ name, value, of, share }: FigureProps): JSX.Element {
  return (
    <div class="figure">
      <span class="name">{name}</span>
      <span>
        <b>{value}</b> <small>{of}</small>
      </span>
      {share !== undefined && <progress aria-label={name} value={Math.min(1, share || 0)} />}
    </div>
  );
}

interface FormFieldProps {
  name: string;
  hint?: string;
  children: (labelProps: { id: string; "aria-describedby"?: string }) => ComponentChildren;
}

export function FormField({ name, hint, children }: FormFieldProps): JSX.Element {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{name}</label>
      {children({ id, "aria-describedby": hint && `${id}-hint` })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

type ControlProps = { name: string; value: string; onChange: (value: string) => void };
type TextInputProps = ControlProps & { isSearch?: boolean };
type ChoiceProps = ControlProps & { options: string[]; label?: (option: string) => string };

export function Choice({ name, value, options, label = String, onChange }: ChoiceProps): JSX.Element {
  return (
    <select aria-label={name} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
      {options.map((option) => (
        <option key={option} value={option}>
          {label(option)}
        </option>
      ))}
    </select>
  );
}

export function TextInput({ name, value, isSearch, onChange }: TextInputProps): JSX.Element {
  const onInput = (event: { currentTarget: HTMLInputElement }): void => onChange(event.currentTarget.value);
  const props = { "aria-label": name, placeholder: name, value, onInput };
  return isSearch ? <input type="search" {...props} /> : <input {...props} />;
}

type PagerProps = { page: number; pages: number; onPage: (page: number) => void };

export function Pager({ page, pages, onPage }: PagerProps): JSX.Element | null {
  if (pages <= 1) return null;
  const step = (label: string, sign: string, to: number): JSX.Element => (
    <Button aria-label={label} disabled={to === page || to < 1 || to > pages} onClick={() => onPage(to)}>
      {sign}
    </Button>
  );
  return (
    <div class="pager">
      {step("First page", "«", 1)}
      {step("Previous page", "‹", page - 1)}
      <span>
        {count(page)} of {count(pages)}
      </span>
      {step("Next page", "›", page + 1)}
      {step("Last page", "»", pages)}
    </div>
  );
}

const SHOWN_LENGTH = 20_000;

/** Shows text unformatted. Long text is truncated, with a button that shows more. */
export function Verbatim({ text }: { text: string }): JSX.Element {
  const [length, setLength] = useState(SHOWN_LENGTH);
  return (
    <pre tabIndex={0}>
      {text.slice(0, length)}
      {text.length > length && (
        <Button onClick={() => setLength(5 * length)}>Show more of {count(text.length)} characters</Button>
      )}
    </pre>
  );
}

export function Dialog({ title, onClose, children }: Titled & { onClose: () => void }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <header>
        <h2>{title}</h2>
        <Button onClick={() => dialog.current?.close()}>Close</Button>
      </header>
      {children}
    </dialog>
  );
}

type FormProps = Parent & { onSubmit: () => void; kind?: string };

/** A form that calls `onSubmit` instead of navigating. Ctrl-Enter submits it, even from a textarea. */
export function Form({ onSubmit, kind = "form", children }: FormProps): JSX.Element {
  return (
    <form
      class={kind}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit();
      }}
      onKeyDown={(event) =>
        event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.currentTarget.requestSubmit()
      }
    >
      {children}
    </form>
  );
}
