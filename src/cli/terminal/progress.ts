import { messageWithCommand } from "../../api/remedy-commands.js";
import type { RunEvent } from "../../spec/run/events.js";
import type { Hop } from "../../spec/transition.js";
import { clip, formatUsd } from "../../spec/values.js";
import { harmless, note, paint } from "./output.js";

const FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const REDRAW_MS = 100;
/** Where stderr is a log, a map reports this often. */
const LOG_MS = 10_000;
const BAR_WIDTH = 20;
const REPLY_ROWS = 10;

type Items = Extract<RunEvent, { type: "item" }>;

export function hopText({ from, to, why, overridden, error, within }: Hop): string {
  const remarks = [
    why,
    overridden && `overrides the proposal "${overridden}"`,
    error && `${from} failed: ${error}`,
  ];
  return `${within ? `${within}: ` : ""}${from} → ${to}${remarks.some(Boolean) ? `  (${remarks.filter(Boolean).join("; ")})` : ""}`;
}

/** Shows a run on stderr: the route as it is taken and, on a terminal, below it a live line and the replies as they come. */
export class Progress {
  readonly isLive = process.stderr.isTTY;
  readonly #timer = setInterval(() => this.#draw(), this.isLive ? REDRAW_MS : LOG_MS).unref();
  #node = "";
  #frame = 0;
  #isAside = false;
  #usd: number | null = 0;
  #items: Items | undefined;
  /** The end of each reply that is being streamed, by its path. */
  readonly #replies = new Map<string, { agent: string; text: string }>();
  readonly #delays = new Set<string>();
  /** How many lines the live part has above the cursor. */
  #above = 0;
  /** When recent items ended. A resume answers many at once from the journal, so older ones would mislead. */
  #pace: { at: number; count: number }[] = [];

  readonly onEvent = (event: RunEvent): void => {
    if (event.type === "start") {
      const offline =
        event.provider === "offline" ? " (no endpoint is set, so it only selects sentences)" : "";
      this.#log(
        `${event.resumed ? "Resuming" : "Running"} ${event.workflow} as ${event.run} on ${event.provider}${offline}`,
      );
    } else if (event.type === "warning") {
      this.#clear();
      note(messageWithCommand(event), "yellow");
    } else if (event.type === "node") {
      this.#node = event.node;
      this.#items = undefined;
      this.#pace = [];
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
      // A map can meet one outage hundreds of times.
      const kind = event.message.replace(/\d+/g, "");
      if (!this.#delays.has(kind)) this.#log(`  ${event.message}`);
      this.#delays.add(kind);
    } else if (event.type === "model") {
      this.#replies.delete(event.path);
      this.#usd = event.usage.usd;
    } else if (event.type === "item") {
      this.#items = event;
    }
  };

  /** Leaves the terminal to something else for a while. */
  async aside<T>(work: () => Promise<T>): Promise<T> {
    this.#clear();
    this.#isAside = true;
    return work().finally(() => (this.#isAside = false));
  }

  end(): void {
    clearInterval(this.#timer);
    this.#clear();
  }

  #log(text: string): void {
    this.#clear();
    note(text, "dim");
  }

  #clear(): void {
    if (this.isLive) process.stderr.write(`\r${this.#above > 0 ? `\x1b[${this.#above}A` : ""}\x1b[J`);
    this.#above = 0;
  }

  #draw(): void {
    if (this.#isAside) return;
    const status = this.#items ? this.#itemsText(this.#items) : formatUsd(this.#usd);
    if (!this.isLive) {
      if (this.#items) note(`  ${this.#node}: ${status}`);
      return;
    }
    const width = Math.max(20, (process.stderr.columns || 80) - 3);
    const replies = this.#replyLines(width).map((line) => paint("dim", `  ${line}`));
    const line = `${paint("cyan", FRAMES[this.#frame++ % FRAMES.length] ?? "")} ${clip(harmless(`${this.#node}  ${status}`), width)}`;
    this.#clear();
    // With wrapping off, a line of wide characters is cut instead of taking a second row.
    process.stderr.write(`\x1b[?7l${[...replies, line].join("\n")}\x1b[?7h`);
    this.#above = replies.length;
  }

  /** The last lines of one reply, or a line for each of several. */
  #replyLines(width: number): string[] {
    const rows = Math.max(1, Math.min(REPLY_ROWS, (process.stderr.rows || 24) - 2));
    const replies = Array.from(this.#replies.values(), ({ agent, text }) => ({
      agent,
      text: harmless(text.slice(-4000)),
    }));
    if (replies.length !== 1) {
      return replies
        .slice(0, rows)
        .map(
          ({ agent, text }) =>
            `${harmless(agent)}: ${text.replace(/\s+/g, " ").slice(-Math.max(1, width - agent.length - 2))}`,
        );
    }
    const wrapped = replies[0]?.text
      .replaceAll("\t", " ")
      .match(new RegExp(`.{1,${width}}(?= |$)|.{1,${width}}`, "gmu"));
    return (wrapped ?? []).slice(-rows);
  }

  #itemsText(items: Items): string {
    const count = items.done + items.failed;
    const at = performance.now();
    this.#pace = [...this.#pace.filter((sample) => at - sample.at < 60_000), { at, count }];
    const since = this.#pace[0] ?? { at, count };
    const left =
      count > since.count
        ? `, ${duration(((items.total - count) * (at - since.at)) / (count - since.count))} left`
        : "";
    const filled = Math.floor((BAR_WIDTH * count) / items.total);
    const bar = this.isLive ? `${"█".repeat(filled)}${"░".repeat(BAR_WIDTH - filled)} ` : "";
    return `${bar}${countsText(items)}, ${formatUsd(this.#usd)}${left}`;
  }
}

function countsText({ done, failed, total }: Items): string {
  return `${done}/${total} done, ${failed} failed`;
}

function duration(ms: number): string {
  const seconds = Math.ceil(ms / 1000);
  if (seconds < 90) return `${seconds} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
