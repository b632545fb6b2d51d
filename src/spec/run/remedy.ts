import type { Caps } from "../caps.js";

/** A limit that can stop a run. `maxOutputTokens` is a setting, `account` is its account, and the others are its caps. */
export type Limit = keyof Caps | "maxOutputTokens" | "account";

/** What is reserved for requests that got no reply, but may have been billed. */
export interface Held {
  tokens: number;
  usd: number;
}

/** What to do next, as data. Each `action` names a method of the runtime. */
export type Remedy =
  | {
      action: "resume";
      run: string;
      /** Whether the resume must be told to retry failed steps and items. */
      retryFailed: boolean;
      /** The limits to raise first. Without that, the run stops at the same place again. */
      raise: Limit[];
      /** The current value of the limit, if `raise` names exactly one cap. */
      limit?: number;
      /** The account's name, if `raise` names it. */
      account?: string;
      /** Set if lost requests hold part of the limit. A resume with `releaseHeld` frees that. */
      held?: Held;
      /** How long to wait first, after a rate limit. */
      afterSeconds?: number;
    }
  /** `id` names the first of the run's open requests. For `approve`, `deny` is valid too. */
  | { action: "answer" | "approve" | "resolve"; run: string; id: string }
  | { action: "wait"; run: string };

/** An error can also ask for a cancel or, after an unknown id or name, for a list of those that exist. */
export type ErrorRemedy =
  Remedy | { action: "cancel"; run: string } | { action: "runs" | "threads" | "accounts" };

/** A resume that needs nothing changed. */
export function plainResume(run: string): Extract<Remedy, { action: "resume" }> {
  return { action: "resume", run, retryFailed: false, raise: [] };
}
