import { isUnfinished } from "../../spec/run/result.js";
/** The slash commands of a chat. Most perform an operation and print it as the matching awf command does. */

import { randomBytes } from "node:crypto";
import type { Api } from "../../api/api.js";
import type { OperationName } from "../../operations/all.js";
import type { Observer } from "../../runs/observer.js";
import { type Context, threadSchema } from "../../settings/run-context.js";
import { AwfError, choices, parse } from "../../spec/errors.js";
import type { Result } from "../../spec/run/result.js";
import { plural } from "../../spec/values.js";
import { showWarning } from "../execute.js";
import { note, print, table } from "../terminal/output.js";
import { offlineRemark } from "../terminal/progress.js";
import { VIEWS } from "../views/all.js";
import type { View } from "../views/view.js";

export interface Chat {
  api: Api;
  thread: string;
  context: Context;
  /** The names of the tools that the workflow's agents have. */
  tools: string[];
  /** Runs `work` with a signal that Ctrl-C aborts. */
  cancellable: (work: (signal: AbortSignal) => Promise<void>) => Promise<void>;
  /** Runs one turn and prints it. */
  runTurn: (work: (observer: Observer) => Promise<Result>) => Promise<void>;
}

type SlashCommand = [usage: string, description: string, action: (words: string) => Promise<void>];

function slashCommands(chat: Chat): SlashCommand[] {
  const { api, thread, tools } = chat;
  const { namespace, model, caps, account } = chat.context;
  const recall = (matching: string) => show(chat, "memory", { namespace, matching });
  const consolidate = () => show(chat, "consolidateMemory", { thread, model, caps, account });
  const history = () => show(chat, "history", { namespace, thread, limit: Number.MAX_SAFE_INTEGER });
  const threads = () => show(chat, "threads", { namespace: namespace ?? api.settings.namespace });
  return [
    ["/memory [WORDS]", "List the stored facts, or those that match", recall],
    ["/remember TEXT", "Store a fact", (text) => show(chat, "addMemory", { namespace, text })],
    ["/forget NUMBER", "Delete a fact", (number) => forget(chat, number)],
    ["/consolidate", "Extract facts from the new turns, and store them", consolidate],
    ["/blocks", "Show the thread's blocks", () => show(chat, "blocks", { namespace, thread })],
    ["/history", "Show the thread's turns", history],
    ["/threads", "List the threads", threads],
    ["/thread NAME", "Go to another thread", (name) => switchThread(chat, name)],
    ["/new", "Begin a new thread", () => switchThread(chat, newThread())],
    ["/model [NAME]", "List the models, or choose one for this thread", (name) => chooseModel(chat, name)],
    ["/tools", "List the agent's tools", async () => print(tools.join(", ") || "It has none.")],
    ["/usage", "Show what the thread has spent", () => show(chat, "usage", { thread, by: "model" })],
    ["/resume", "Continue a turn that has stopped or is waiting", () => resume(chat)],
    [
      "/cancel",
      "Discard a turn that is waiting",
      async () => show(chat, "cancel", { run: await lastRun(chat) }),
    ],
    ["/help", "Show this list", () => showHelp(chat)],
  ];
}

export async function runSlashCommand(chat: Chat, line: string): Promise<void> {
  const [, name = "", words = ""] = /^(\S+)\s*(.*)/s.exec(line) ?? [];
  const commands = slashCommands(chat);
  const names = commands.map(([usage]) => usage.replace(/ .*/, ""));
  const [usage = "", , action] = commands[names.indexOf(name)] ?? [];
  if (!action) throw new AwfError("bad_input", `There is no command ${name}. ${choices(names, name)}`);
  if (!words && /^\S+ [A-Z]/.test(usage)) throw new AwfError("bad_input", `Give it as: ${usage}`);
  await action(words);
}

async function showHelp(chat: Chat): Promise<void> {
  const rows = slashCommands(chat).map(([usage, description]) => [usage, description]);
  print(table([...rows, ["/exit", "Leave"]]));
}

export function newThread(): string {
  return `chat-${randomBytes(4).toString("hex")}`;
}

/** Switches the chat to a thread, and prints the thread's turn count and model. */
export async function switchThread(chat: Chat, name: string): Promise<void> {
  const thread = parse(threadSchema, name, "bad_input", "Bad thread");
  const model = await chat.api.modelOn(thread, chat.context);
  const runs = await chat.api.runs.list({ thread });
  chat.thread = thread;
  const turns = runs.length > 0 ? plural(runs.length, "turn") : "new";
  note(`Thread ${thread} · ${turns} · ${model.name}${offlineRemark(model.provider)}`, "dim");
}

async function chooseModel(chat: Chat, model: string): Promise<void> {
  if (!model) return show(chat, "models", {}).then(() => switchThread(chat, chat.thread));
  await show(chat, "setThreadModel", { thread: chat.thread, model });
  chat.context = { ...chat.context, model: undefined };
}

async function forget(chat: Chat, number: string): Promise<void> {
  if (!/^#?\d+$/.test(number))
    throw new AwfError("bad_input", "Give the fact's number, which /memory lists.");
  await show(chat, "forgetMemory", {
    namespace: chat.context.namespace,
    id: Number(number.replace("#", "")),
  });
}

async function resume(chat: Chat): Promise<void> {
  const run = await lastRun(chat);
  await chat.runTurn((observer) =>
    chat.api.perform("resume", { run, caps: chat.context.caps, account: chat.context.account }, observer),
  );
}

async function lastRun({ api, thread }: Chat): Promise<string> {
  const runs = await api.runs.list({ thread });
  const run = runs[0]?.resumable ? runs[0] : runs.find(isUnfinished);
  if (run) return run.id;
  throw new AwfError("not_found", "No turn of this thread is unfinished.");
}

function show(chat: Chat, name: OperationName, input: Record<string, unknown>): Promise<void> {
  return chat.cancellable(async (signal) =>
    (VIEWS[name] as View).show(await chat.api.perform(name, input, { signal, onEvent: showWarning }), input),
  );
}
