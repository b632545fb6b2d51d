/** The model checks of `awf doctor`. Each is an ordinary run, so that it fails wherever a real run would. */
import { z } from "zod";
import { agent } from "../../graphs/agent.js";
import { contextWindowWarning, modelWarning } from "../../models/gateway/warnings.js";
import type { Profile } from "../../models/profile.js";
import { windowAdvice } from "../../models/truncation.js";
import { isPrivateHost } from "../../net/addresses.js";
import type { RunDeps } from "../../runs/dependencies.js";
import { startRun } from "../../runs/start.js";
import type { Workflow } from "../../spec/definition.js";
import { messageOf } from "../../spec/errors.js";
import type { Emit } from "../../spec/run/events.js";
import { type Result, usageText } from "../../spec/run/result.js";
import { definePureTool } from "../../spec/tool.js";
import { plural } from "../../spec/values.js";
import { defineWorkflow } from "../../spec/workflow.js";

/** The outcome of one check. If it failed, `detail` names the fix. */
export interface Check {
  name: string;
  ok: boolean;
  /** Runs will work, with the limit that `detail` names. */
  isWarning?: boolean;
  detail: string;
}

type Finding = string | { warning: string };
type Run = (workflow: Workflow, goal: string) => Promise<Result & { hasCalledTool: boolean }>;

const SYSTEM = "This is a test of the connection. Keep your replies short.";
const PLAIN_AGENT = { system: SYSTEM, tools: [] };
/** A model on a laptop's CPU can take minutes over a long prompt. */
const TIMEOUT_SECONDS = 300;
/** The supervisor's first prompt has about 2,000 tokens. */
const MIN_WINDOW = 4096;
/** Enough to exceed the default context windows of local servers, which are 8,192 tokens or less. */
const LONG_PROMPT_TOKENS = 10_000;

const WINDOW_SOURCES = { server: "its server", setting: "your settings", table: "the price table" };

export async function runCheck(name: string, test: () => Promise<Finding>): Promise<Check> {
  try {
    const finding = await test();
    return typeof finding === "string"
      ? { name, ok: true, detail: finding }
      : { name, ok: true, isWarning: true, detail: finding.warning };
  } catch (error) {
    return { name, ok: false, detail: messageOf(error) };
  }
}

/** Checks the named model, or the default one. A model that does not answer at all gets no further checks. */
export async function checkModel(deps: RunDeps, name?: string, signal?: AbortSignal): Promise<Check[]> {
  const title = name ? `model ${name}` : "model";
  const run = runner(deps, name, signal);
  const answer = await runCheck(title, () => tryAnswer(deps, name, run));
  const profile = answer.ok ? await deps.models.profiles.for({ model: name }) : undefined;
  if (!profile || profile.model.provider === "offline") return [answer];
  return [
    answer,
    await runCheck(`${title}, tool call`, () => tryTool(profile, run)),
    await runCheck(`${title}, structured reply`, () => tryStructure(run)),
    await runCheck(`${title}, window`, () => tryWindow(profile, run)),
  ];
}

/** Returns a function that runs a workflow on the model alone, with no fallback, and throws unless the run is done. */
function runner(deps: RunDeps, model: string | undefined, signal: AbortSignal | undefined): Run {
  const alone = { ...deps, models: { ...deps.models, profiles: deps.models.profiles.withoutFallbacks() } };
  return async (workflow, goal) => {
    let hasCalledTool = false;
    const onEvent: Emit = (event) => void (hasCalledTool ||= event.type === "tool" && event.ok);
    const context = { model, caps: { timeout: TIMEOUT_SECONDS } };
    const request = { workflow, input: { goal }, detach: false, context };
    const result = await startRun(alone, request, { signal, onEvent });
    if (result.status !== "done") throw new Error(result.reason ?? "", { cause: result.code });
    return { ...result, hasCalledTool };
  };
}

/** A run's warnings, except the one about the window, which has its own test. */
function otherWarnings({ warnings }: Result, profile: Profile): string[] {
  const ofWindow = modelWarning(profile, contextWindowWarning(profile) ?? "");
  return warnings.filter((warning) => warning !== ofWindow);
}

