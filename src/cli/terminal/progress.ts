import { messageWithCommand } from "../../api/remedy-commands.js";
import { type BatchProgress, describeRound } from "../../spec/run/batch.js";
import type { OutageNotice, RunEvent } from "../../spec/run/events.js";
import type { Hop } from "../../spec/transition.js";
import { clip, formatDuration, formatUsd } from "../../spec/values.js";
import { BatchLines } from "./batch-lines.js";
import { colorize, note, stripControls } from "./output.js";

const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const REDRAW_MS = 100;
/** How often a map's progress is logged when stderr is not a terminal. */
const LOG_MS = 10_000;
const BAR_WIDTH = 20;
const REPLY_ROWS = 10;

type Items = Extract<RunEvent, { type: "item" }>;

export function hopText({ from, to, why, overridden, error, within }: Hop): string {
  const remarks = [
    why,
    overridden && `the model had proposed "${overridden}" instead`,
    error && `${from} failed: ${error}`,
  ];
  return `${within ? `${within}: ` : ""}${from} → ${to}${remarks.some(Boolean) ? `  (${remarks.filter(Boolean).join("; ")})` : ""}`;
}

export function offlineRemark(provider: string): string {
  return provider === "offline" ? " (the offline model only picks sentences from its input)" : "";
}

/** Logs a run's route to stderr. On a terminal, it also draws a live status line and the streaming replies. */
export class Progress {
  readonly isLive = process.stderr.isTTY;
  readonly #timer = setInterval(() => this.#draw(), this.isLive ? REDRAW_MS : LOG_MS).unref();
  #node = "";
  #frame = 0;
  #isPaused = false;
  #hasEnded = false;
  #usd: number | null = 0;
  #items: Items | undefined;
  #outage: OutageNotice | undefined;
  #batch: BatchProgress | undefined;
  readonly #batchLines = new BatchLines();
  /** The text so far of each reply that is being streamed, by call path. */
  readonly #replies = new Map<string, { agent: string; text: string }>();
  readonly #delays = new Set<string>();
  /** How many lines of the live display are above the cursor. */
  #linesAbove = 0;
  /** Recent item counts. Older ones would skew the estimate, as a resume replays many items at once. */
  #samples: { at: number; count: number }[] = [];

