/** The small components that the pages share. */
import type { ComponentChildren, ComponentProps, JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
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
    <section class={`card ${kind}`} aria-label={title} tabIndex={-1}>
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

type FigureProps = { name: string; value: string; of?: string; share?: number; notes?: (string | false)[] };

export function Figure({ name, value, of, share, notes = [] }: FigureProps): JSX.Element {
  return (
    <div class="figure">
      <span class="name">{name}</span>
      <span>
        <b>{value}</b> <small>{of}</small>
      </span>
      {share !== undefined && <progress aria-label={name} value={Math.min(1, share || 0)} />}
      {notes.map(
        (note) =>
          note && (
            <small key={note} class="note">
              {note}
            </small>
          ),
      )}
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
