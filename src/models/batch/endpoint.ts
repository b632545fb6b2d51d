import { hashOf } from "../../files/hash.js";
import { AwfError } from "../../spec/errors.js";
import { plural } from "../../spec/values.js";
import { classifyFailure, type HttpError, type RequestFailure } from "../gateway/failures.js";
import type { BatchApi } from "../model.js";
import { atBatchPrice, type Profile } from "../profile.js";
import type { Profiles } from "../profile-loader.js";
import type { ModelChoice } from "../resolve-model.js";

type Target = { choice: ModelChoice; url?: string; name: string };

/** Names a model so that another process can find it in its own settings. It holds no key. */
export function targetOf({ model, effort, endpoint }: ModelChoice, profile: Profile): string {
  const { url, name } = profile.model;
  return JSON.stringify({ choice: { model, effort, endpoint }, url, name } satisfies Target);
}

/** A request to a batch API has failed. */
export class BatchApiError extends Error {
  readonly status: number | undefined;
  /** The provider's own code for the error, if it gave one. */
  readonly code: unknown;

  constructor(
    readonly failure: RequestFailure,
    cause: HttpError & { code?: unknown },
    readonly hasTimedOut: boolean,
  ) {
    super(failure.error.message);
    [this.status, this.code] = [cause.status, cause.code];
  }
}

/** A model at its batch price, with its provider's batch API. */
export class BatchEndpoint {
  private constructor(
    readonly profile: Profile,
    readonly api: BatchApi,
    private readonly signal: AbortSignal,
  ) {}

  /** The default model may have changed since the requests were gathered, so the model is also tried by its name. */
  static async find(profiles: Profiles, target: string, signal: AbortSignal): Promise<BatchEndpoint> {
    const { choice, url, name } = JSON.parse(target) as Target;
    for (const tried of [choice, { ...choice, model: name }]) {
      const profile = await profiles.for(tried, "server", signal);
      const { batchApi, ...model } = profile.model;
      if (batchApi && model.url === url && model.name === name)
        return new BatchEndpoint(atBatchPrice(profile), await batchApi(), signal);
    }
    const advice = "Resume it from a process that has that endpoint.";
    throw new AwfError("missing", `Its batch is for the model ${name} at ${url}. ${advice}`);
  }

  /** Throws unless the model's server has a batch API that this key may use. */
  static async check(profile: Profile, signal: AbortSignal = new AbortController().signal): Promise<void> {
    const { url, name, batchApi } = profile.model;
    const endpoint = batchApi && new BatchEndpoint(profile, await batchApi(), signal);
    const hasApi = await endpoint
      ?.call((api, own) => api.check(own))
      .catch((error: unknown) => {
        if (!(error instanceof BatchApiError)) throw error;
        if ([400, 404, 405, 501].includes(error.status ?? 0)) return false;
        throw new AwfError(
          "endpoint",
          `The batch API could not be checked, so nothing was sent. ${error.message}`,
        );
      });
    if (hasApi) return;
    const who = url ? `The endpoint ${url}` : `The model ${name}`;
    throw new AwfError(
      "bad_input",
      `${who} has no batch API of OpenAI's or Anthropic's form, so nothing was sent. Run without batch, or use an endpoint that has one.`,
    );
  }

  /** Tells the key apart from others, so that a batch is not taken for missing by someone who cannot see it. */
  get keyHash(): string {
    return hashOf(`batch ${this.profile.apiKey}`).slice(0, 8);
  }

  /** Throws a `BatchApiError` if the work fails, or passes the model's time limit without calling `onProgress`. */
  async call<T>(
    work: (api: BatchApi, signal: AbortSignal, onProgress: () => void) => Promise<T>,
  ): Promise<T> {
    const { profile, api, signal } = this;
    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(), profile.requestTimeout * 1000);
    try {
      return await work(api, AbortSignal.any([signal, timeout.signal]), () => timer.refresh());
    } catch (thrown) {
      signal.throwIfAborted();
      // The work may also write to the store, whose errors are not the provider's.
      if (thrown instanceof AwfError) throw thrown;
      const cause = timeout.signal.aborted
        ? new Error(`it was silent for ${plural(profile.requestTimeout, "second")}`)
        : thrown;
      throw new BatchApiError(classifyFailure(cause, profile), cause as HttpError, timeout.signal.aborted);
    } finally {
      clearTimeout(timer);
    }
  }
}

/** A `catch` handler that returns the provider's failure, and throws any other error on. */
export function asBatchApiError(thrown: unknown): BatchApiError {
  if (thrown instanceof BatchApiError) return thrown;
  throw thrown;
}
