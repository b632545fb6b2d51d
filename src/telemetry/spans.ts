/** Records a run as spans that follow OpenTelemetry's semantic conventions for generative AI. */

import type * as Api from "@opentelemetry/api";
import type { Act, ActResult } from "../spec/run/probe.js";
import type { ObservedRun, RunObserver } from "./observer.js";
import type { Redact } from "./redact.js";

interface Privacy {
  redact: Redact;
  withContent: boolean;
}

/** Returns undefined if the run's root span is not being recorded. */
export function spansFor(
  api: typeof Api,
  tracer: Api.Tracer,
  { id, thread, workflow }: ObservedRun,
  privacy: Privacy,
): RunObserver | undefined {
  const common = { "awf.run.id": id, "gen_ai.conversation.id": thread };
  const outer = api.context.active();
  const attributes = {
    ...common,
    "gen_ai.operation.name": "invoke_workflow",
    "gen_ai.workflow.name": workflow,
    "gen_ai.agent.name": workflow,
  };
  const root = tracer.startSpan(`invoke_workflow ${workflow}`, { attributes }, outer);
  if (!root.isRecording()) return undefined;

  const open = new Map<string, Api.Span>();
  const parentOf = (path: string): Api.Span => {
    const parentPath = path.slice(0, Math.max(0, path.lastIndexOf("/")));
    return parentPath === "" ? root : (open.get(parentPath) ?? parentOf(parentPath));
  };
  const fail = (span: Api.Span, { code, message }: NonNullable<ActResult["error"]>): void => {
    // A message can quote what a tool was given, or what a model said.
    const shown = privacy.withContent ? privacy.redact(message) : code;
    span.setAttribute("error.type", code).setStatus({ code: api.SpanStatusCode.ERROR, message: shown });
  };
  return {
    probe(act) {
      const [name, own] = startAttributes(act, privacy);
      const options = {
        attributes: { ...common, "awf.path": act.path, ...own },
        kind: act.kind === "model" ? api.SpanKind.CLIENT : api.SpanKind.INTERNAL,
        startTime: act.kind === "approval" ? act.askedAt : undefined,
      };
      const span = tracer.startSpan(name, options, api.trace.setSpan(outer, parentOf(act.path)));
      open.set(act.path, span);
      return {
        within: (work) => api.context.with(api.trace.setSpan(outer, span), work),
        end(ending) {
          open.delete(act.path);
          if (ending.error) fail(span, ending.error);
          span.setAttributes(endAttributes(act, ending, privacy)).end();
        },
      };
    },
    end(result) {
      const { status = "taken over", code, reason, usage } = result ?? {};
      if (status === "failed") fail(root, { code: code ?? status, message: reason ?? "" });
      // These totals are not under gen_ai.usage, where a sum over all spans would count them twice.
      root.setAttributes({
        "awf.status": status,
        "awf.usage.calls": usage?.calls,
        "awf.usage.input_tokens": usage?.inputTokens,
        "awf.usage.output_tokens": usage?.outputTokens,
        "awf.usage.usd": usage?.usd ?? undefined,
      });
      root.end();
    },
  };
}

function startAttributes(act: Act, { redact, withContent }: Privacy): [name: string, Api.Attributes] {
  if (act.kind === "node") return [`node ${act.node}`, { "awf.node": act.node }];
  if (act.kind !== "model") {
    const attributes = {
      "gen_ai.tool.name": act.tool,
      "gen_ai.tool.call.id": act.path,
      "gen_ai.tool.call.arguments": withContent ? redact(act.args) : undefined,
    };
    if (act.kind === "approval") return [`approval ${act.tool}`, attributes];
    const execution = { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.type": "function" };
    return [`execute_tool ${act.tool}`, { ...attributes, ...execution }];
  }
  const isChat = act.outputLimit > 0;
  const operation = isChat ? "chat" : act.provider;
  const messages =
    withContent &&
    act.messages.map(({ role, content }) => ({ role, parts: [{ type: "text", content: redact(content) }] }));
  return [
    `${operation} ${act.model}`,
    {
      "gen_ai.operation.name": operation,
      "gen_ai.provider.name": isChat ? act.provider : "openai",
      "gen_ai.agent.name": isChat ? act.agent : undefined,
      "gen_ai.request.model": act.model,
      "gen_ai.request.max_tokens": isChat ? act.outputLimit : undefined,
      "gen_ai.input.messages": messages ? JSON.stringify(messages) : undefined,
      "server.address": act.url && new URL(act.url).hostname,
    },
  ];
}

type Reply = { text?: string; toolCalls?: { name: string; args: unknown }[] };

function endAttributes(act: Act, ending: ActResult, { redact, withContent }: Privacy): Api.Attributes {
  const { result, outcome, tokens, usd } = ending;
  const isShown = withContent && result !== undefined;
  if (act.kind === "node") return { "awf.node.next": outcome };
  if (act.kind === "approval") return { "awf.approval.status": outcome };
  if (act.kind === "tool") return { "gen_ai.tool.call.result": isShown ? redact(result) : undefined };
  const { text = "", toolCalls = [] } = (result ?? {}) as Reply;
  const parts = (): object[] => [
    ...(text ? [{ type: "text", content: redact(text) }] : []),
    ...toolCalls.map(({ name, args }) => ({ type: "tool_call", name, arguments: redact(args) })),
  ];
  return {
    "gen_ai.usage.input_tokens": tokens?.inputTokens,
    "gen_ai.usage.output_tokens": tokens?.outputTokens,
    "gen_ai.usage.cache_read.input_tokens": tokens?.cacheReadTokens,
    "gen_ai.usage.cache_write.input_tokens": tokens?.cacheWriteTokens,
    // OpenTelemetry's earlier name for the same count, which users' dashboards may still read.
    "gen_ai.usage.cache_creation.input_tokens": tokens?.cacheWriteTokens,
    "gen_ai.usage.reasoning.output_tokens": tokens?.reasoningTokens,
    "gen_ai.response.finish_reasons": outcome === undefined ? undefined : [outcome],
    "gen_ai.output.messages":
      isShown && act.outputLimit > 0
        ? JSON.stringify([{ role: "assistant", parts: parts(), finish_reason: outcome }])
        : undefined,
    "awf.usd": usd ?? undefined,
  };
}
