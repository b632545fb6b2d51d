import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type {
  AgentCard,
  ListTasksRequest,
  ListTasksResponse,
  Message,
  SendMessageRequest,
  StreamResponse,
  Task,
} from "@a2a-js/sdk";
import {
  ContentTypeNotSupportedError,
  ExtendedAgentCardNotConfiguredError,
  PushNotificationNotSupportedError,
  RequestMalformedError,
  TaskNotCancelableError,
  TaskNotFoundError,
  UnsupportedOperationError,
} from "@a2a-js/sdk/errors";
import type { A2ARequestHandler } from "@a2a-js/sdk/server";
import { perform } from "../../api/api.js";
import type { Engine } from "../../api/open.js";
import { begin } from "../../runs/active-run.js";
import { answering, respond } from "../../runs/answer.js";
import { resultOf } from "../../runs/result.js";
import type { Start } from "../../runs/start.js";
import { start } from "../../runs/start.js";
import { threadSchema } from "../../settings/run-context.js";
import { AwfError, choices, parse, reachOf } from "../../spec/errors.js";
import type { Result } from "../../spec/run/result.js";
import { isUnsettled } from "../../spec/run/result.js";
import { asText, isRecord } from "../../spec/values.js";
import { pollMs } from "../../store/database.js";
import { hashOf } from "../../store/hash.js";
import type { Run } from "../../store/runs/run.js";
import { readParts } from "../../tools/remote/a2a-parts.js";
import { isStalled, questionOf, startFrom } from "../message.js";
import { cardOf, isAtWork, stateOf, taskOf } from "./formats.js";

const MAX_LISTED = 1000;

/** A2A's methods for one request. A task is a run and a context is a thread, so any server of the store can answer for them. */
export class A2aTasks implements A2ARequestHandler {
  constructor(
    private readonly engine: Engine,
    private readonly published: readonly string[],
    private readonly request: { url: string; left: AbortSignal },
  ) {}

  getAgentCard(): Promise<AgentCard> {
    return cardOf(this.engine, this.published, this.request.url);
  }

  async sendMessage(request: SendMessageRequest): Promise<Task> {
    const id = await this.#receive(request).catch(asRefusal);
    let last: Task | undefined;
    for await (last of this.#follow(id)) if (request.configuration?.returnImmediately) break;
    return last as Task;
  }

  async *sendMessageStream(request: SendMessageRequest): AsyncGenerator<StreamResponse, void, undefined> {
    yield* this.#stream(await this.#receive(request).catch(asRefusal));
  }

  async *resubscribe({ id }: { id: string }): AsyncGenerator<StreamResponse, void, undefined> {
    const run = await this.#run(id);
    if (!isUnsettled(run)) throw new UnsupportedOperationError(`The task ${id} has ended. GetTask gives it.`);
    yield* this.#stream(id);
  }

  async getTask({ id }: { id: string }): Promise<Task> {
    return (await this.#look(id)).task;
  }

  async cancelTask({ id }: { id: string }): Promise<Task> {
    await this.#run(id);
    const result = await perform(this.engine, "cancel", { run: id });
    if (result.status !== "cancelled")
      throw new TaskNotCancelableError(`The task ${id} has ended as ${result.status}.`);
    return taskOf(result, await this.#run(id));
  }

  async listTasks({
    contextId,
    status,
    pageSize = 50,
    pageToken,
    statusTimestampAfter,
    includeArtifacts,
  }: ListTasksRequest): Promise<ListTasksResponse> {
    const [from, since] = [Number(pageToken), statusTimestampAfter ? Date.parse(statusTimestampAfter) : 0];
    if (!(from >= 0 && since >= 0 && pageSize >= 1 && pageSize <= 100))
      throw new RequestMalformedError(
        "Give a pageSize from 1 to 100, a pageToken of an earlier page, and an ISO time.",
      );
    const { store } = this.engine;
    const names = await this.#names();
    const all = (await store.runs.list({ thread: contextId || undefined, limit: MAX_LISTED }))
      .filter(
        (run) =>
          names.includes(run.workflow) && run.updatedAt >= since && (!status || stateOf(run) === status),
      )
      .sort((a, b) => b.updatedAt - a.updatedAt);
    const tasks = await Promise.all(
      all.slice(from, from + pageSize).map(async (run) => taskOf(await resultOf(store, run), run)),
    );
    return {
      tasks: includeArtifacts ? tasks : tasks.map((task) => ({ ...task, artifacts: [] })),
      nextPageToken: from + pageSize < all.length ? String(from + pageSize) : "",
      pageSize,
      totalSize: all.length,
    };
  }

  getAuthenticatedExtendedAgentCard = (): Promise<never> =>
    Promise.reject(new ExtendedAgentCardNotConfiguredError());
  createTaskPushNotificationConfig = noPush;
  getTaskPushNotificationConfig = noPush;
  listTaskPushNotificationConfigs = noPush;
  deleteTaskPushNotificationConfig = noPush;

  /** Starts or answers a run, and gives its id once the store shows that. The run goes on if the caller leaves. */
  async #receive({ message, metadata, configuration }: SendMessageRequest): Promise<string> {
    if (!message?.messageId) throw new RequestMalformedError("Send a message with a messageId.");
    if (configuration?.taskPushNotificationConfig) await noPush();
    const { text, data, files } = readParts(message.parts);
    if (files > 0) throw new ContentTypeNotSupportedError("A message can have text and data, and no files.");
    if (message.taskId) return this.#answer(message, data[0] ?? text);

    const skill = message.metadata?.skill ?? metadata?.skill ?? this.published[0];
    if (!this.published.includes(skill))
      throw new RequestMalformedError(
        `There is no skill "${asText(skill)}". ${choices(this.published, asText(skill))}`,
      );
    if (!data.every(isRecord))
      throw new RequestMalformedError("A data part holds the workflow's arguments, as an object.");
    const request = startFrom(
      this.engine,
      await this.engine.catalog.get(skill),
      text,
      Object.assign({}, ...data),
    );
    if (message.contextId)
      return this.#start({
        ...request,
        thread: parse(threadSchema, message.contextId, "bad_input", "Bad contextId"),
      });
    // A message that is sent again finds the run that it began.
    const thread = `t-${hash("sha256", JSON.stringify([message.messageId, skill, text, data])).slice(0, 12)}`;
    return (await this.engine.store.runs.list({ thread })).at(-1)?.id ?? this.#start({ ...request, thread });
  }