async function tryAnswer(
  { settings, models }: RunDeps,
  name: string | undefined,
  run: Run,
): Promise<Finding> {
  const profile = await models.profiles.for({ model: name });
  const { model, serverInfo } = profile;
  if (model.provider === "offline") {
    if (settings.models.isOfflineOnly) return "The provider is set to offline, so no endpoint is used.";
    return name
      ? "This is the offline model."
      : "No endpoint is set, so awf works offline. Set AWF_BASE_URL, or try: awf doctor --discover";
  }
  const result = await run(agent(PLAIN_AGENT), "Reply with OK.");
  const place = `${model.url ?? model.provider}${serverInfo.server ? `, which is ${serverInfo.server}` : ""}`;
  const detail = `${model.name} answers at ${place} (${usageText(result.usage)}).`;
  return [detail, ...otherWarnings(result, profile)].join(" ");
}

/** With `maxTurns: 2`, the second request returns a tool result and forbids more calls, which some servers reject. */
async function tryTool(profile: Profile, run: Run): Promise<Finding> {
  const lookUp = definePureTool({
    name: "get_order_status",
    description: "Gives the status of an order.",
    input: z.object({ order: z.coerce.string().describe("The order's number") }),
    run: ({ order }) => `The order ${order} was shipped on Monday.`,
  });
  const ask = { agent: { system: SYSTEM }, prompt: "{{goal}}", tools: [lookUp], maxTurns: 2 };
  const workflow = defineWorkflow({
    name: "doctor",
    input: { goal: "string" },
    state: { reply: "string" },
    output: "reply",
    start: "ask",
    nodes: { ask: { ...ask, writes: "reply", next: "done" } },
  });
  const result = await run(workflow, "Call get_order_status for the order 1042.").catch((error: Error) => {
    // The server accepted every request. A real agent has more turns than this one, and may still reach an answer.
    if (error.cause !== "bad_reply") throw error;
  });
  if (!result)
    return {
      warning: "The model gave no answer in the turn after its tool call, so agents with tools may fail.",
    };
  const warnings = otherWarnings(result, profile);
  const verdict = result.hasCalledTool
    ? "The model calls a tool, and answers with the result."
    : "In this test the model did not call the tool that it was told to call, so agents may ignore their tools.";
  const detail = [...warnings, verdict].join(" ");
  return result.hasCalledTool && warnings.length === 0 ? detail : { warning: detail };
}

async function tryStructure(run: Run): Promise<Finding> {
  const schema = z.strictObject({ isHot: z.boolean() });
  const { usage } = await run(agent({ ...PLAIN_AGENT, schema }), "Is boiling water hot?");
  return usage.calls === 1
    ? "The model's reply fits a JSON schema."
    : {
        warning:
          "The model's reply fitted a JSON schema only when awf asked again, which costs a second call.",
      };
}

async function tryWindow(profile: Profile, run: Run): Promise<Finding> {
  const { model, window, promptTokens } = profile;
  const size = plural(window.tokens, "token");
  const advice = windowAdvice(profile);
  if (window.source === "server" && window.tokens < MIN_WINDOW)
    throw new Error(
      `The model's context window of ${size} is too small for the built-in workflows. ${advice}`,
    );

  // A private server that does not report its window is sent a long prompt. On a public one, that would cost money.
  const isUnreported = !profile.serverInfo.window && window.source !== "table";
  if (isUnreported && model.url && isPrivateHost(new URL(model.url))) {
    const words = Math.floor(0.9 * Math.min(promptTokens, LONG_PROMPT_TOKENS));
    const { usage } = await run(agent(PLAIN_AGENT), `${"one ".repeat(words)}\n\nReply with OK.`);
    if (usage.inputTokens < 0.9 * words)
      throw new Error(
        `The server counted ${plural(usage.inputTokens, "token")} in ${plural(words, "word")}, so it has probably cut the prompt. ${advice}`,
      );
  }
  const warning = contextWindowWarning(profile);
  if (warning) return { warning: `The model ${warning}.` };
  return window.source === "assumed"
    ? {
        warning: `awf assumes that the model's context window is ${size}. If it is not, set ${profile.settingName("contextTokens")}.`,
      }
    : `The model's context window is ${size}, according to ${WINDOW_SOURCES[window.source]}.`;
}
