import { isAbsolute } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import type { Api } from "../api/api.js";
import type { Form, FormResponse } from "./protocol.js";

/** A client, as a tool sees it in either revision of the protocol. */
export interface Host {
  /** The same call from a host with the same id joins the first one's run. */
  readonly id: string;
  /** The name of its program. */
  readonly name: string | undefined;
  /** Whether a run can show a form and go on, in place of stopping to wait. */
  readonly asksDuringRuns: boolean;
  /** Returns the API with this client as its guest. The client's roots count only with `readsPaths`. */
  api(options?: { readsPaths?: boolean }): Promise<Api>;
  /** Returns `undefined` if there is no response. */
  showForm(form: Form, signal: AbortSignal): Promise<FormResponse | undefined>;
  /** Called once a run that this host has started or resumed is stored. */
  onRun?(run: string): void;
  /** Whether the run needs something of the client, which only the reply to a call can ask for. */
  isNeededBy?(run: string | undefined): boolean;
  log(text: string): void;
  notifyListChanged(list: "tools" | "resources"): void;
}

/** Clients that are told of changes: one session, or all that listen without one. */
export interface Audience extends Pick<Host, "notifyListChanged"> {
  /** Tells of a change to each resource whose URI has this prefix. */
  notifyUpdated(prefix: string): void;
  /** Aborts every request to the client, which will no longer answer. */
  disconnect?(): void;
  close(): Promise<void>;
}

/** Looser than the SDKs', since some hosts send a path where a URI belongs. */
export const rootsSchema = z.object({ roots: z.array(z.object({ uri: z.string() })) });

/** The roots that are local paths. */
export function foldersOf({ roots }: z.output<typeof rootsSchema>): string[] {
  return roots.flatMap(({ uri }) => {
    try {
      return isAbsolute(uri) ? uri : fileURLToPath(uri);
    } catch {
      return [];
    }
  });
}