  async #start(request: Start): Promise<string> {
    return (await begin((caller) => this.engine.track(() => start(this.engine, request, caller)))).run;
  }

  async #answer({ taskId: id, contextId, messageId }: Message, given: unknown): Promise<string> {
    const { result } = await this.#look(id);
    if (contextId && contextId !== result.thread)
      throw new RequestMalformedError(`The task ${id} is of another context.`);
    // A message that is sent again must not answer the next question.
    const by = `the A2A message ${hashOf(messageId)}`;
    if (await this.engine.store.inbox.hasAnswerBy(id, by)) return id;
    if (!isUnsettled(result))
      throw new UnsupportedOperationError(
        `The task ${id} has ended. For a new one in its context, leave the taskId out.`,
      );
    const question = questionOf(result);
    if (question)
      await begin((caller) =>
        this.engine.track(() => respond(this.engine, [{ ...answering(question.id, given), by }], caller)),
      );
    return id;
  }

  async *#stream(id: string): AsyncGenerator<StreamResponse, void, undefined> {
    let isFirst = true;
    for await (const task of this.#follow(id)) {
      const about = { taskId: id, contextId: task.contextId, metadata: task.metadata };
      if (isFirst) yield { payload: { $case: "task", value: task } };
      else {
        for (const artifact of task.artifacts)
          yield {
            payload: {
              $case: "artifactUpdate",
              value: { ...about, artifact, append: false, lastChunk: true },
            },
          };
        yield { payload: { $case: "statusUpdate", value: { ...about, status: task.status } } };
      }
      isFirst = false;
    }
  }

  /** The task now, and again whenever it has moved, until it needs its caller or has ended. */
  async *#follow(id: string): AsyncGenerator<Task> {
    const { runs, db } = this.engine.store;
    const placeOf = ({ status, code, fence, activity }: Run): string =>
      `${status} ${code} ${fence} ${activity?.node}`;
    for (;;) {
      const { run, result, task } = await this.#look(id);
      yield task;
      if (!isAtWork(result)) return;
      do await sleep(pollMs(db), undefined, { signal: this.request.left });
      while (placeOf(await runs.get(id)) === placeOf(run));
    }
  }

  /** Whoever asks after a run that has stalled sets it going again. */
  async #look(id: string): Promise<{ run: Run; result: Result; task: Task }> {
    const run = await this.#run(id);
    const result = await resultOf(this.engine.store, run);
    const resumed = isStalled(result)
      ? await begin((caller) => perform(this.engine, "resume", { run: id }, caller))
      : undefined;
    const now = resumed?.result ?? result;
    return { run, result: now, task: taskOf(now, run) };
  }

  async #run(id: string): Promise<Run> {
    const run = await this.engine.store.runs.find(id);
    if (run && (await this.#names()).includes(run.workflow)) return run;
    throw new TaskNotFoundError(`There is no task "${id}".`);
  }

  /** A workflow's own name can differ from that of its file. */
  #names(): Promise<string[]> {
    return Promise.all(
      this.published.map(async (name) => (await this.engine.catalog.get(name)).build({}).spec.name),
    );
  }
}

function noPush(): Promise<never> {
  return Promise.reject(new PushNotificationNotSupportedError());
}

function asRefusal(error: unknown): never {
  throw error instanceof AwfError && reachOf(error) === "request"
    ? new RequestMalformedError(error.message)
    : error;
}
