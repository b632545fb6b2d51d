/** The OAuth tokens of one remote server: where they are kept, how they are renewed, and how a person gets them. */
import { randomUUID } from "node:crypto";
import { mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import {
  type AuthProvider,
  auth,
  ClientCredentialsProvider,
  extractWWWAuthenticateParams,
  InsufficientScopeError,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  SdkErrorCode,
  type StoredOAuthClientInformation,
  type StoredOAuthTokens,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import { hashOf } from "../../files/hash.js";
import { writeFileAtomic } from "../../files/out.js";
import { MB, readText, statOf } from "../../files/text.js";
import { AwfError } from "../../spec/errors.js";
import { isRecord, tryParseJson } from "../../spec/values.js";
import type { ServerConfig } from "../config.js";
import { fetchSameOrigin } from "../remote/fetch.js";
import type { Variables } from "../variables.js";
import { serverUrlOf } from "./links.js";
import { listenForRedirect } from "./redirect.js";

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
      onUnauthorized: ({ response }) =>
        (this.#renewal ??= this.#renew(response, sent).finally(() => (this.#renewal = undefined))),
    };
  }

  /** Returns the error to show if this one means that a person must sign in. */
  async refusalIn(error: unknown): Promise<AwfError | undefined> {
    const advice = `Sign in with: awf tools login ${this.name}`;
    if (error instanceof InsufficientScopeError) {
      const saved = this.#read();
      const scope = union(saved.challenge?.scope, error.requiredScope);
      const resourceMetadataUrl = error.resourceMetadataUrl?.href ?? saved.challenge?.resourceMetadataUrl;
      await this.#write({ ...saved, challenge: { scope, resourceMetadataUrl } });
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
    const { tokens, challenge } = this.#read();
    if (this.#oauth.grant === "client_credentials") return this.#grantToClient({ challenge });
    const state = randomUUID();
    const redirect = await listenForRedirect(this.#oauth.callbackPort ?? 0, state, signal);
    try {
      const draft: Saved = { challenge };
      const provider = this.#provider(draft, { redirectUrl: redirect.url, state, show });
      const options = this.#authOptions(draft, tokens?.scope);
      await auth(provider, options);
      const { code, iss } = await redirect.received;
      await auth(provider, { ...options, authorizationCode: code, iss });
      await this.#write(draft);
    } finally {
      redirect.close();
    }
  }

  /** Returns whether there were tokens. */
  signOut(): boolean {
    const { tokens } = this.#read();
    rmSync(this.#file, { force: true });
    return tokens !== undefined;
  }

  async #renew(response: Response, sent: string | undefined): Promise<void> {
    const hasNewToken = (): boolean => ![undefined, sent].includes(this.#read().tokens?.access_token);
    // Another process may have renewed the tokens, before this one tries or at the same moment.
    if (hasNewToken()) return;
    const { scope, resourceMetadataUrl } = extractWWWAuthenticateParams(response);
    const saved = this.#read();
    const challenge = {
      scope: union(saved.challenge?.scope, scope),
      resourceMetadataUrl: resourceMetadataUrl?.href,
    };
    const draft = { ...saved, challenge };
    if (this.#oauth.grant === "client_credentials") return this.#grantToClient(draft);
    if (saved.tokens?.refresh_token && saved.client) {
      const outcome = await auth(this.#provider(draft), this.#authOptions(draft)).catch(() => undefined);
      if (outcome === "AUTHORIZED") return this.#write(draft);
    }
    if (hasNewToken()) return;
    await this.#write({ ...this.#read(), challenge });
    throw new UnauthorizedError();
  }

  async #grantToClient(draft: Saved): Promise<void> {
    const { client_id: clientId = "", client_secret: clientSecret = "" } = this.#configuredClient() ?? {};
    const provider = new ClientCredentialsProvider({ clientId, clientSecret });
    await auth(Object.assign(provider, { sdkLogger: {} }), this.#authOptions(draft));
    await this.#write({ ...draft, tokens: provider.tokens() });
  }

  #authOptions({ challenge = {} }: Saved, granted?: string): Parameters<typeof auth>[1] {
    const resourceMetadataUrl = URL.parse(challenge.resourceMetadataUrl ?? "") ?? undefined;
    const scope = this.#oauth.scopes?.join(" ") ?? (challenge.scope && union(granted, challenge.scope));
    return { serverUrl: this.#url, resourceMetadataUrl, scope, fetchFn: fetchSameOrigin };
  }

  /** The SDK reads and writes `draft` through this. Without a `person`, it can only use a refresh token. */
  #provider(
    draft: Saved,
    person?: { redirectUrl: string; state: string; show: (url: string) => Promise<void> },
  ): OAuthClientProvider {
    const { redirectUrl = "http://localhost/callback", state = "", show } = person ?? {};
    let verifier = "";
    return {
      redirectUrl,
      clientMetadataUrl: this.#oauth.clientMetadataUrl,
      clientMetadata: {
        client_name: "awf",
        redirect_uris: [redirectUrl],
        grant_types: ["authorization_code", "refresh_token"],
        response_types: ["code"],
        token_endpoint_auth_method: this.#oauth.clientSecret ? undefined : "none",
      },
      sdkLogger: {},
      state: () => state,
      clientInformation: () => {
        const configured = this.#configuredClient();
        return configured ? { ...draft.client, ...configured } : draft.client;
      },
      // A configured secret stays where the user keeps it.
      saveClientInformation: (client) =>
        void (draft.client = this.#oauth.clientId ? { ...client, client_secret: undefined } : client),
      tokens: () => draft.tokens,
      saveTokens: (tokens) => void (draft.tokens = tokens),
      discoveryState: () => draft.discovery,
      saveDiscoveryState: (discovery) => void (draft.discovery = discovery),
      codeVerifier: () => verifier,
      saveCodeVerifier: (given) => void (verifier = given),
      async redirectToAuthorization({ protocol, href }) {
        if (!/^https?:$/.test(protocol)) throw new Error("its sign-in page is not a web address");
        await show?.(href);
      },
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

  async #write(saved: Saved): Promise<void> {
    mkdirSync(dirname(this.#file), { recursive: true, mode: 0o700 });
    await writeFileAtomic(this.#file, JSON.stringify(saved), { mode: 0o600 });
  }
}

/** Joins lists of scopes, which are separated by spaces. */
function union(...lists: (string | undefined)[]): string | undefined {
  return [...new Set(lists.flatMap((list) => list?.split(" ") ?? []))].join(" ").trim() || undefined;
}
