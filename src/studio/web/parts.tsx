/** The small parts that every page is made of. */
import type { ComponentChildren, JSX } from "preact";
import { useEffect, useId, useRef, useState } from "preact/hooks";
import type { Loaded } from "./api.js";
import { count } from "./format.js";

interface Holding {
  children?: ComponentChildren;
}

export function Heading({
  title,
  about,
  children,
}: Holding & { title: string; about?: ComponentChildren }): JSX.Element {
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

export function Card({
  title,
  aside,
  kind = "",
  children,
}: Holding & { title: string; aside?: ComponentChildren; kind?: string }): JSX.Element {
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

export function Badge({ word }: { word: string }): JSX.Element {
  return <span class={`badge is-${word}`}>{word}</span>;
}

export function Empty({ title, children }: Holding & { title: string }): JSX.Element {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

export function Problem({ error }: { error?: string }): JSX.Element | null {
  return error ? (
    <p class="notice is-bad" role="alert">
      {error}
    </p>
  ) : null;
}

/** What has been loaded, and above it why it is missing or out of date. */
export function Await<T>({
  of: { data, error },
  children,
}: {
  of: Loaded<T>;
  children: (data: T) => ComponentChildren;
}): JSX.Element {
  return (
    <>
      <Problem error={error} />
      {data === undefined ? !error && <p class="loading">Loading…</p> : children(data)}
    </>
  );
}

export function Figure({
  name,
  value,
  of,
  share,
}: {
  name: string;
  value: string;
  of?: string;
  share?: number;
}): JSX.Element {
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

export function Field({
  name,
  hint,
  children,
}: {
  name: string;
  hint?: string;
  children: (link: { id: string; "aria-describedby"?: string }) => ComponentChildren;
}): JSX.Element {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{name}</label>
      {children({ id, "aria-describedby": hint && `${id}-hint` })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Choice({
  name,
  value,
  options,
  onChange,
}: {
  name: string;
  value: string;
  options: [value: string, label: string][];
  onChange: (value: string) => void;
}): JSX.Element {
  return (
    <select aria-label={name} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
      {options.map(([option, label]) => (
        <option key={option} value={option}>
          {label}
        </option>
      ))}
    </select>
  );
}

export function Search({
  name,
  value,
  onInput,
}: {
  name: string;
  value: string;
  onInput: (value: string) => void;
}): JSX.Element {
  return (
    <input
      type="search"
      aria-label={name}
      placeholder={name}
      value={value}
      onInput={(event) => onInput(event.currentTarget.value)}
    />
  );
}

export function Pager({
  page,
  pages,
  onPage,
}: {
  page: number;
  pages: number;
  onPage: (page: number) => void;
}): JSX.Element | null {
  if (pages <= 1) return null;
  const step = (label: string, sign: string, to: number): JSX.Element => (
    <button
      type="button"
      aria-label={label}
      disabled={to === page || to < 1 || to > pages}
      onClick={() => onPage(to)}
    >
      {sign}
    </button>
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

/** Text exactly as it is. Of a long one, the rest is shown on request. */
export function Verbatim({ text }: { text: string }): JSX.Element {
  const [length, setLength] = useState(SHOWN_LENGTH);
  return (
    <pre tabIndex={0}>
      {text.slice(0, length)}
      {text.length > length && (
        <button type="button" onClick={() => setLength(5 * length)}>
          Show more of {count(text.length)} characters
        </button>
      )}
    </pre>
  );
}

export function Dialog({
  title,
  onClose,
  children,
}: Holding & { title: string; onClose: () => void }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <header>
        <h2>{title}</h2>
        <button type="button" onClick={() => dialog.current?.close()}>
          Close
        </button>
      </header>
      {children}
    </dialog>
  );
}

/** A form that is sent by script, also with Ctrl-Enter from a field of several lines. */
export function Form({
  onSubmit,
  kind = "form",
  children,
}: Holding & { onSubmit: () => void; kind?: string }): JSX.Element {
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
