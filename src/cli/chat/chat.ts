import { perform } from "../../api/api.js";
import type { Engine } from "../../api/open.js";
import { resolve } from "../../catalog/resolve.js";
import { BUILT_IN } from "../../graphs/catalog.js";
import type { Caller } from "../../operations/table.js";
import { AwfError, asAwfError } from "../../spec/errors.js";
import { toolNames } from "../../spec/parts.js";
import type { Result } from "../../spec/run/result.js";
import type { Workflow } from "../../spec/workflow.js";
import { note, paint } from "../terminal/output.js";
import type { ChatOptions } from "./command.js";
import { reader } from "./lines.js";
import type { Chat } from "./slash.js";
import { enter, newThread, obeySlash } from "./slash.js";
import { showTurn } from "./turn.js";

const MEMORY_TOOLS = ["memory_*", "block_*", "history_read"];
const USUAL_TOOLS = ["knowledge_search", "calculator", "vault_*"];

const ASSISTANT = `You are a careful assistant in a long conversation. Answer directly, and say so where you do not know.
Keep what matters for this conversation in your blocks, and store with memory_store what will matter in others.`;

/** A conversation at the terminal, until Ctrl-D or /exit. Each message is a run on its thread. */
export async function chat(engine: Engine, options: ChatOptions): Promise<void> {
  const { thread = newThread(), agent, tools, workflow: name, ...context } = options;
  const workflow = await workflowFor(engine, options);
  const { spec } = await resolve(engine, workflow, context);
  if (!spec.input.goal)
    throw new AwfError(
      "bad_input",
      `The workflow ${spec.name} takes no goal, so a message has nowhere to go.`,
    );

  let turn: AbortController | undefined;
  process.on("SIGINT", () => (turn && !turn.signal.aborted ? turn.abort() : process.exit(130)));
  const stoppable = async (work: (signal: AbortSignal) => Promise<void>): Promise<void> => {
    turn = new AbortController();
    await work(turn.signal).finally(() => (turn = undefined));
  };
  const conversation: Chat = {
    engine,
    thread,
    context,
    tools: toolNames(spec),
    stoppable,
    take: (work: (caller: Caller) => Promise<Result>) =>
      stoppable((signal) => showTurn(engine, work, { signal, isOneAgent: name === undefined })),
  };
  await enter(conversation, thread);
  note("/help lists the commands. Ctrl-C stops a turn, and Ctrl-D leaves.", "dim");

  const read = reader();
  for (;;) {
    const goal = (await read(paint("cyan", "› ")))?.trim();
    if (goal === undefined || goal === "/exit" || goal === "/quit") break;
    const say = (caller: Caller): Promise<Result> =>
      perform(
        engine,
        "run",
        { ...conversation.context, workflow, input: { goal }, thread: conversation.thread },
        caller,
      );
    try {
      if (/^\/[a-z]+(\s|$)/.test(goal)) await obeySlash(conversation, goal);
      else if (goal) await conversation.take(say);
    } catch (error) {
      const { code, message } = asAwfError(error);
      note(
        code === "busy"
          ? "The last turn has not ended. /resume goes on with it, and /cancel drops it."
          : message,
        "red",
      );
    }
  }
  const quoted = (word: string): string =>
    /^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
  const flags = `--thread ${quoted(conversation.thread)}${context.namespace ? ` --namespace ${quoted(context.namespace)}` : ""}`;
  if (await engine.store.threads.find(conversation.thread)) note(`To go on: awf chat ${flags}`, "dim");
}

async function workflowFor(
  { catalog, agents }: Engine,
  { workflow, agent, tools }: ChatOptions,
): Promise<Workflow> {
  if (workflow !== undefined) return (await catalog.get(workflow)).build({});
  const own = tools ?? (agent === undefined ? USUAL_TOOLS : (agents.get(agent).agent.tools ?? []));
  return BUILT_IN.agent.build({
    ...(agent === undefined ? { system: ASSISTANT } : { agent }),
    tools: [...MEMORY_TOOLS, ...own],
  });
}
