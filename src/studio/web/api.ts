import { useEffect, useRef, useState } from "preact/hooks";
import type { StudioApi } from "../api.js";

export type Input<Name extends keyof StudioApi> =
  Parameters<StudioApi[Name]> extends [unknown, infer Given] ? Given : object;
export type Output<Name extends keyof StudioApi> = Awaited<ReturnType<StudioApi[Name]>>;

/** Takes the token out of the address, so that it is in no link that the user copies. */
export function keepToken(): void {
  const token = /^#token=(.+)/.exec(location.hash)?.[1];
  if (token === undefined) return;
  localStorage.setItem("token", decodeURIComponent(token));
  history.replaceState(null, "", "#/runs");
}

export async function call<Name extends keyof StudioApi>(
  name: Name,
  input: Input<Name>,
): Promise<Output<Name>> {
  const headers = {
    authorization: `Bearer ${localStorage.getItem("token")}`,
    "content-type": "application/json",
  };
  const response = await fetch(`/api/${name}`, {
    method: "POST",
    headers,
    body: JSON.stringify(input),
  }).catch(() => {
    throw new Error("The studio cannot be reached. Start it again with: awf studio");
  });
  if (response.status === 401)
    throw new Error("This page lacks the studio's token. Open the whole address that awf studio printed.");
  const body = await response.json();
  if (!response.ok) throw new Error(body.error.message);
  return body;
}

export interface Loaded<T> {
  data?: T;
  error?: string;
}

/**
 * Asks whenever the input or `version` changes, and again after `every` ms while the page is in sight.
 * What it had stays until the next answer, so that nothing flickers.
 */
export function useApi<Name extends keyof StudioApi>(
  name: Name,
  input: Input<Name> | undefined,
  { every, delay = 0, version }: { every?: number | false; delay?: number; version?: unknown } = {},
): Loaded<Output<Name>> & { reload: () => void } {
  const [state, setState] = useState<Loaded<Output<Name>>>({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    if (input === undefined) return setState({});
    let isStale = false;
    const load = async (isFirst: boolean): Promise<void> => {
      if (isFirst || !document.hidden) {
        const next = await call(name, input).then(
          (data) => ({ data, error: undefined }),
          (error: Error) => ({ error: error.message }),
        );
        if (!isStale) setState((last) => ({ ...last, ...next }));
      }
      if (every && !isStale) timer = setTimeout(() => void load(false), every);
    };
    let timer = setTimeout(() => void load(true), delay);
    return () => {
      isStale = true;
      clearTimeout(timer);
    };
  }, [name, JSON.stringify(input), every, round, version]);
  return { ...state, reload: () => setRound((count) => count + 1) };
}

export interface Action {
  /** Does the work, unless some is under way. */
  act: (work: () => Promise<unknown>) => void;
  isBusy: boolean;
  error?: string;
}

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "act">>({ isBusy: false });
  const isBusy = useRef(false);
  const act: Action["act"] = (work) => {
    if (isBusy.current) return;
    const end = (error?: string): void => {
      isBusy.current = false;
      setState({ isBusy: false, error });
    };
    isBusy.current = true;
    setState({ isBusy: true });
    work().then(
      () => end(),
      (error: Error) => end(error.message),
    );
  };
  return { ...state, act };
}
