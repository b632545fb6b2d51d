import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text as readAll } from "node:stream/consumers";
import spawn from "cross-spawn";
import { MB, readText, statOf } from "../../files/text.js";
import { AwfError } from "../../spec/errors.js";
import { asText, isRecord, tryParseJson, valueAt } from "../../spec/values.js";
import type { ChatMessage, Model, ModelConnection, ModelReply, SendOptions } from "../model.js";
import { type AnthropicUsage, anthropicTokens, parseFinishReason } from "./shared/finish-and-usage.js";

/** Run `claude` as a plain model: no tools, MCP servers, settings, hooks or saved session. */
const FLAGS = [
  ["--print", "--verbose", "--output-format", "stream-json"],
  ["--tools", "", "--strict-mcp-config", "--setting-sources=", "--no-session-persistence"],
].flat();

/** The user's sign-in settings, as for Bedrock, Vertex or a gateway. The flags above exclude all others. */
const SIGN_IN_SETTINGS = [
  "apiKeyHelper",
  "awsAuthRefresh",
  "awsCredentialExport",
  "gcpAuthRefresh",
  "modelOverrides",
];

/** The last line that the command prints. */
interface ResultEvent {
  is_error?: boolean;
  subtype?: string;
  result?: string;
  errors?: string[];
  stop_reason?: string;
  api_error_status?: number | null;
  usage?: AnthropicUsage;
}

/** Uses an installed and signed-in `claude` command, started once for each request. */
export function claudeCliModel(connection: ModelConnection): Model {
  return {
    provider: "claude-cli",
    name: connection.model,
    lacks: ["tools", "images", "temperature"],
    unbounded:
      "runs through the claude command, which adds to the prompt and retries on its own. Cap calls or time instead",
    async reply({ messages }, sending) {
      // In an empty folder, the command finds no project instructions.
      const cwd = await mkdtemp(join(tmpdir(), "awf-claude-"));
      try {
        const system = messages.find(({ role }) => role === "system")?.content ?? "Answer the user.";
        await writeFile(join(cwd, "system.txt"), system);
        return toReply(await run(connection, cwd, transcriptOf(messages), sending));
      } finally {
        await rm(cwd, { recursive: true, force: true });
      }
    },
  };
}

/**
 * The command takes a single prompt. Encoding the conversation as JSON stops one message from posing as
 * another, and stops text from being read as a slash command or as an `@path` to a file.
 */
function transcriptOf(messages: ChatMessage[]): string {
  const turns = messages
    .filter(({ role }) => role !== "system")
    .map(({ role, content }) => ({ role, content }));
  const [only, other] = turns;
  if (only && !other && !/^\s*\/|@/.test(only.content)) return only.content;
  return `Reply to the last message of this conversation:\n${JSON.stringify(turns).replaceAll("@", "\\u0040")}`;
}

function readSignIn(): { variables: object; settings: object } {
  const file = join(process.env.CLAUDE_CONFIG_DIR || join(homedir(), ".claude"), "settings.json");
  const all = statOf(file)?.isFile() ? tryParseJson(readText(file, MB, "endpoint").trim() || "{}") : {};
  if (!isRecord(all))
    throw new AwfError(
      "endpoint",
      `${file} is not a JSON object, so the sign-in of claude cannot be read from it.`,
    );
  return {
    variables: isRecord(all.env) ? all.env : {},
    settings: Object.fromEntries(SIGN_IN_SETTINGS.map((key) => [key, all[key]])),
  };
}

async function run(
  { command = "claude", model, effort }: ModelConnection,
  cwd: string,
  prompt: string,
  sending: SendOptions,
): Promise<ResultEvent> {
  const { signal, outputLimit, onText } = sending;
  const { variables, settings } = readSignIn();
  await writeFile(join(cwd, "settings.json"), JSON.stringify(settings));
  const args = [
    ...FLAGS,
    `--settings=${join(cwd, "settings.json")}`,
    `--system-prompt-file=${join(cwd, "system.txt")}`,
    `--model=${model}`,
    ...(effort ? [`--effort=${effort}`] : []),
    ...(onText ? ["--include-partial-messages"] : []),
  ];
  const inherited = Object.entries(process.env).filter(([name]) => !/^(AWF_|OPENAI_|CLAUDECODE$)/.test(name));
  const limit = { CLAUDE_CODE_MAX_OUTPUT_TOKENS: String(outputLimit) };
  const env = { ...Object.fromEntries(inherited), ...variables, ...limit };
  const options = { cwd, env, signal, killSignal: "SIGKILL" as const };
  // On Windows, npm installs the command as claude.cmd, which Node's own spawn cannot start.
  const child = spawn(command, args, options) as ChildProcessWithoutNullStreams;
  // Ignore a broken pipe: a command that exits without reading its prompt reports its own error.
  child.stdin.on("error", () => {}).end(prompt);

  let outcome: ResultEvent | undefined;
  createInterface({ input: child.stdout }).on("line", (line) => {
    const event = tryParseJson(line);
    if (!isRecord(event)) return;
    if (event.type === "result") outcome = event;
    if (event.type === "stream_event" && valueAt(event, "event.delta.type") === "text_delta")
      onText?.(asText(valueAt(event, "event.delta.text")));
  });
  const [[code], stderr] = await Promise.all([once(child, "close"), readAll(child.stderr)]).catch(
    (error: NodeJS.ErrnoException) => {
      if (!["ENOENT", "EACCES"].includes(error.code ?? "")) throw error;
      throw new AwfError(
        "endpoint",
        `The command ${command} cannot be started (${error.code}). Install Claude Code, or set the command to its path, with no arguments.`,
      );
    },
  );
  if (outcome) return outcome;
  if (code === null) throw new Error(`${command} was killed`);
  throw new AwfError(
    "endpoint",
    `The command ${command} ended with ${code} and no result: ${stderr.trim().slice(-400)}`,
  );
}

function toReply(outcome: ResultEvent): ModelReply {
  const { is_error: isError, subtype, result = "", errors = [], usage } = outcome;
  const tokens = anthropicTokens(usage);
  if (!isError && subtype === "success")
    return { text: result, toolCalls: [], tokens, ...parseFinishReason(outcome.stop_reason) };

  const message = result || errors.join(" ") || asText(subtype);
  if (/output token maximum/.test(message)) return { text: "", toolCalls: [], tokens, cutOff: true };
  const isTransient = (outcome.api_error_status ?? 0) >= 429 && !/usage limit|hit your/i.test(message);
  if (!isTransient && /\/login|not logged in|limit reached|hit your .*limit/i.test(message)) {
    throw new AwfError(
      "endpoint",
      `The claude command answered: ${message}. Run claude once in a terminal to fix that.`,
    );
  }
  throw Object.assign(new Error(message), { status: outcome.api_error_status ?? undefined });
}
