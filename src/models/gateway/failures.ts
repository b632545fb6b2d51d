import { proxyFor } from "../../net/proxy.js";
import { AwfError, type ErrorCode, messageOf } from "../../spec/errors.js";
import { asText, isRecord, oneLine } from "../../spec/values.js";
import type { Profile } from "../profile.js";
import type { Quirk } from "../quirks.js";
import { redactKey } from "../redact-key.js";
import { unlistedModelHint } from "../server-info.js";
import { windowAdvice } from "../truncation.js";

export interface RequestFailure {
  error: AwfError;
  /** The endpoint may have processed the request despite the error. */
  mayBeBilled: boolean;
  /** The same request may succeed if it is retried. */
  isTransient: boolean;
  /** The endpoint may be failing every request, and not only this one. */
  mayBeOutage: boolean;
  /** The host's name does not resolve, which is more often a typing error than an outage. */
  isUnknownHost?: boolean;
  /** The endpoint is rate limiting, so all requests to it should pause. */
  isRateLimited: boolean;
  /** It answered 429. It may then refuse a large request for minutes, while a probe gets through. */
  isOverQuota?: boolean;
  retryAfterMs?: number;
  /** The request feature that the endpoint rejected. */
  quirk?: Quirk;
  /** The endpoint will reject that feature in every request, and not only in this one. */
  isQuirkLasting: boolean;
}

/** Fields that a provider can add to an error, besides the `status` and `headers` of SDK errors. */
export interface ErrorHints {
  quirk?: Quirk;
  /** Part of the reply had already arrived. */
  hadBegun?: boolean;
}

export type HttpError = Error & { status?: number };

type Cause = Partial<Error> &
  ErrorHints & { status?: unknown; code?: unknown; type?: unknown; headers?: unknown; error?: unknown };

export const NEVER_CONNECTED = /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|CONNECT_TIMEOUT/;
export const MISCONFIGURED_CONNECTION = /CERT|ERR_SSL|SELF_SIGNED|bad port|Proxy (response|Authentication)/;
const CONNECTION_LOST = /ECONNRESET|EPIPE|ETIMEDOUT|UND_ERR_SOCKET/;
const NO_CREDIT =
  /insufficient.(quota|balance|credits)|credit.balance|billing_(error|hard_limit)|usage limits|spend.limit|exceeded your current quota/i;
const BAD_SCHEMA = /invalid schema|grammar/i;
const CONTEXT_OVERFLOW = /context (length|size|window)|prompt is too long/i;
const MENTIONS_OUTPUT_LIMIT = /max_(completion_|output_)?tokens/;
const CHECK_CREDIT = "Check the account's credit.";

function hintFor(status: number, { model, serverInfo, settingName: named }: Profile): string | undefined {
  if (status === 401 || status === 403) return `Check the key, ${named("apiKey")}.`;
  if (status === 402) return CHECK_CREDIT;
  if (status !== 404 && status !== 405) return undefined;
  const checkSettings = `Check ${named("baseUrl")}, which usually ends in /v1, and ${named("model")}.`;
  return unlistedModelHint(serverInfo, model.name) ?? checkSettings;
}

/**
 * Classifies a provider's error. The code `endpoint` means that no request will work, `unavailable` that this
 * request may work later, and `rejected` that this request never will.
 */
