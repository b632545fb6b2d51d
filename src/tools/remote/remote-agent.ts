import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { missingPackageHandler } from "../../files/optional-packages.js";
import { AwfError, messageOf } from "../../spec/errors.js";
import type { Tool } from "../../spec/tool.js";
import type { RemoteAgentConfig } from "../config.js";
import { type VariableLookup, Variables } from "../variables.js";
import type { A2aClient, RemoteCall } from "./a2a-client.js";

/** How long a run waits, in total, for agent cards that it has not fetched before. */
const DISCOVERY_WAIT_MS = 1000;
const CARD_TTL_MS = 60_000;
const DEFAULT_TIMEOUT = 600;

const input = z
  .strictObject({
    message: z.string().optional().describe("What it is to do, or your answer to its question"),
    data: z
      .record(z.string(), z.json())
      .optional()
      .describe("Arguments by name, for a skill that needs them"),
    skill: z.string().optional().describe("The id of one of its skills"),
    task: z.string().optional().describe("The task whose question this answers"),
  })
  .refine(({ message, data }) => message || data, "give a message or data");

/** An A2A agent as a tool. The tool exists even if the agent is down, so only calls to it fail. */
export class RemoteAgent {
  readonly #variables: Variables;
  readonly #stop = new AbortController();
  #discovery: { at: number; done: Promise<unknown> } | undefined;
  #summary: string | undefined;

  constructor(
    readonly name: string,
    private readonly config: RemoteAgentConfig,
    lookUp: VariableLookup,
  ) {
    this.#variables = new Variables(lookUp, "it");
  }

  /** Only the first use waits for the card. Later uses take a cached one, refreshed in the background. */
  async tool(): Promise<Tool> {
    const { description, effect = "once", approval, timeout = DEFAULT_TIMEOUT } = this.config;
    if (description === undefined) await this.#discover();
    return {
      name: this.name,
      description:
        description ?? this.#summary ?? "A remote agent. It did not answer when it was asked what it does.",
      input,
      effect,
      approval,
      timeout,
      run: (args, context) =>
        this.#withClient((client) => client.ask(args as RemoteCall, context), context.signal),
    };
  }

  /** Tries to connect, and returns the error message if that fails. */
  connectionError(): Promise<string | undefined> {
    return this.#withClient(async () => undefined, this.#stop.signal).catch(messageOf);
  }

  close(): void {
    this.#stop.abort();
  }

  async #discover(): Promise<void> {
    await loadClient();
    const isFirst = this.#discovery === undefined;
    if (!this.#discovery || performance.now() - this.#discovery.at > CARD_TTL_MS) {
      const asked = this.connectionError();
      const done = isFirst
        ? Promise.race([asked, sleep(DISCOVERY_WAIT_MS, undefined, { ref: false })])
        : Promise.resolve();
      this.#discovery = { at: performance.now(), done };
    }
    await this.#discovery.done;
  }

  async #withClient<T>(work: (client: A2aClient) => Promise<T>, signal: AbortSignal): Promise<T> {
    const variables = this.#variables;
    let isConnected = false;
    try {
      const { A2aClient } = await loadClient();
      const { url, headers } = this.config;
      const client = await A2aClient.connect(variables.expand(url), variables.expandAll(headers), signal);
      isConnected = true;
      this.#summary = variables.redact(client.summary);
      return variables.redact(await work(client));
    } catch (error) {
      const code =
        isConnected && error instanceof AwfError && error.code === "unknown_outcome" ? error.code : "tool";
      throw new AwfError(code, `The remote agent ${this.name} failed: ${variables.redact(messageOf(error))}`);
    }
  }
}

function loadClient(): Promise<typeof import("./a2a-client.js")> {
  return import("./a2a-client.js").catch(missingPackageHandler("A2A"));
}
