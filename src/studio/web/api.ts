import { useEffect, useState } from "preact/hooks";
import type { StudioApi } from "../api.js";
import { recall, remember } from "./storage.js";

type Endpoint = keyof StudioApi;
type Input<Name extends Endpoint> = Parameters<StudioApi[Name]> extends [infer Given] ? Given : object;
export type Output<Name extends Endpoint> = Awaited<ReturnType<StudioApi[Name]>>;
export type LiveRun = Output<"progress">;

/** What the server has refused, and the field of a form that it is about. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly field?: string,
  ) {
    super(message);
  }
}

/**
 * Takes the token out of the address, so that it is in no link that the user copies. It is kept only if the
 * server accepts it, so that an old address cannot sign the other tabs out.
 */
export async function takeToken(): Promise<void> {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  await post("defaultNamespace", "{}", token).then(
    () => remember("token", token),
    () => {},
  );
  location.replace("#/runs");
}

async function post(path: string, body: BodyInit, token = recall("token")): Promise<Response> {
  const response = await fetch(`/api/${path}`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}` },
    body,
  }).catch(() => {
    throw new Refusal("The studio cannot be reached. Start it again with: awf studio");
  });
  if (response.status === 401)
    throw new Refusal(
      "This page lacks the studio's token, which is new at each start. Open the whole address that awf studio has printed last.",
    );
  if (response.ok) return response;
  const { error } = await response.json();
  throw new Refusal(error.message, error.field);
}

export async function call<Name extends Endpoint>(name: Name, input: Input<Name>): Promise<Output<Name>> {
  const response = await post(name, JSON.stringify(input));
  return name === "download" ? ((await response.blob()) as Output<Name>) : response.json();
}

export async function upload(drop: string, file: File): Promise<{ file: string; folder: string }> {
  return (await post(`upload?${new URLSearchParams({ drop, name: file.name })}`, file)).json();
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
