/** Runs as MCP tasks. A task's id is its run's, and its state is read from the store, so it outlives the server. */
import { setTimeout as sleep } from "node:timers/promises";
import type { InputRequest, ServerContext } from "@modelcontextprotocol/server";
import {
  type DetailedTask,
  type Task,
  type TaskStore,
  TasksExtension,
} from "@modelcontextprotocol/server/ext/tasks";
import { isStalled } from "../../runs/verdict.js";
import { AwfError } from "../../spec/errors.js";
import { isUnfinished, type Result } from "../../spec/run/result.js";
import { answerCall } from "../handlers.js";
import { RPC_CODES, RpcError } from "../protocol.js";
import { askable, readForms, requestFor, samplingRequest } from "./inputs.js";
import { type Endpoint, RequestHost } from "./request-host.js";

const POLL_MS = 2000;
const SETTLE_MS = 1000;

export function tasksExtension(endpoint: Endpoint): TasksExtension {
  // The SDK tells a store nothing of a request but its principal, so that is made the key to the request's client.
  const hosts = new Map<string, RequestHost>();
  const principal = (context: ServerContext): string => {
    const key = String(context.mcpReq.id);
    hosts.set(key, new RequestHost(endpoint, context));
    return key;
  };
  const tasksFor = (key = ""): RunTasks => {
    const host = hosts.get(key) as RequestHost;
    hosts.delete(key);
    return new RunTasks(endpoint, host);
  };
  const { service } = endpoint;
  const store: TaskStore = {
    create: ({ principal, context }) => tasksFor(principal).create(context?.run as string),
    get: (run, access) => service.track(() => tasksFor(access?.principal).get(run)),
    update: (run, responses, access) =>
      service.track(() => tasksFor(access?.principal).update(run, responses)),
    cancel: (run, access) => service.track(() => tasksFor(access?.principal).cancel(run)),
  };
  return new TasksExtension(store, { principal });
}

/** The tasks as the client of one request sees them. */
class RunTasks {
  constructor(
    private readonly endpoint: Endpoint,
    private readonly host: RequestHost,
  ) {}

  async create(run: string): Promise<Task> {
    this.endpoint.dismissed.delete(run);
    return (await this.#basicsOf(run)) as Task;
  }

  async get(run: string): Promise<DetailedTask | undefined> {
    const task = await this.#basicsOf(run);
    if (!task) return undefined;
    const { replyToWait } = await import("../follow-run.js");
    let result: Result | undefined;
    const request = { ...this.host.request, onReply: (shown: Result) => void (result = shown) };
    const reply = await answerCall(this.endpoint.service, request, (call) => replyToWait(call, run, 0));

    // An error in looking at a run, such as a busy store, must not end its task.
    if (!result && reply.isError) throw new Error(reply.content[0]?.text);
    if (result && !isUnfinished(result)) this.endpoint.dismissed.delete(run);
    const inputRequests = result ? this.#inputRequests(result) : {};
    if (Object.keys(inputRequests).length > 0)
      return { ...task, status: "input_required", inputRequests } as DetailedTask;
    if (result?.status === "cancelled") return { ...task, status: "cancelled" };
    // A run that this server has stopped is picked up by the next server's first poll.
    const goesOn = !result || result.status === "running" || isStalled(result);
    if (goesOn)
      return {
        ...task,
        status: "working",
        statusMessage: (reply.structuredContent?.progress as string | null) ?? undefined,
      };
    return { ...task, status: "completed", result: reply };
  }

  async update(run: string, responses: Record<string, unknown>): Promise<boolean> {
    const { host, endpoint } = this;
    const { runs } = await host.api();
    const stored = await runs.find(run);
    if (!stored) return false;
    endpoint.samples.settle(
      endpoint.samples.of(run).map(([key]) => key),
      responses,
    );
    const forms = Object.fromEntries(
      askable(await runs.resultOf(stored), host, this.endpoint.dismissed.get(run)).map((one) => [
        one.id,
        one,
      ]),
    );
    const { answers, dismissed } = readForms(forms, responses, host);
    if (dismissed.length > 0)
      this.endpoint.dismissed.set(run, [...(this.endpoint.dismissed.get(run) ?? []), ...dismissed]);
    if (answers.length === 0) return true;

    const active = runs.answer(
      answers,
      {},
      { onRun: (id) => host.onRun(id), onResult: endpoint.service.onRunStopped },
    );
    // A run that only needs its other answers stops again at once, and the next poll then shows those.
    await Promise.race([active.result, active.stored.then(() => sleep(SETTLE_MS))]).catch(
      (error: unknown) => {
        throw error instanceof AwfError ? new RpcError(RPC_CODES.invalidParams, error.message) : error;
      },
    );
    return true;
  }

  async cancel(run: string): Promise<boolean> {
    if (!(await this.#basicsOf(run))) return false;
    const { replyToCancel } = await import("../follow-run.js");
    await answerCall(this.endpoint.service, { ...this.host.request, waitSeconds: 0 }, (call) =>
      replyToCancel(call, run),
    );
    return true;
  }

  #inputRequests(result: Result): Record<string, InputRequest> {
    const { host, endpoint } = this;
    const samples = host.hasSampling ? endpoint.samples.of(result.run) : [];
    return Object.fromEntries([
      ...askable(result, host, this.endpoint.dismissed.get(result.run)).map((waiting) => [
        waiting.id,
        requestFor(waiting),
      ]),
      ...samples.map(([key, { params }]) => [key, samplingRequest(params)]),
    ]);
  }

  async #basicsOf(run: string): Promise<Task | undefined> {
    const stored = await (await this.host.api()).runs.find(run);
    if (!stored) return undefined;
    const createdAt = new Date(stored.createdAt).toISOString();
    const lastUpdatedAt = new Date(stored.updatedAt).toISOString();
    return { taskId: run, status: "working", createdAt, lastUpdatedAt, ttlMs: null, pollIntervalMs: POLL_MS };
  }
}
