/** One round of a tool call. It ends in a result, in a request for input, or in a task. */
import {
  type InputRequest,
  type InputRequiredResult,
  inputRequired,
  type ServerContext,
} from "@modelcontextprotocol/server";
import {
  declaresTasksExtension,
  type TasksExtension,
  type TaskToolResult,
} from "@modelcontextprotocol/server/ext/tasks";
import { AwfError } from "../../spec/errors.js";
import { mapValues } from "../../spec/objects.js";
import type { Result } from "../../spec/run/result.js";
import type { Waiting } from "../../spec/run/waiting.js";
import { answerCall, callTool } from "../handlers.js";
import { foldersOf, rootsSchema } from "../host.js";
import type { ToolResult } from "../protocol.js";
import { type Arguments, type Call, WAIT_SECONDS } from "../tool.js";
import { askable, formRequest, formResponseIn, readForms, requestFor, samplingRequest } from "./inputs.js";
import { type Endpoint, RequestHost } from "./request-host.js";
import type { CallState } from "./states.js";

/** Clients give up after ten rounds, so the last gets the run as it is, and `run_wait` goes on. */
const MAX_ROUNDS = 9;
/** A client that takes tasks gets one for any run that lasts longer. */
const TASK_AFTER_SECONDS = 2;
const KEYS = { roots: "roots", approval: "approval" };

type Params = { name: string; arguments?: Arguments };

export async function answerRound(
  endpoint: Endpoint,
  tasks: TasksExtension,
  params: Params,
  context: ServerContext,
): Promise<ToolResult | InputRequiredResult | TaskToolResult> {
  const token = context.mcpReq.requestState<string>();
  const state: CallState = token === undefined ? { round: 0 } : endpoint.states.take(params, token);
  const host = new RequestHost(endpoint, context);
  const round = new Round(
    endpoint,
    host,
    state,
    token === undefined ? {} : (context.mcpReq.inputResponses ?? {}),
  );

  const takesTasks = declaresTasksExtension(context);
  const { waitSeconds } = endpoint.service.options;
  const reply = await round.perform(
    params,
    takesTasks ? Math.min(waitSeconds, TASK_AFTER_SECONDS) : waitSeconds,
  );
  if (takesTasks && round.result?.status === "running")
    return tasks.create(context, { context: { run: round.result.run } });

  const next = state.round < MAX_ROUNDS ? round.next(reply) : undefined;
  if (!next || Object.keys(next.requests).length === 0) return reply;
  const requestState = endpoint.states.put(params, { ...next.state, round: state.round + 1 });
  return inputRequired({ inputRequests: next.requests, requestState });
}

class Round {
  /** The run that the reply tells of, if there is one. */
  result: Result | undefined;
  readonly #dismissed: string[];
  #refusal: string | undefined;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly host: RequestHost,
    private readonly state: CallState,
    private readonly responses: Record<string, unknown>,
  ) {
    const roots = rootsSchema.safeParse(responses[KEYS.roots]).data;
    const form = state.asksApproval ? formResponseIn(responses[KEYS.approval]) : undefined;
    host.given = { roots: state.roots ?? (endpoint.isLocal && roots ? foldersOf(roots) : undefined), form };
    this.#dismissed = [...(state.dismissed ?? [])];
  }

  perform(params: Params, waitSeconds: number): Promise<ToolResult> {
    const { service } = this.endpoint;
    const request = {
      ...this.host.request,
      waitSeconds,
      onReply: (result: Result) => void (this.result = result),
    };
    const { run } = this.state;
    if (run === undefined) return callTool(service, params, request);
    const own = params.arguments?.waitSeconds;
    const seconds = typeof own === "number" ? Math.min(own, WAIT_SECONDS.most) : undefined;
    return answerCall(service, request, (call) => this.#continueRun(call, run, seconds));
  }

  /** What to ask of the client before the call can end, and what to remember until then. */
  next(
    reply: ToolResult,
  ): { requests: Record<string, InputRequest>; state: Omit<CallState, "round"> } | undefined {
    const { result, host } = this;
    const { roots } = host.given;
    if (!result) {
      if (host.wanted.form)
        return {
          requests: { [KEYS.approval]: formRequest(host.wanted.form) },
          state: { roots, asksApproval: true },
        };
      // Most calls name no path, so the client is asked for its roots only when one has been refused without them.
      return reply.isError && host.wanted.roots
        ? { requests: { [KEYS.roots]: { method: "roots/list" } }, state: {} }
        : undefined;
    }

    const forms = Object.fromEntries(
      askable(result, host, this.#dismissed).map((waiting) => [keyOf(waiting), waiting]),
    );
    const requests = mapValues(forms, (waiting) => requestFor(waiting, this.#refusal));
    const samples = host.hasSampling ? this.endpoint.samples.take(result.run) : [];
    for (const [key, { params }] of samples) requests[key] = samplingRequest(params);
    return {
      requests,
      state: { run: result.run, forms, samples: samples.map(([key]) => key), dismissed: this.#dismissed },
    };
  }

  async #continueRun(call: Call, run: string, seconds: number | undefined): Promise<ToolResult> {
    const { replyToAnswers, replyToWait } = await import("../follow-run.js");
    this.endpoint.samples.settle(this.state.samples ?? [], this.responses);
    const { answers, dismissed } = readForms(this.state.forms ?? {}, this.responses, this.host);
    this.#dismissed.push(...dismissed);
    try {
      if (answers.length > 0) return await replyToAnswers(call, answers, seconds);
    } catch (error) {
      // An answer does not fit, and is asked for again. Or someone else has answered first, and the run has gone on.
      if (!(error instanceof AwfError) || !["bad_input", "refused"].includes(error.code)) throw error;
      if (error.code === "bad_input") this.#refusal = error.message;
    }
    return replyToWait(call, run, seconds);
  }
}

/** A request is named after its place in the run, such as `confirm` or `review#2`. */
function keyOf({ path }: Waiting): string {
  return path.replace(/#1(?=\/|$)/g, "").replace(/\/1$/, "");
}
