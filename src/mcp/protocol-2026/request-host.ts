import {
  CLIENT_CAPABILITIES_META_KEY,
  CLIENT_INFO_META_KEY,
  type ClientCapabilities,
  type Implementation,
  type ServerContext,
} from "@modelcontextprotocol/server";
import type { Api } from "../../api/api.js";
import type { RequestContext } from "../handlers.js";
import type { Host } from "../host.js";
import type { Form, FormResponse } from "../protocol.js";
import type { Sample } from "../sampling.js";
import type { McpService } from "../service.js";
import type { Samples } from "./samples.js";
import type { CallStates } from "./states.js";

/** What all the requests of one transport share. */
export interface Endpoint {
  service: McpService;
  /** Whether its clients are on this machine. Only then does awf accept the roots that they name. */
  isLocal: boolean;
  states: CallStates;
  samples: Samples;
  /** For each run that is a task, the requests whose forms the user has dismissed. */
  dismissed: Map<string, string[]>;
  notifyListChanged: Host["notifyListChanged"];
}

/**
 * The client of one request, which cannot be asked anything while that is open. Where a tool wants its roots or
 * a form, this notes the wish. The call is then answered as input-required, and done again with the response.
 */
export class RequestHost implements Host {
  readonly id: string;
  readonly name: string | undefined;
  readonly asksDuringRuns = false;
  readonly hasForms: boolean;
  readonly hasSampling: boolean;
  readonly #hasRoots: boolean;
  /** What the client has sent in response to earlier rounds of the call. */
  given: { roots?: string[]; form?: FormResponse } = {};
  readonly wanted: { roots?: boolean; form?: Form } = {};
  #run: string | undefined;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly context: ServerContext,
  ) {
    const envelope: Record<string, unknown> = context.mcpReq.envelope ?? {};
    const { elicitation, sampling, roots } = (envelope[CLIENT_CAPABILITIES_META_KEY] ??
      {}) as ClientCapabilities;
    this.name = (envelope[CLIENT_INFO_META_KEY] as Implementation | undefined)?.name;
    // With no session, a client is known by its program and its address.
    this.id = JSON.stringify([this.name, context.http?.authInfo?.clientId]);
    this.hasForms =
      elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined);
    this.hasSampling = sampling !== undefined;
    this.#hasRoots = roots !== undefined && endpoint.isLocal;
  }

  get request(): RequestContext {
    const { signal, _meta, notify } = this.context.mcpReq;
    return { host: this, signal, progressToken: _meta?.progressToken, notify };
  }

  api({ readsPaths = false } = {}): Promise<Api> {
    const { service, samples } = this.endpoint;
    this.wanted.roots ||= readsPaths && this.#hasRoots && !this.given.roots;
    const sample: Sample = (params, signal) => samples.request(this.#run, params, signal);
    return service.guestApi((readsPaths && this.given.roots) || [], this.hasSampling ? sample : undefined);
  }

  async showForm(form: Form): Promise<FormResponse | undefined> {
    if (this.hasForms && !this.given.form) this.wanted.form = form;
    return this.given.form;
  }

  onRun(run: string): void {
    this.#run = run;
  }

  isNeededBy(run: string | undefined): boolean {
    return this.hasSampling && this.endpoint.samples.hasUnsent(run);
  }

  log(text: string): void {
    // oxlint-disable-next-line typescript/no-deprecated -- it is sent only to a client that has asked for it
    this.context.mcpReq.log("info", text, "awf").catch(() => {});
  }

  notifyListChanged(list: "tools" | "resources"): void {
    this.endpoint.notifyListChanged(list);
  }
}