export function classifyFailure(thrown: unknown, profile: Profile): RequestFailure {
  const { apiKey, settingName: named } = profile;
  const { url, name } = profile.model;
  const who = url ? `The endpoint ${url}` : `The model ${name}`;
  const chain = causesOf(thrown);
  const raw = messageOf(thrown).replace(/\s*Troubleshooting URL.*/s, "");
  const detail = oneLine(redactKey(raw, apiKey), 500).replace(/\.?$/, ".");
  const { quirk, hadBegun = false, headers } = chain[0] ?? {};
  const isOverflow = CONTEXT_OVERFLOW.test(detail);
  // A server that rejects one schema, one piece of reasoning or one long prompt may accept the next.
  const isQuirkLasting = quirk !== "echo" && !isOverflow && !BAD_SCHEMA.test(detail);
  const failure = (code: ErrorCode, message: string, more?: Partial<RequestFailure>): RequestFailure => ({
    error: new AwfError(code, message),
    mayBeBilled: hadBegun,
    isTransient: code === "unavailable",
    mayBeOutage: false,
    isRateLimited: false,
    quirk,
    isQuirkLasting,
    ...more,
  });
  const fatal = chain.find(
    (cause) => cause instanceof AwfError && /^(endpoint|bad_setting)$/.test(cause.code),
  );
  if (fatal) return failure("endpoint", redactKey(messageOf(fatal), apiKey));
  if (thrown instanceof AwfError && thrown.code === "closed")
    return failure("closed", thrown.message, { mayBeBilled: true });

  const status = chain.map((cause) => cause.status).find((value) => typeof value === "number");
  if (status === undefined) {
    // awf's own messages can quote a reply or a setting, so they are not searched.
    const foreign = chain.filter((cause) => !(cause instanceof AwfError));
    const reasons = foreign.flatMap(({ code, message }) => [asText(code), asText(message)]);
    const root = reasons.find((text) => NEVER_CONNECTED.test(text) || MISCONFIGURED_CONNECTION.test(text));
    if (!root) {
      // A model without an address is the user's own code or a command, whose errors can have any cause.
      const mayBeOutage = !quirk && (url !== undefined || reasons.some((text) => CONNECTION_LOST.test(text)));
      return failure("unavailable", `${who} did not send a complete reply: ${detail}`, {
        mayBeBilled: true,
        mayBeOutage,
      });
    }
    const proxy = url && proxyFor(new URL(url));
    const message = proxy
      ? `${who} cannot be reached through the proxy ${proxy.host} (${root}). Check that proxy, or add the endpoint's host to NO_PROXY.`
      : `${who} cannot be reached (${root}). Check ${named("baseUrl")}, and that the server is up.`;
    const isTransient = !MISCONFIGURED_CONNECTION.test(root);
    return failure("endpoint", message, {
      isTransient,
      mayBeOutage: isTransient,
      isUnknownHost: /ENOTFOUND/.test(root),
    });
  }
  if (status < 400) {
    const advice = `Set ${named("baseUrl")} to the new address.`;
    return failure("endpoint", `${who} redirects (${status}), and awf does not follow redirects. ${advice}`);
  }

  const answered = `${who} answered ${detail}`;
  const retryAfterMs = retryAfterIn(headers) ?? (status === 429 ? retryAfterInBody(chain) : undefined);
  const noCredit =
    status < 500 && chain.some(({ code, type }) => NO_CREDIT.test(asText([code, type, detail])));
  // Some providers mention billing in an ordinary rate limit error, but those also say when to retry.
  if (noCredit && retryAfterMs === undefined && !/rate.?limit|retry in/i.test(detail))
    return failure("endpoint", `${answered} ${CHECK_CREDIT}`);
  // Moderation rejects a single prompt with the same status as an invalid key.
  if (status === 403 && /flagged|moderation/i.test(detail)) return failure("rejected", answered);
  const hint = hintFor(status, profile);
  if (hint && !(status === 402 && retryAfterMs !== undefined))
    return failure("endpoint", `${answered} ${hint}`);
  if (status < 500 && ![402, 408, 409, 429].includes(status)) {
    if (!isOverflow && !MENTIONS_OUTPUT_LIMIT.test(detail)) return failure("rejected", answered);
    const advice = isOverflow
      ? windowAdvice(profile)
      : `${/minimum/.test(detail) ? "Raise" : "Lower"} ${named("maxOutputTokens")}.`;
    return failure("rejected", `${answered} ${advice}`, {
      quirk: quirk ?? (profile.isLimitRaised ? "long_limit" : undefined),
    });
  }
  // A timeout or a bad gateway comes from a proxy, and the model behind the proxy may have finished.
  const mayBeBilled = hadBegun || [408, 502, 504].includes(status) || (status >= 520 && status !== 529);
  const isRateLimited = status === 429 || retryAfterMs !== undefined;
  // OpenAI and Groq answer 429 to a request that is larger than a whole minute's allowance. No wait mends that.
  const mayBeOutage = !quirk && !/request too large/i.test(detail);
  const limits = { isRateLimited, isOverQuota: status === 429, retryAfterMs };
  return failure("unavailable", answered, { mayBeBilled, mayBeOutage, ...limits });
}

function causesOf(error: unknown, depth = 5): Cause[] {
  if (depth === 0 || typeof error !== "object" || error === null) return [];
  return [error, ...causesOf((error as Cause).cause, depth - 1)];
}

/** `Retry-After` holds either seconds or a date. */
function retryAfterIn(headers: unknown): number | undefined {
  const header = (name: string): string => (headers as Partial<Headers> | undefined)?.get?.(name) ?? "";
  const after = header("retry-after");
  const readings = [
    Number.parseFloat(header("retry-after-ms")),
    after ? Number(after) * 1000 : Number.NaN,
    Date.parse(after) - Date.now(),
  ];
  const ms = readings.find(Number.isFinite);
  return ms === undefined ? undefined : Math.max(0, ms);
}

const UNIT_MS: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1, mil: 1, min: 60_000 };
const DURATION = /(\d+(?:\.\d+)?) ?(ms|mil|min|h|m|s)[a-z]*/gi;
const WAIT =
  /(?:(?:retry|try again) (?:in|after) |retryDelay\\?": ?\\?")((?:\d{1,9}(?:\.\d+)? ?[hms][a-z]* ?){1,3})/i;

/** Gemini, Groq, Azure and OpenAI put the delay in the error: "retry in 38.8s", "try again in 1m20s". */
function retryAfterInBody(chain: Cause[]): number | undefined {
  const [, wait] = WAIT.exec(chain.map(({ message, error }) => `${message} ${asText(error)}`).join()) ?? [];
  if (wait === undefined) return undefined;
  const durations = Array.from(wait.toLowerCase().matchAll(DURATION));
  return durations.reduce((ms, [, amount, unit = ""]) => ms + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
}

const STATUS_BY_MESSAGE: [RegExp, number][] = [
  [/rate.?limit|too many requests|quota/i, 429],
  [/authenticat|unauthori[sz]ed|api.?key/i, 401],
  [/invalid.request|context|not supported|unsupported/i, 400],
];

/** Converts an error in the body of a 200 response to an Error with the status it should have had. */
export function errorFromBody(inner: unknown): HttpError {
  const { message = inner, code, status, type } = isRecord(inner) ? inner : {};
  const given = [code, status].map(Number).find((value) => value >= 400 && value < 600);
  const guessed = STATUS_BY_MESSAGE.find(([detail]) => detail.test(asText([code, type, message])))?.[1];
  const error = new Error(`with the error: ${asText(message)}`);
  return Object.assign(error, { status: given ?? guessed ?? 500, code, type });
}
