import { setTimeout as sleep } from "node:timers/promises";
import {
  type AgentCard,
  CancelTaskRequest,
  GetTaskRequest,
  SendMessageRequest,
  type Task,
  TaskState,
  taskStateToJSON,
} from "@a2a-js/sdk";
import {
  type Client,
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from "@a2a-js/sdk/client";
import { hashOf } from "../../files/hash.js";
import { MB } from "../../files/text.js";
import { readBodyUpTo } from "../../net/body.js";
import { withTimeout } from "../../spec/async.js";
import { AwfError, choices, messageOf } from "../../spec/errors.js";
import type { ToolContext } from "../../spec/tool.js";
import { asText, clip, oneLine, plural, tryParseJson } from "../../spec/values.js";
import { partOf, readParts } from "./a2a-parts.js";
import { sendToolRequest } from "./fetch.js";

const REQUEST_TIMEOUT_MS = 5000;
const POLL_MS = { first: 100, max: 2000 };
/** How long polling a task may keep failing, for example while its server restarts. */
const MAX_POLL_FAILURE_MS = 30_000;
const MAX_BYTES = 4 * MB;

const ACTIVE_STATES = [TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING];
const isActive = ({ status }: Task): boolean => ACTIVE_STATES.some((state) => state === status?.state);
const legacyCompat = { enabled: true };

export class A2aClient {
  private constructor(
    private readonly client: Client,
    private readonly card: AgentCard,
  ) {}

  /** `url` points to the agent or its card. No request goes to another host, whatever the card says. */
  static async connect(
    url: string,
    headers: Record<string, string>,
    signal: AbortSignal,
  ): Promise<A2aClient> {
    const agentUrl = new URL(url);
    const fetchImpl = sameOriginFetch(agentUrl, headers);
    const resolver = new DefaultAgentCardResolver({
      legacyCompat,
      fetchImpl: (to, init) =>
        withTimeout(REQUEST_TIMEOUT_MS, signal, (own) => fetchImpl(to, { ...init, signal: own })),
    });
    const card = await (agentUrl.pathname.endsWith(".json")
      ? resolver.resolve(url, "")
      : resolver.resolve(url.replace(/\/?$/, "/")));
    const transports = [JsonRpcTransportFactory, RestTransportFactory].map(
      (Factory) => new Factory({ fetchImpl, legacyCompat }),
    );
    const client = await new ClientFactory({ transports, cardResolver: resolver }).createFromAgentCard(card);
    return new A2aClient(client, card);
  }

  /** A summary of the agent's card, used as the tool's description. */
  get summary(): string {
    const { description, skills } = this.card;
    const lines = skills.map(({ id, description }) => `- ${oneLine(id, 100)}: ${oneLine(description, 300)}`);
    return clip([`A remote agent. ${oneLine(description, 500)} Its skills:`, ...lines].join("\n"), 4000);
  }

  /** Sends a message, and waits until its task ends or needs input. Aborting the call cancels the task. */
  async ask(call: RemoteCall, { signal, idempotencyKey }: ToolContext): Promise<unknown> {
    const { message: text, data, skill, task: taskId } = call;
    const skills = this.card.skills.map(({ id }) => id);
    if (skill && !skills.includes(skill))
      throw new Error(`It has no skill "${skill}". ${choices(skills, skill)}`);
    const parts = [text, data].filter(Boolean).map(partOf);
    const metadata = skill ? { skill } : undefined;
    const message = { messageId: hashOf(idempotencyKey), role: "ROLE_USER", taskId, parts, metadata };
    const request = SendMessageRequest.fromJSON({ message, configuration: { returnImmediately: true } });
    const reply = await this.client.sendMessage(request, { signal });
    if ("messageId" in reply) return valueOf(reply.parts);
    try {
      return outcomeOf(await this.#pollTask(reply, signal));
    } finally {
      if (signal.aborted)
        await this.client
          .cancelTask(CancelTaskRequest.fromJSON(reply), { signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) })
          .catch(() => {});
    }
  }

  async #pollTask(first: Task, signal: AbortSignal): Promise<Task> {
    let [task, lastSuccessAt] = [first, performance.now()];
    for (let ms = POLL_MS.first; isActive(task); ms = Math.min(POLL_MS.max, ms * 1.5)) {
      await sleep(ms, undefined, { signal });
      try {
        task = await this.client.getTask(GetTaskRequest.fromJSON({ id: task.id }), { signal });
        lastSuccessAt = performance.now();
      } catch (error) {
        if (performance.now() - lastSuccessAt <= MAX_POLL_FAILURE_MS) continue;
        throw new AwfError("unknown_outcome", `Its task ${task.id} was begun, and then: ${messageOf(error)}`);
      }
    }
    return task;
  }
}

function sameOriginFetch(agentUrl: URL, extraHeaders: Record<string, string>): typeof fetch {
  return async (to, init = {}) => {
    const url = new URL(to instanceof Request ? to.url : to);
    if (url.origin !== agentUrl.origin)
      throw new Error(`Its card leads to ${url.origin}, which is not the host in its url.`);
    const headers = new Headers(init.headers);
    for (const [name, value] of Object.entries(extraHeaders)) headers.set(name, value);
    return sendToolRequest(url, { ...init, headers }, bufferJson);
  };
}

async function bufferJson(response: Response): Promise<Response> {
  const bytes = await readBodyUpTo(response, MAX_BYTES);
  if (bytes.length > MAX_BYTES) throw new Error(`it is larger than ${MAX_BYTES / MB} MB`);
  if (response.ok && tryParseJson(bytes.toString()) === undefined) throw new Error("it is not JSON");
  return new Response(bytes, response);
}

function outcomeOf({ id, status, artifacts }: Task): unknown {
  const messageParts = status?.message?.parts ?? [];
  const artifactParts = artifacts.flatMap(({ parts }) => parts);
  if (status?.state === TaskState.TASK_STATE_COMPLETED)
    return valueOf(artifactParts.length > 0 ? artifactParts : messageParts);
  if (status?.state === TaskState.TASK_STATE_INPUT_REQUIRED)
    return { status: "input-required", task: id, question: valueOf(messageParts) };
  const state = taskStateToJSON(status?.state ?? 0)
    .replace("TASK_STATE_", "")
    .toLowerCase();
  throw new Error(`Its task ${id} ended as ${state}. ${clip(asText(valueOf(messageParts)), 2000)}`.trim());
}

/** Returns a single data part as it is, and anything else as text. */
function valueOf(parts: Task["artifacts"][number]["parts"]): unknown {
  const { text, data, files } = readParts(parts);
  if (data.length === 1 && !text && files === 0) return data[0];
  return [text, ...data.map(asText), files > 0 && `[Left out: ${plural(files, "file")}.]`]
    .filter(Boolean)
    .join("\n\n");
}

/** What an agent sends to a remote agent. `task` continues one that has asked a question. */
export interface RemoteCall {
  message?: string;
  data?: Record<string, unknown>;
  skill?: string;
  task?: string;
}
