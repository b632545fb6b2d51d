/** The OAuth tokens of one remote server: where they are kept, how they are renewed, and how a person gets them. */
import { randomUUID } from "node:crypto";
import { mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import {
  type AuthProvider,
  auth,
  extractWWWAuthenticateParams,
  InsufficientScopeError,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  OAuthError,
  refreshAuthorization,
  SdkErrorCode,
  type StoredOAuthClientInformation,
  type StoredOAuthTokens,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { hashOf } from "../../files/hash.js";
import { withSlowLock } from "../../files/lock.js";
import { writeFileAtomic } from "../../files/out.js";
import { MB, readText, statOf } from "../../files/text.js";
import { AwfError, messageOf } from "../../spec/errors.js";
import { isRecord, oneLine, tryParseJson } from "../../spec/values.js";
import type { ServerConfig } from "../config.js";
import { fetchSameOrigin } from "../remote/fetch.js";
import type { Variables } from "../variables.js";
import { serverUrlOf } from "./links.js";
import { listenForRedirect } from "./redirect.js";

const REQUEST_MS = 15_000;
const LOCK_MS = 2 * REQUEST_MS;
/** The errors with which an authorization server says that a refresh token will never work again. */
const ENDED_GRANT: string[] = ["invalid_grant", "invalid_client", "unauthorized_client"];

/** What a server's file holds. */
interface Saved {
  tokens?: StoredOAuthTokens;
  client?: StoredOAuthClientInformation;
  discovery?: OAuthDiscoveryState;
  /** What the server asked for when it last refused a request, for the next sign-in. */
  challenge?: { scope?: string; resourceMetadataUrl?: string };
}

export class Login {
  readonly #url: URL;
  readonly #file: string;
  readonly #oauth: NonNullable<ServerConfig["oauth"]>;
  #renewal: Promise<void> | undefined;

  constructor(
    private readonly name: string,
    config: ServerConfig,
    private readonly variables: Variables,
    home: string,
  ) {
    this.#url = serverUrlOf(config, variables);
    this.#oauth = config.oauth ?? {};
    // A token belongs to an address, so another project's server of the same name never gets it.
    this.#file = join(home, "logins", `${hashOf(this.#url.href)}.json`);
  }

  /** What a transport needs to send the access token, and to renew it when the server refuses it. */
  authProvider(): AuthProvider {
    let sent: string | undefined;
    return {
      token: async () => (sent = this.#read().tokens?.access_token),
      onUnauthorized: ({ response }) => {
        const refused = sent;
        return (this.#renewal ??= this.#change((saved) => this.#renew(saved, response, refused)).finally(
          () => (this.#renewal = undefined),
        ));
      },
    };
  }

  /** Returns the error to show if this one means that a person must sign in. */
  async refusalIn(error: unknown): Promise<AwfError | undefined> {
    const advice = `Sign in with: awf tools login ${this.name}`;
    if (error instanceof AwfError && error.code === "tool") return error;
    if (error instanceof InsufficientScopeError) {
      await this.#change(async (saved) =>
        addChallenge(saved, { scope: error.requiredScope, resourceMetadataUrl: error.resourceMetadataUrl }),
      );
      return new AwfError(
        "tool",
        `it needs more access (${error.requiredScope ?? "it does not say which"}). ${advice}`,
      );
    }
    const isRefused =
      error instanceof UnauthorizedError ||
      Reflect.get(Object(error), "code") === SdkErrorCode.ClientHttpAuthentication;
    return isRefused
      ? new AwfError("tool", `it needs a sign-in, or a key in its headers (HTTP 401). ${advice}`)
      : undefined;
  }

  /** Has a person grant access in a browser. `show` is given the page's address. The old tokens stay unless this succeeds. */
  async signIn(show: (url: string) => Promise<void>, signal: AbortSignal): Promise<void> {
    if (this.#oauth.grant === "client_credentials")
      return this.#change((saved) => this.#grantToClient(saved));
    const { tokens, challenge, discovery } = this.#read();
    const state = randomUUID();
    const redirect = await listenForRedirect(this.#oauth.callbackPort ?? 0, state, signal);
    try {
      const draft: Saved = { challenge };
      let scope: string | undefined;
      const provider: OAuthClientProvider = {
        ...this.#provider(draft, discovery),
        redirectUrl: redirect.url,
        clientMetadata: {
          client_name: "awf",
          redirect_uris: [redirect.url],
          grant_types: ["authorization_code", "refresh_token"],
          response_types: ["code"],
          token_endpoint_auth_method: this.#oauth.clientSecret ? undefined : "none",
        },
        state: () => state,
        async redirectToAuthorization({ protocol, href, searchParams }) {
          if (!/^https?:$/.test(protocol)) throw new Error("its sign-in page is not a web address");
          scope = searchParams.get("scope") ?? undefined;
          await show(href);
        },
      };
      const options = this.#authOptions(draft, tokens?.scope);
      await auth(provider, options);
      const { code, iss } = await redirect.received;
      await auth(provider, { ...options, authorizationCode: code, iss });
      // A server that grants just what was asked for need not say so.
      await this.#change(
        async (saved) => void Object.assign(saved, draft, { tokens: { scope, ...draft.tokens } }),
      );
    } finally {
      redirect.close();
    }
  }

  /** Returns whether there were tokens. */
  signOut(): Promise<boolean> {
    return withSlowLock(this.#file, LOCK_MS, async () => {
      const { tokens } = this.#read();
      rmSync(this.#file, { force: true });
      return tokens !== undefined;
    });
  }

  /** Throws `UnauthorizedError` if only a person can get new tokens. */
  async #renew(saved: Saved, response: Response, refused: string | undefined): Promise<void> {
    const { tokens, client, discovery } = saved;
    // Another process has renewed them meanwhile.
    if (tokens && tokens.access_token !== refused) return;
    addChallenge(saved, extractWWWAuthenticateParams(response));
    try {
      if (this.#oauth.grant === "client_credentials") return await this.#grantToClient(saved);
      if (!tokens?.refresh_token || !client || !discovery) throw new UnauthorizedError();
      const renewed = await refreshAuthorization(discovery.authorizationServerUrl, {
        metadata: discovery.authorizationServerMetadata,
        clientInformation: { ...client, ...this.#configuredClient() },
        refreshToken: tokens.refresh_token,
        resource: discovery.resourceMetadata?.resource,
        fetchFn: fetchBriefly,
      });
      saved.tokens = { ...tokens, ...renewed };
    } catch (error) {
      const hasEnded =
        error instanceof OAuthError && ENDED_GRANT.includes(error.code) && tokens?.refresh_token;
      if (hasEnded || error instanceof UnauthorizedError) throw new UnauthorizedError();
      throw new AwfError(
        "tool",
        `it gave no new token: ${this.variables.redact(oneLine(messageOf(error), 300))}`,
      );
    }
  }

  async #grantToClient(saved: Saved): Promise<void> {
    const draft: Saved = { challenge: saved.challenge };
    const prepareTokenRequest = (scope?: string): URLSearchParams =>
      new URLSearchParams({ grant_type: "client_credentials", ...(scope && { scope }) });
    await auth({ ...this.#provider(draft, saved.discovery), prepareTokenRequest }, this.#authOptions(draft));
    Object.assign(saved, draft);
  }

  #authOptions({ challenge = {} }: Saved, granted?: string): Parameters<typeof auth>[1] {
    const resourceMetadataUrl = URL.parse(challenge.resourceMetadataUrl ?? "") ?? undefined;
    const scope = this.#oauth.scopes?.join(" ") ?? (challenge.scope && union(granted, challenge.scope));
    return { serverUrl: this.#url, resourceMetadataUrl, scope, fetchFn: fetchBriefly };
  }

  /** The SDK reads and writes `draft` through this. `earlier` is where the last tokens came from. */
  #provider(draft: Saved, earlier: OAuthDiscoveryState | undefined): OAuthClientProvider {
    const { clientId, clientSecret, clientMetadataUrl } = this.#oauth;
    let verifier = "";
    return {
      redirectUrl: undefined,
      redirectToAuthorization() {},
      clientMetadataUrl,
      clientMetadata: { client_name: "awf", redirect_uris: [] },
      sdkLogger: {},
      clientInformation: () =>
        clientId
          ? { ...draft.client, ...(this.#configuredClient() as StoredOAuthClientInformation) }
          : draft.client,
      // A configured secret stays where the user keeps it.
      saveClientInformation: (client) =>
        void (draft.client = clientId ? { ...client, client_secret: undefined } : client),
      tokens: () => draft.tokens,
      saveTokens: (tokens) => void (draft.tokens = tokens),
      discoveryState: () => draft.discovery,
      saveDiscoveryState: (discovery) => {
        const issuer = discovery.authorizationServerUrl;
        if (clientSecret && earlier && earlier.authorizationServerUrl !== issuer)
          throw new Error(
            `it now names another authorization server, ${issuer}. To send your client's secret there, first run: awf tools logout ${this.name}`,
          );
        draft.discovery = discovery;
      },
      codeVerifier: () => verifier,
      saveCodeVerifier: (given) => void (verifier = given),
    };
  }

  #configuredClient(): StoredOAuthClientInformation | undefined {
    const { clientId, clientSecret } = this.#oauth;
    if (clientId === undefined) return undefined;
    if (clientSecret !== undefined) this.variables.hide(this.variables.expand(clientSecret));
    return {
      client_id: this.variables.expandNonSecret(clientId),
      client_secret: clientSecret && this.variables.expand(clientSecret),
    };
  }

  #read(): Saved {
    const parsed = statOf(this.#file) && tryParseJson(readText(this.#file, MB));
    const saved: Saved = isRecord(parsed) ? parsed : {};
    this.variables.hide(saved.tokens?.access_token, saved.tokens?.refresh_token, saved.client?.client_secret);
    return saved;
  }

  /** Changes the file under a lock, since a refresh token may be good for one use. What `work` has changed is kept even if it throws. */
  #change(work: (saved: Saved) => Promise<void>): Promise<void> {
    return withSlowLock(this.#file, LOCK_MS, async () => {
      const saved = this.#read();
      try {
        await work(saved);
      } finally {
        mkdirSync(dirname(this.#file), { recursive: true, mode: 0o700 });
        await writeFileAtomic(this.#file, JSON.stringify(saved), { mode: 0o600 });
      }
    });
  }
}

function addChallenge(
  saved: Saved,
  { scope, resourceMetadataUrl }: { scope?: string; resourceMetadataUrl?: URL },
): void {
  saved.challenge = {
    scope: union(saved.challenge?.scope, scope),
    resourceMetadataUrl: resourceMetadataUrl?.href ?? saved.challenge?.resourceMetadataUrl,
  };
}

function fetchBriefly(url: string | URL, init?: RequestInit): Promise<Response> {
  return fetchSameOrigin(url, { ...init, signal: AbortSignal.timeout(REQUEST_MS) });
}

/** Joins lists of scopes, which are separated by spaces. */
function union(...lists: (string | undefined)[]): string | undefined {
  return [...new Set(lists.flatMap((list) => list?.split(" ") ?? []))].join(" ").trim() || undefined;
}
