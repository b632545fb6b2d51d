import type { RunnableConfig } from "@langchain/core/runnables";
import { type CallConfig, isInParentGraph } from "../../compiler/internals.js";
import { hashOf } from "../../files/hash.js";
import { contextSchema, threadSchema } from "../../settings/run-context.js";
import { capsSchema } from "../../spec/caps.js";
import { inputsOf } from "../../spec/data/input.js";
import type { Workflow } from "../../spec/definition.js";
import { AwfError, parse } from "../../spec/errors.js";
import { pick } from "../../spec/objects.js";
import { isEmpty } from "../../spec/values.js";
import type { Accounts } from "../../store/accounts.js";
import { STEP_KEY, type StepAddress } from "../../tools/isolate.js";
import type { StartRequest } from "../start.js";

const INHERITED_CONTEXT = ["caps", "namespace", "data", "docs", "vault", "vaultWrite", "permissions"];

/** Reads a LangGraph call as the start of a run. */
export async function startRequestOf(
  workflow: Workflow,
  input: unknown,
  config: CallConfig,
  accounts: Accounts,
): Promise<StartRequest> {
  // In a tool or a code node of another run, the graph behaves as a node of that run's graph.
  const step: StepAddress | undefined = config.configurable?.[STEP_KEY];
  const { thread_id: thread, checkpoint_ns } = step ?? config.configurable ?? {};
  const contextOf = (given: unknown): StartRequest["context"] =>
    parse(contextSchema, given ?? {}, "bad_input", "Bad context");

  if (step || isInParentGraph(config)) {
    // As a node, the graph gets its parent's whole state and context, and takes from them what it declares.
    const own = pick(Object(input), Object.keys(inputsOf(workflow.spec)));
    const context = contextOf(pick(Object(config.context), INHERITED_CONTEXT));
    // Each task of the parent gets its own thread, so a retry rejoins its run and parallel tasks stay apart.
    const key = hashOf(JSON.stringify([checkpoint_ns, workflow.spec, own, { ...context, caps: undefined }]));
    // A parent graph may have an `account` of its own meaning. It is taken as awf's only in a store that has accounts.
    const { account } = Object(config.context);
    if (typeof account === "string" && (await accounts.names()).length > 0) context.account = account;
    return { workflow, input: own, context, thread: `${thread ?? "node"}/${key}`, onExistingRun: "resume" };
  }
  refuseMisplaced(config);
  // A program may use this key for something else, so it is refused only where it names one of awf's accounts.
  const misplaced: unknown = Object(config).account ?? config.configurable?.account;
  if (
    typeof misplaced === "string" &&
    misplaced !== Object(config.context).account &&
    (await accounts.find(misplaced))
  )
    throw new AwfError("bad_input", '"account" has no effect there. Pass { context: { account } }.');
  if (![config.interruptBefore, config.interruptAfter].every(isEmpty)) {
    throw new AwfError(
      "refused",
      "interruptBefore and interruptAfter are refused. Stop a run with a signal or a cap.",
    );
  }
  const id = thread == null ? undefined : parse(threadSchema, String(thread), "bad_input", "Bad thread_id");
  return { workflow, input, context: contextOf(config.context), thread: id };
}

/** LangGraph ignores a key that it does not know, which would leave a run without its cap or in the wrong memory. */
function refuseMisplaced(config: CallConfig): void {
  const places = [
    ...Object.keys(contextSchema.shape).map((key) => [key, `{ context: { ${key} } }`]),
    ...Object.keys(capsSchema.shape).map((key) => [key, `{ context: { caps: { ${key} } } }`]),
    ["thread", "{ configurable: { thread_id } }"],
    // LangGraph and users' own code give these keys other meanings.
  ].filter(([key = ""]) => !["timeout", "model", "account"].includes(key));
  const [key, place] =
    places.find(([key = ""]) => key in config || key in (config.configurable ?? {})) ??
    ("thread_id" in config ? ["thread_id", "{ configurable: { thread_id } }"] : []);
  if (key) throw new AwfError("bad_input", `"${key}" has no effect there. Pass ${place}.`);
}

/** Whether LangGraph's server makes the call. */
export function isFromServer({ configurable }: CallConfig): boolean {
  return configurable?.graph_id !== undefined && configurable.assistant_id !== undefined;
}

/** The keys that the run's own graph gets. Any other could change how a run is stored or bounded. */
export function passedOnConfig(config: CallConfig): RunnableConfig {
  const { maxConcurrency, metadata, configurable } = config;
  if (maxConcurrency !== undefined && !(maxConcurrency >= 1))
    throw new AwfError("bad_input", "maxConcurrency must be at least 1.");
  // Traces are grouped by this key, which would otherwise be the run's id.
  const thread = configurable?.thread_id === undefined ? {} : { thread_id: configurable.thread_id };
  return {
    ...pick(config, ["callbacks", "tags", "version", "maxConcurrency"]),
    metadata: { ...thread, ...metadata },
  };
}
