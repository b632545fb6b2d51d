/** The one control for whatever decides, spends or deletes. One gesture makes it act once. */
import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Refusal } from "../api.js";

/** A control stays busy this long after its work, since it may then mean the opposite, as Pause does. */
const SETTLE_MS = 500;

/** False for a moment after a component appears, so that a click that was meant for what was there before does nothing. */
export function useHasSettled(): boolean {
  const [hasSettled, setSettled] = useState(false);
  useLayoutEffect(() => void setTimeout(setSettled, SETTLE_MS, true), []);
  return hasSettled;
}

/** Work that several controls can share, of which one runs at a time. */
export interface Task {
  run: (work: () => Promise<unknown>) => void;
  isBusy: boolean;
  error?: Refusal;
}

export function useTask(): Task {
  const [state, setState] = useState<Omit<Task, "run">>({ isBusy: false });
  // A second click can come before the page has been drawn again.
  const isBusy = useRef(false);
  const end = (error?: Refusal): void => {
    isBusy.current = false;
    setState({ isBusy: false, error });
  };
  const run: Task["run"] = (work) => {
    if (isBusy.current) return;
    isBusy.current = true;
    setState({ isBusy: true });
    work().then(() => setTimeout(end, SETTLE_MS), end);
  };
  return { ...state, run };
}

interface ActionProps {
  task: Task;
  /** Unset for the button that submits a form. */
  work?: () => Promise<unknown>;
  /** If set, the first press shows this question, and only a second press acts. */
  confirm?: string;
  /** It has been decided. The button keeps its place and the focus, and does nothing. */
  isSpent?: boolean;
  kind?: "primary" | "danger";
  children: ComponentChildren;
}

export function Action({ task, work, confirm, isSpent = false, kind, children }: ActionProps): JSX.Element {
  const [isConfirming, setConfirming] = useState(false);
  const button = useRef<HTMLButtonElement>(null);
  useLayoutEffect(() => {
    const element = button.current;
    const home = element?.closest("main");
    // A button that leaves the page would drop the focus at the top of the document.
    return () => {
      if (document.activeElement === element)
        (element?.parentElement?.closest<HTMLElement>("[tabindex]") ?? home)?.focus({ preventScroll: true });
    };
  }, []);
  const onClick = (event: MouseEvent): void => {
    // `detail` counts the clicks of a double click.
    if (event.detail > 1 || isSpent || task.isBusy) return event.preventDefault();
    if (confirm && !isConfirming) return setConfirming(true);
    setConfirming(false);
    if (work) task.run(work);
  };
  return (
    <button
      ref={button}
      type={work ? "button" : "submit"}
      class={isConfirming ? "danger" : kind}
      aria-disabled={isSpent || task.isBusy}
      aria-busy={task.isBusy}
      onClick={onClick}
      onBlur={() => setConfirming(false)}
    >
      {isConfirming ? confirm : children}
    </button>
  );
}

/** A key that is held down must not press a button, or submit a form, again and again. */
export function ignoreHeldKeys(): void {
  const onKeyDown = (event: KeyboardEvent): void => {
    const isTyping = event.target instanceof HTMLTextAreaElement && !event.ctrlKey && !event.metaKey;
    if (!event.repeat || event.key !== "Enter" || isTyping) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("keydown", onKeyDown, { capture: true });
}
