import { randomBytes } from "node:crypto";
import { Api } from "../../api/api.js";
import type { Observer } from "../../runs/observer.js";

/** The commands of a chat. Most are an operation, shown as its own command shows it. */

import type { OperationName } from "../../operations/table.js";
import type { Context } from "../../settings/run-context.js";
import { threadSchema } from "../../settings/run-context.js";
import { AwfError, choices, parse } from "../../spec/errors.js";
import type { Result } from "../../spec/run/result.js";
import { plural } from "../../spec/values.js";
import { showWarning } from "../execute.js";
import { note, print, table } from "../terminal/output.js";
import { VIEWS } from "../views/table.js";
import type { View } from "../views/view.js";

export interface Chat {
  api: Api;
  thread: string;
  context: Context;
  /** Those that its agents have. */
  tools: string[];
  /** Does work that Ctrl-C can stop. */
  stoppable: (work: (signal: AbortSignal) => Promise<void>) => Promise<void>;
  /** Does a turn's work, and shows it. */
  take: (work: (observer: Observer) => Promise<Result>) => Promise<void>;
}

type Slash = [usage: string, description: string, act: (chat: Chat, words: string) => Promise<void>];

const SLASHES: Slash[] = [
  [
    "/memory [WORDS]",
    "List the stored facts, or those that match",
    (chat, matching) => show(chat, "memory", { ...whose(chat), matching }),
  ],
  ["/remember TEXT", "Store a fact", (chat, text) => show(chat, "addMemory", { ...whose(chat), text })],
  ["/forget NUMBER", "Delete a fact", forget],
  [
    "/consolidate",
    "Draw facts from the new turns",
    (chat) =>
      show(chat, "consolidateMemory", {
        thread: chat.thread,
        model: chat.context.model,
        caps: chat.context.caps,
      }),
  ],
  [
    "/blocks",
    "Show the thread's blocks",
    (chat) => show(chat, "blocks", { ...whose(chat), thread: chat.thread }),
  ],
  [
    "/history",
    "Show the thread's turns",
    (chat) => show(chat, "history", { ...whose(chat), thread: chat.thread, limit: Number.MAX_SAFE_INTEGER }),
  ],
  [
    "/threads",
    "List the threads",
    (chat) => show(chat, "threads", { namespace: chat.context.namespace ?? chat.api.settings.namespace }),
  ],
  ["/thread NAME", "Go to another thread", enter],
  ["/new", "Begin a new thread", (chat) => enter(chat, newThread())],
  ["/model [NAME]", "List the models, or give the thread one", chooseModel],
  ["/tools", "List the agent's tools", async ({ tools }) => print(tools.join(", ") || "It has none.")],
  [
    "/usage",
    "Show what the thread has spent",
    (chat) => show(chat, "usage", { thread: chat.thread, by: "model" }),
  ],
  [
    "/resume",
    "Go on with a turn that stopped or waits",
    async (chat) => {
      const run = await lastRun(chat);
      await chat.take((observer) => chat.api.perform("resume", { run, caps: chat.context.caps }, observer));
    },
  ],
  ["/cancel", "Drop a turn that waits", async (chat) => show(chat, "cancel", { run: await lastRun(chat) })],
  [
    "/help",
    "Show this list",
    async () =>
      print(table([...SLASHES.map(([usage, description]) => [usage, description]), ["/exit", "Leave"]])),
  ],
];

export async function runSlashCommand(chat: Chat, line: string): Promise<void> {
  const [, name = "", words = ""] = /^(\S+)\s*(.*)/s.exec(line) ?? [];
  const nameOf = ([usage]: Slash): string => usage.replace(/ .*/, "");
  const [usage, , act] = SLASHES.find((slash) => nameOf(slash) === name) ?? [];
  if (!act)
    throw new AwfError("bad_input", `There is no command ${name}. ${choices(SLASHES.map(nameOf), name)}`);
  if (!words && /^\S+ [A-Z]/.test(usage ?? "")) throw new AwfError("bad_input", `Give it as: ${usage}`);
  await act(chat, words);
}

export function newThread(): string {
  return `chat-${randomBytes(4).toString("hex")}`;
}

/** Makes a thread the conversation's, and says where it stands. */
export async function enter(chat: Chat, name: string): Promise<void> {
  const thread = parse(threadSchema, name, "bad_input", "Bad thread");
  const model = await chat.api.modelOn(thread, chat.context);
  const runs = await chat.api.runs.list({ thread });
  chat.thread = thread;
  const offline = model.provider === "offline" ? " (no endpoint is set, so it only selects sentences)" : "";
  note(
    `Thread ${thread} · ${runs.length > 0 ? plural(runs.length, "turn") : "new"} · ${model.name}${offline}`,
    "dim",
  );
}

async function chooseModel(chat: Chat, model: string): Promise<void> {
  if (!model) return show(chat, "models", {}).then(() => enter(chat, chat.thread));
  await show(chat, "setThreadModel", { thread: chat.thread, model });
  chat.context = { ...chat.context, model: undefined };
}

async function forget(chat: Chat, number: string): Promise<void> {
  if (!/^#?\d+$/.test(number))
    throw new AwfError("bad_input", "Give the fact's number, which /memory lists.");
  await show(chat, "forgetMemory", { ...whose(chat), id: Number(number.replace("#", "")) });
}

function whose({ context }: Chat): object {
  return { namespace: context.namespace };
}

async function lastRun({ api, thread }: Chat): Promise<string> {
  const [run] = await api.runs.list({ thread, limit: 1 });
  if (run?.resumable || run?.status === "running") return run.id;
  throw new AwfError("not_found", "No turn of this thread is unfinished.");
}

function show({ api, stoppable }: Chat, name: OperationName, input: Record<string, unknown>): Promise<void> {
  return stoppable(async (signal) =>
    (VIEWS[name] as View).show(await api.perform(name, input, { signal, onEvent: showWarning }), input),
  );
}
