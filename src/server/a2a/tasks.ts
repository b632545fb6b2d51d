import { hash } from "node:crypto";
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
import type { Api } from "../../api/api.js";
import { hashOf } from "../../files/hash.js";
import { threadSchema } from "../../settings/run-context.js";
import { AwfError, choices, errorScopeOf, parse } from "../../spec/errors.js";
import { pick } from "../../spec/objects.js";
import { isUnfinished, type Result } from "../../spec/run/result.js";
import { asText, isRecord } from "../../spec/values.js";
import type { Run } from "../../store/runs/run.js";
import { readParts } from "../../tools/remote/a2a-parts.js";
import { questionOf, startFromMessage } from "../message.js";
import { cardOf, isWorking, stateOf, taskOf } from "./formats.js";

/** Handles one A2A request. A task is a run and a context is a thread, so any server on the same store can answer. */
export class A2aTasks implements A2ARequestHandler {
  constructor(
    private readonly api: Api,
    private readonly published: readonly string[],
    private readonly request: { url: string; signal: AbortSignal },
  ) {}

  getAgentCard(): Promise<AgentCard> {
    return cardOf(this.api, this.published, this.request.url);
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
    if (!isUnfinished(run))
      throw new UnsupportedOperationError(`The task ${id} has ended. GetTask gives it.`);
    yield* this.#stream(id);
  }

  async getTask({ id }: { id: string }): Promise<Task> {
    return (await this.#refresh(id)).task;
  }

  async cancelTask({ id }: { id: string }): Promise<Task> {
    await this.#run(id);
    const result = await this.api.runs.cancel(id).result;
    if (result.status !== "cancelled")
      throw new TaskNotCancelableError(`The task ${id} has ended as ${result.status}.`);
    return taskOf(result, await this.#run(id));
  }

  async listTasks(request: ListTasksRequest): Promise<ListTasksResponse> {
    const { contextId, status, pageSize = 50, pageToken, statusTimestampAfter, includeArtifacts } = request;
    const [from, since] = [Number(pageToken), statusTimestampAfter ? Date.parse(statusTimestampAfter) : 0];
    if (!(from >= 0 && since >= 0 && pageSize >= 1 && pageSize <= 100))
      throw new RequestMalformedError(
        "Give a pageSize from 1 to 100, a pageToken of an earlier page, and an ISO time.",
      );
    const { runs } = this.api;
    const all = (await runs.list({ thread: contextId || undefined, workflow: await this.#names() }))
      .filter((run) => run.updatedAt >= since && (!status || stateOf(run) === status))
      .sort((a, b) => b.updatedAt - a.updatedAt);
    const tasks = await Promise.all(
      all.slice(from, from + pageSize).map(async (run) => taskOf(await runs.resultOf(run), run)),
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

  /** Starts or answers a run, and returns its id once that is stored. The run continues if the caller disconnects. */
  async #receive({ message, metadata, configuration }: SendMessageRequest): Promise<string> {
    if (!message?.messageId) throw new RequestMalformedError("Send a message with a messageId.");
    if (configuration?.taskPushNotificationConfig) await noPush();
    const { text, data, files } = readParts(message.parts);
    if (files > 0) throw new ContentTypeNotSupportedError("A message can have text and data, and no files.");
    if (message.taskId) return this.#answer(message, data[0] ?? text);

    const envelope = pick({ ...metadata, ...message.metadata }, ["maxCalls", "maxTokens", "maxUsd"]);
    const skill = message.metadata?.skill ?? metadata?.skill ?? this.published[0];
    if (!this.published.includes(skill))
      throw new RequestMalformedError(
        `There is no skill "${asText(skill)}". ${choices(this.published, asText(skill))}`,
      );
    if (!data.every(isRecord))
      throw new RequestMalformedError("A data part holds the workflow's arguments, as an object.");
    const args = Object.assign({}, ...data);
    const entry = await this.api.workflows.get(skill);
    const request = startFromMessage(this.api.caller, entry, text, args, envelope);
    // Without a context, the thread is named after the message, so that a resent message finds the run that it started.
    const own = `t-${hash("sha256", JSON.stringify([message.messageId, skill, text, data])).slice(0, 12)}`;
    const place = message.contextId
      ? { thread: parse(threadSchema, message.contextId, "bad_input", "Bad contextId") }
      : { thread: own, onExistingRun: "show" as const };
    return (await this.api.runs.start({ ...request, ...place }).untilExecuting()).run;
  }

  async #answer({ taskId: id, contextId, messageId }: Message, given: unknown): Promise<string> {
    const { result } = await this.#refresh(id);
    if (contextId && contextId !== result.thread)
      throw new RequestMalformedError(`The task ${id} is of another context.`);
    // A message that is sent again must not answer the next question.
    const by = `the A2A message ${hashOf(messageId)}`;
    if ((await this.api.runs.requests(id)).some(({ answeredBy }) => answeredBy === by)) return id;
    if (!isUnfinished(result))
      throw new UnsupportedOperationError(
        `The task ${id} has ended. For a new one in its context, leave the taskId out.`,
      );
    const question = questionOf(result);
    if (question)
      await this.api.runs
        .answer([{ id: question.id, kind: "question", value: given, by }], {})
        .untilExecuting();
    return id;
  }

  async *#stream(id: string): AsyncGenerator<StreamResponse, void, undefined> {
    let isFirst = true;
    for await (const task of this.#follow(id)) {
      const about = { taskId: id, contextId: task.contextId, metadata: task.metadata };
      const updates = task.artifacts.map((artifact) => ({
        ...about,
        artifact,
        append: false,
        lastChunk: true,
      }));
      if (isFirst) yield { payload: { $case: "task", value: task } };
      else {
        for (const value of updates) yield { payload: { $case: "artifactUpdate", value } };
        yield { payload: { $case: "statusUpdate", value: { ...about, status: task.status } } };
      }
      isFirst = false;
    }
  }

  /** Yields the task now and after every change, until it needs input or has ended. */
  async *#follow(id: string): AsyncGenerator<Task> {
    for (;;) {
      const { run, result, task } = await this.#refresh(id);
      yield task;
      if (!isWorking(result)) return;
      // When the server stops, the caller gets the task as it was, and can ask for it again later.
      if (!(await this.api.runs.untilChanged(run, this.request.signal))) return;
    }
  }

  /** Reads a task's current state, and resumes its run if that has stalled. */
  async #refresh(id: string): Promise<{ run: Run; result: Result; task: Task }> {
    const run = await this.#run(id);
    const result = await this.api.runs.poll(run);
    return { run, result, task: taskOf(result, run) };
  }

  async #run(id: string): Promise<Run> {
    const run = await this.api.runs.find(id);
    if (run && (await this.#names()).includes(run.workflow)) return run;
    throw new TaskNotFoundError(`There is no task "${id}".`);
  }

  /** The published workflows' names as runs store them, which can differ from the names of their files. */
  #names(): Promise<string[]> {
    return Promise.all(
      this.published.map(async (name) => (await this.api.workflows.get(name)).build({}).spec.name),
    );
  }
}

function noPush(): Promise<never> {
  return Promise.reject(new PushNotificationNotSupportedError());
}

function asRefusal(error: unknown): never {
  throw error instanceof AwfError && errorScopeOf(error) === "request"
    ? new RequestMalformedError(error.message)
    : error;
}
