import type { Command } from "commander";
import { z } from "zod";
import type { Api } from "../../api/api.js";
import { nestCaps, signatureOf } from "../../api/arguments.js";
import { messageWithCommand } from "../../api/remedy-commands.js";
import { BUILT_IN } from "../../graphs/all.js";
import { contextSchema, threadSchema } from "../../settings/run-context.js";
import type { Workflow } from "../../spec/definition.js";
import { AwfError, asAwfError, parse } from "../../spec/errors.js";
import { toolNames } from "../../spec/traverse.js";
import { withApi } from "../execute.js";
import { addFlags } from "../flags.js";
import { colorize, note } from "../terminal/output.js";
import { createReader } from "./lines.js";
import { type Chat, newThread, runSlashCommand, switchThread } from "./slash.js";
import { showTurn } from "./turn.js";

const { namespace, model, effort, docs, vault, vaultWrite, caps, account } = contextSchema.shape;

const chatSchema = z.object({
  thread: threadSchema.optional().describe("The thread to continue. By default, a new one is started"),
  agent: z.string().optional().meta({ format: "name", description: "The agent to talk to" }),
  tools: z
    .array(z.string().meta({ format: "name" }))
    .optional()
    .describe("The tools that the agent may call, in addition to the memory tools"),
  namespace,
  model,
  effort,
  docs,
  vault,
  vaultWrite,
  caps,
  account,
});

type ChatOptions = z.output<typeof chatSchema> & { workflow?: string };

export function addChat(program: Command): void {
  const command = program
    .command("chat")
    .description("Chat with an agent that remembers the conversation")
    .option("-w, --workflow <name>", "Send each message to this workflow instead of an agent");
  addFlags(command, signatureOf(chatSchema));
  command.action(async ({ workflow, ...flags }) => {
    const options = { ...parse(chatSchema, nestCaps(flags), "bad_input", "Bad flag"), workflow };
    if (workflow && (options.agent ?? options.tools))
      throw new AwfError("bad_input", "--agent and --tools have no effect with --workflow.");
    await withApi({}, (api) => chat(api, options));
  });
}

const MEMORY_TOOLS = ["memory_*", "block_*", "history_read"];
const DEFAULT_TOOLS = ["knowledge_search", "calculator", "vault_*"];

const BUSY = "The last turn has not ended. /resume continues it, and /cancel discards it.";

const ASSISTANT = `You are a careful assistant in a long conversation. Answer directly, and say so where you do not know.
Keep what matters for this conversation in your blocks, and store with memory_store what will matter in others.`;

/** A conversation at the terminal, until Ctrl-D or /exit. Each message is a run on its thread. */
async function chat(api: Api, options: ChatOptions): Promise<void> {
  const { thread = newThread(), agent, tools, workflow: name, ...context } = options;
  const workflow = await workflowFor(api, options);
  const spec = await api.resolvedSpec(workflow, context);
  if (!spec.input.goal) {
    const message = `The workflow ${spec.name} takes no goal, so a message has nowhere to go.`;
    throw new AwfError("bad_input", message);
  }

  let turn: AbortController | undefined;
  process.on("SIGINT", () => (turn && !turn.signal.aborted ? turn.abort() : process.exit(130)));
  const cancellable = async (work: (signal: AbortSignal) => Promise<void>): Promise<void> => {
    turn = new AbortController();
    await work(turn.signal).finally(() => (turn = undefined));
  };
  const conversation: Chat = {
    api,
    thread,
    context,
    tools: toolNames(spec),
    cancellable,
    runTurn: (work) => cancellable((signal) => showTurn(work, { signal, isOneAgent: name === undefined })),
  };
  await switchThread(conversation, thread);
  note("/help lists the commands. Ctrl-C stops a turn, and Ctrl-D leaves.", "dim");

  const read = createReader();
  for (;;) {
    const goal = (await read(colorize("cyan", "› ")))?.trim();
    if (goal === undefined || goal === "/exit" || goal === "/quit") break;
    const request = { ...conversation.context, workflow, input: { goal }, thread: conversation.thread };
    try {
      if (/^\/[a-z]+(\s|$)/.test(goal)) await runSlashCommand(conversation, goal);
      else if (goal) await conversation.runTurn((observer) => api.perform("run", request, observer));
    } catch (error) {
      const failure = asAwfError(error);
      note(failure.code === "busy" ? BUSY : messageWithCommand(failure), "red");
    }
  }
  const quoted = (word: string): string =>
    /^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
  const flags = `--thread ${quoted(conversation.thread)}${context.namespace ? ` --namespace ${quoted(context.namespace)}` : ""}`;
  if ((await api.runs.list({ thread: conversation.thread, limit: 1 })).length > 0)
    note(`To continue: awf chat ${flags}`, "dim");
}

async function workflowFor(api: Api, { workflow, agent, tools }: ChatOptions): Promise<Workflow> {
  if (workflow !== undefined) return api.workflows.build(workflow);
  const own =
    tools ??
    (agent === undefined ? DEFAULT_TOOLS : ((await api.perform("showAgent", { name: agent })).tools ?? []));
  return BUILT_IN.agent.build({
    ...(agent === undefined ? { system: ASSISTANT } : { agent }),
    tools: [...MEMORY_TOOLS, ...own],
  });
}
