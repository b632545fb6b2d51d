import { AwfError, messageOf } from "../spec/errors.js";
import { oneLine } from "../spec/values.js";
import type { Model } from "./model.js";

export interface RequestFailure {
  error: AwfError;
  /** The endpoint may have done the work all the same. */
  mayBeBilled: boolean;
}

const NEVER_CONNECTED =
  /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|CONNECT_TIMEOUT|CERT|ERR_SSL|bad port/;
const HINTS: Record<number, string> = {
  401: "Check AWF_API_KEY.",
  402: "Check the account's credit.",
  403: "Check AWF_API_KEY.",
  404: "Check AWF_BASE_URL, which mostly ends in /v1, and AWF_MODEL.",
  405: "Check AWF_BASE_URL, which mostly ends in /v1.",
};

/**
 * Sorts what a provider threw by who can mend it.
 * `endpoint`: no request will work. `unavailable`: this one may work later. `rejected`: this one never will.
 */
export function classify(thrown: unknown, { url, name }: Model): RequestFailure {
  if (thrown instanceof AwfError && thrown.code === "endpoint") return { error: thrown, mayBeBilled: false };
  const who = url ? `The endpoint ${url}` : `The model ${name}`;
  const chain = causesOf(thrown);
  const words = oneLine(messageOf(thrown), 400).replace(/\.?$/, ".");
  const failure = (code: AwfError["code"], message: string, mayBeBilled = false): RequestFailure => ({
    error: new AwfError(code, message),
    mayBeBilled,
  });

  const status = chain.map((cause) => cause.status).find((value) => typeof value === "number");
  if (status === undefined) {
    const root = chain
      .map(({ code, message }) => code ?? message)
      .find((text) => NEVER_CONNECTED.test(text ?? ""));
    if (!root) return failure("unavailable", `${who} gave no reply: ${words}`, true);
    return failure(
      "endpoint",
      `${who} cannot be reached (${root}). Check AWF_BASE_URL, and that the server is up.`,
    );
  }
  const answered = `${who} answered ${words}`;
  if (status < 400) {
    return failure(
      "endpoint",
      `${who} redirects (${status}), and awf follows none. Set AWF_BASE_URL to the new address.`,
    );
  }
  if (HINTS[status]) return failure("endpoint", `${answered} ${HINTS[status]}`);
  if (chain.some(({ code }) => code === "insufficient_quota")) return failure("endpoint", answered);
  if (status < 500 && status !== 408 && status !== 429) return failure("rejected", answered);
  // A time-out or a bad gateway comes from a proxy, and the model behind it may have finished.
  return failure("unavailable", answered, [408, 502, 504].includes(status) || status >= 520);
}

type Cause = Partial<Error> & { status?: unknown; code?: string };

function causesOf(error: unknown, depth = 5): Cause[] {
  if (depth === 0 || typeof error !== "object" || error === null) return [];
  return [error, ...causesOf((error as Cause).cause, depth - 1)];
}
