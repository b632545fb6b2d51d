/** What `awf doctor` tests of a model. Each test is a run like any other, so that it fails where a real one would. */
import { z } from "zod";
import { agent } from "../../graphs/agent.js";
import { contextWindowWarning, modelWarning } from "../../models/gateway/warnings.js";
import type { Profile } from "../../models/profile.js";
import { windowAdvice } from "../../models/truncation.js";
import { isPrivateHost } from "../../net/addresses.js";
import type { RunParts } from "../../runs/parts.js";
import { startRun } from "../../runs/start.js";
import type { Settings } from "../../settings/settings.js";
import type { Workflow } from "../../spec/definition.js";
import { messageOf } from "../../spec/errors.js";
import type { Emit } from "../../spec/run/events.js";
import type { Result } from "../../spec/run/result.js";
import { usageText } from "../../spec/run/result.js";
import { definePureTool } from "../../spec/tool.js";
import { plural } from "../../spec/values.js";
import { defineWorkflow } from "../../spec/workflow.js";

/** One thing that was tested. For one that failed, `detail` names the fix. */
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
/** A model on a laptop's CPU can take minutes over a long prompt. */
const TIMEOUT_SECONDS = 300;
/** The supervisor's first prompt has about 2,000 tokens. */
const LEAST_WINDOW = 4096;
/** Enough to pass the default windows of local servers, which are 8,192 tokens or less. */
const LONG_PROMPT_TOKENS = 10_000;

const WINDOW_SOURCES = { server: "its server says", setting: "it is set", table: "the price table says" };

export async function checked(name: string, test: () => Promise<Finding>): Promise<Check> {
  try {
    const finding = await test();
    return typeof finding === "string"
      ? { name, ok: true, detail: finding }
      : { name, ok: true, isWarning: true, detail: finding.warning };
  } catch (error) {
    return { name, ok: false, detail: messageOf(error) };
  }
}

/** Tests the default model, or the one of this name. One that does not answer at all is tested no further. */
export async function checkModel(
  parts: RunParts,
  name: string | undefined,
  signal: AbortSignal | undefined,
): Promise<Check[]> {
  const title = name ? `model ${name}` : "model";
  const run = runner(parts, name, signal);
  const answer = await checked(title, async () =>
    tryAnswer(parts.settings, await parts.models.profiles.for({ model: name }), name, run),
  );
  const profile = answer.ok ? await parts.models.profiles.for({ model: name }) : undefined;
  if (!profile || profile.model.provider === "offline") return [answer];
  return [
    answer,
    await checked(`${title}, tool call`, () => tryTool(profile, run)),
    await checked(`${title}, structured reply`, () => tryStructure(run)),
    await checked(`${title}, window`, () => tryWindow(profile, run)),
  ];
}

/** Returns a function that runs a workflow on the model alone, with no fallback, and throws unless the run is done. */
function runner(parts: RunParts, model: string | undefined, signal: AbortSignal | undefined): Run {
  const alone = { ...parts, models: { ...parts.models, profiles: parts.models.profiles.withoutFallbacks() } };
  return async (workflow, goal) => {
    let hasCalledTool = false;
    const onEvent: Emit = (event) => void (hasCalledTool ||= event.type === "tool" && event.ok);
    const context = { model, caps: { timeout: TIMEOUT_SECONDS } };
    const result = await startRun(
      alone,
      { workflow, input: { goal }, detach: false, context },
      { signal, onEvent },
    );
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
  settings: Settings,
  profile: Profile,
  name: string | undefined,
  run: Run,
): Promise<Finding> {
  const { model, serverInfo } = profile;
  if (model.provider === "offline") {
    if (settings.models.isOfflineOnly) return "The provider is set to offline, so no endpoint is used.";
    return name
      ? "It is offline."
      : "No endpoint is set, so awf works offline. Set AWF_BASE_URL, or try: awf doctor --discover";
  }
  const result = await run(agent({ system: SYSTEM, tools: [] }), "Reply with OK.");
  const place = `${model.url ?? model.provider}${serverInfo.server ? `, which is ${serverInfo.server}` : ""}`;
  return [
    `${model.name} answers at ${place} (${usageText(result.usage)}).`,
    ...otherWarnings(result, profile),
  ].join(" ");
}

/** With two turns, the second is one that sends a call back and allows no other, which some servers refuse. */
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
    // The server has taken every request. A real agent has more turns than this one, and may well get to an answer.
    if (error.cause !== "bad_reply") throw error;
  });
  if (!result)
    return { warning: "It gave no answer in the turn after its tool call, so agents with tools may fail." };
  const warnings = otherWarnings(result, profile);
  const verdict = result.hasCalledTool
    ? "It calls a tool, and answers with the result."
    : "It answered without the tool that it was told to call, so agents may leave their tools unused.";
  const detail = [verdict, ...warnings].join(" ");
  return result.hasCalledTool && warnings.length === 0 ? detail : { warning: detail };
}

async function tryStructure(run: Run): Promise<Finding> {
  const schema = z.strictObject({ isHot: z.boolean() });
  const { usage } = await run(agent({ system: SYSTEM, tools: [], schema }), "Is boiling water hot?");
  return usage.calls === 1
    ? "Its reply fits a schema."
    : { warning: "Its reply fitted a schema only after a repair, which costs a second call." };
}

async function tryWindow(profile: Profile, run: Run): Promise<Finding> {
  const { model, window, promptTokens } = profile;
  const size = plural(window.tokens, "token");
  if (window.source === "server" && window.tokens < LEAST_WINDOW)
    throw new Error(
      `Its window of ${size} is too small for the built-in workflows. ${windowAdvice(profile)}`,
    );

  // A server of the user's own that does not tell its window is sent a long prompt. Elsewhere that would cost money.
  if (
    !profile.serverInfo.window &&
    window.source !== "table" &&
    model.url &&
    isPrivateHost(new URL(model.url))
  ) {
    const words = Math.floor(0.9 * Math.min(promptTokens, LONG_PROMPT_TOKENS));
    const { usage } = await run(
      agent({ system: SYSTEM, tools: [] }),
      `${"one ".repeat(words)}\n\nReply with OK.`,
    );
    if (usage.inputTokens < 0.9 * words)
      throw new Error(
        `Its server counted ${plural(usage.inputTokens, "token")} in ${plural(words, "word")}, so it has probably cut the prompt. ${windowAdvice(profile)}`,
      );
  }
  const warning = contextWindowWarning(profile);
  if (warning) return { warning: `It ${warning}.` };
  return window.source === "assumed"
    ? { warning: `It is assumed to be ${size}. If it is not, set ${profile.settingName("contextTokens")}.` }
    : `It is ${size}, as ${WINDOW_SOURCES[window.source]}.`;
}