  readonly onEvent = (event: RunEvent): void => {
    if (event.type === "start") {
      // A run that is woken for its next round starts again.
      const isWoken = this.#batch !== undefined;
      this.#batch = undefined;
      if (isWoken) return;
      const provider = `${event.provider}${offlineRemark(event.provider)}`;
      this.#log(`${event.resumed ? "Resuming" : "Running"} ${event.workflow} as ${event.run} on ${provider}`);
    } else if (event.type === "warning") {
      this.#clear();
      note(messageWithCommand(event), "yellow");
    } else if (event.type === "node") {
      this.#node = event.node;
      this.#items = undefined;
      this.#samples = [];
    } else if (event.type === "route") {
      if (this.#items?.node === [event.within, event.from].filter(Boolean).join("/")) {
        this.#log(`  ${this.#items.node}: ${countsText(this.#items)}`);
      }
      this.#log(`  ${hopText(event)}`);
    } else if (event.type === "token") {
      const text = `${this.#replies.get(event.path)?.text ?? ""}${event.text}`;
      this.#replies.set(event.path, { agent: event.agent, text });
    } else if (event.type === "delay") {
      this.#replies.delete(event.path);
      // A map can hit the same outage hundreds of times, so each kind of delay is logged once.
      if (!this.#delays.has(event.kind)) this.#log(`  ${event.message}`);
      this.#delays.add(event.kind);
    } else if (event.type === "outage") {
      this.#outage = event.state === "waiting" ? event : undefined;
      this.#replies.clear();
      this.#samples = [];
      this.#clear();
      note(`  ${event.message}`, this.#outage ? "yellow" : "dim");
    } else if (event.type === "batch") {
      this.#batch = event;
      this.#items = undefined;
      for (const line of this.#batchLines.linesFor(event)) this.#log(line);
    } else if (event.type === "progress") {
      this.#log(`  ${event.message}`);
    } else if (event.type === "model") {
      this.#replies.delete(event.path);
      this.#usd = event.usage.usd;
    } else if (event.type === "item") {
      this.#items = event;
    }
  };

  /** Hides the live display while `work` uses the terminal. */
  async pauseFor<T>(work: () => Promise<T>): Promise<T> {
    this.#clear();
    this.#isPaused = true;
    return work().finally(() => (this.#isPaused = false));
  }

  end(): void {
    clearInterval(this.#timer);
    if (!this.#hasEnded) this.#clear();
    this.#hasEnded = true;
  }

  #log(text: string): void {
    this.#clear();
    note(text, "dim");
  }

  #clear(): void {
    if (this.isLive)
      process.stderr.write(`\r${this.#linesAbove > 0 ? `\x1b[${this.#linesAbove}A` : ""}\x1b[J`);
    this.#linesAbove = 0;
  }

  #draw(): void {
    if (this.#isPaused) return;
    const work = this.#items ? this.#itemsText(this.#items) : formatUsd(this.#usd);
    const asleep =
      this.#batch && `${describeRound(this.#batch)}, ${formatDuration(Date.now() - this.#batch.startedAt)}`;
    const status = this.#outage ? `${work}, waiting for ${this.#outage.model}` : (asleep ?? work);
    if (!this.isLive) {
      if (this.#items) note(`  ${this.#node}: ${status}`);
      return;
    }
    const width = Math.max(20, (process.stderr.columns || 80) - 3);
    const replies = this.#replyLines(width).map((line) => colorize("dim", `  ${line}`));
    const line = `${colorize("cyan", FRAMES[this.#frame++ % FRAMES.length] ?? "")} ${clip(stripControls(`${this.#node}  ${status}`), width)}`;
    this.#clear();
    // With wrapping off, a line of wide characters is cut instead of taking a second row.
    process.stderr.write(`\x1b[?7l${[...replies, line].join("\n")}\x1b[?7h`);
    this.#linesAbove = replies.length;
  }

  /** The last lines of one reply, or a line for each of several. */
  #replyLines(width: number): string[] {
    const rows = Math.max(1, Math.min(REPLY_ROWS, (process.stderr.rows || 24) - 2));
    const replies = Array.from(this.#replies.values(), ({ agent, text }) => ({
      agent,
      text: stripControls(text.slice(-4000)),
    }));
    if (replies.length !== 1) {
      return replies.slice(0, rows).map(({ agent, text }) => {
        const room = Math.max(1, width - agent.length - 2);
        return `${stripControls(agent)}: ${text.replace(/\s+/g, " ").slice(-room)}`;
      });
    }
    const row = new RegExp(`.{1,${width}}(?= |$)|.{1,${width}}`, "gmu");
    return replies[0]?.text.replaceAll("\t", " ").match(row)?.slice(-rows) ?? [];
  }

  #itemsText(items: Items): string {
    const count = items.done + items.failed;
    const at = performance.now();
    this.#samples = [...this.#samples.filter((sample) => at - sample.at < 60_000), { at, count }];
    const since = this.#samples[0] ?? { at, count };
    const leftMs = ((items.total - count) * (at - since.at)) / (count - since.count);
    const left = count > since.count ? `, ${formatDuration(leftMs)} left` : "";
    const filled = Math.floor((BAR_WIDTH * count) / items.total);
    const bar = this.isLive ? `${"█".repeat(filled)}${"░".repeat(BAR_WIDTH - filled)} ` : "";
    return `${bar}${countsText(items)}, ${formatUsd(this.#usd)}${left}`;
  }
}

function countsText({ done, failed, total }: Items): string {
  return `${done}/${total} done, ${failed} failed`;
}
