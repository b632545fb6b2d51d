import { useEffect, useRef, useState } from "preact/hooks";
import type { StudioApi } from "../api.js";

type Endpoint = keyof StudioApi;
type Input<Name extends Endpoint> =
  Parameters<StudioApi[Name]> extends [unknown, infer Given] ? Given : object;
export type Output<Name extends Endpoint> = Awaited<ReturnType<StudioApi[Name]>>;
export type LiveRun = Output<"progress">;

/** Moves the token from the URL to local storage, so that it is not in any link that the user copies. */
export function storeToken(): void {
  const token = /^#token=(.+)/.exec(location.hash)?.[1];
  if (token === undefined) return;
  localStorage.setItem("token", decodeURIComponent(token));
  history.replaceState(null, "", "#/runs");
}

export async function call<Name extends Endpoint>(name: Name, input: Input<Name>): Promise<Output<Name>> {
  const headers = {
    authorization: `Bearer ${localStorage.getItem("token")}`,
    "content-type": "application/json",
  };
  const request = { method: "POST", headers, body: JSON.stringify(input) };
  const response = await fetch(`/api/${name}`, request).catch(() => {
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
 * Fetches whenever the input or `version` changes, and polls every `every` ms while the page is visible.
 * The previous data is kept until the next response arrives, so that nothing flickers.
 */
export function useApi<Name extends Endpoint>(
  name: Name,
  input: Input<Name> | undefined,
  { every, delay = 0, version }: { every?: number | false; delay?: number; version?: unknown } = {},
): Loaded<Output<Name>> & { reload: () => void } {
  const [state, setState] = useState<Loaded<Output<Name>>>({});
  const [reloads, setReloads] = useState(0);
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
  }, [name, JSON.stringify(input), every, reloads, version]);
  return { ...state, reload: () => setReloads((count) => count + 1) };
}

/** Polls a run's progress. A stopped run is still polled, more slowly, because another process may resume it. */
export function useProgress(run: string | undefined): ReturnType<typeof useApi<"progress">> {
  const [isRunning, setRunning] = useState(true);
  const input = run === undefined ? undefined : { run };
  const progress = useApi("progress", input, { every: isRunning ? 300 : 1500 });
  if (progress.data && isRunning !== (progress.data.status === "running")) setRunning(!isRunning);
  return progress;
}

interface Action {
  /** Starts the work, unless earlier work is still in progress. */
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
