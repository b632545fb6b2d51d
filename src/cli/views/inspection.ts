import { stringify } from "yaml";
import { outputText } from "../../api/result-text.js";
import type { ToolCall } from "../../models/model.js";
import { usageText } from "../../spec/run/result.js";
import { asText, formatUsd, plural } from "../../spec/values.js";
import { note, print, table } from "../terminal/output.js";
import { hopText } from "../terminal/progress.js";
import { runView } from "./result.js";
import type { Views } from "./view.js";

export const showDrawing = (drawing: string, { out }: Record<string, unknown>): void =>
  out ? note(`Wrote ${asText(out)}.`) : print(drawing);

export const INSPECTION_VIEWS = {
  progress: {
    command: "progress",
    show({ run, workflow, status, code, reason, usage, budgets, steps, at, activity, forked }) {
      const items =
        activity?.items &&
        `, ${activity.items.done} of ${activity.items.total} done, ${activity.items.failed} failed`;
      const origin = forked ? ` · forked from ${forked.run} at ${forked.step}` : "";
      print(`${workflow} · ${status} · run ${run} · ${usageText(usage)}${origin}`);
      const rows = steps.map((hop) => [`  ${hop.step}`, hopText(hop)]);
      if (at) rows.push([`  ${at.step}`, `${code === "queued" ? code : status}${items ?? ""}`]);
      print(table(rows));
      // A running run has a code only while it waits for a worker, a batch or an endpoint.
      if (status === "running" && code) print(reason ?? "");
      for (const { name, left, trips } of budgets)
        if (left < trips)
          print(`The budget "${name}" has been used ${trips - left} of ${plural(trips, "time")}.`);
    },
  },
  calls: {
    command: "calls list",
    show({ total, calls }, { offset = 0 }) {
      if (calls.length === 0) return note("There are no such calls.");
      const count = (amount: number | null): string => amount?.toLocaleString("en") ?? "";
      const rows = calls.map(({ path, name, model, state, inputTokens, outputTokens, usd, ms }) => [
        path,
        name,
        model ?? "tool",
        state,
        count(inputTokens),
        count(outputTokens),
        usd === null ? "" : formatUsd(usd),
        count(ms),
      ]);
      const head = ["path", "by", "model", "state", "input", "output", "cost", "ms"];
      print(table([head, ...rows], { numbersFrom: 4 }));
      const next = Number(offset) + calls.length;
      if (next < total) note(`It has ${plural(total, "call")}. For the next, add: --offset ${next}`);
    },
  },
  showCall: {
    command: "calls show",
    show({ messages = [], reply, args, result, error }) {
      const withCalls = (text: string, calls: ToolCall[] = []): string =>
        [text, ...calls.map(({ name, args }) => `${name} ${asText(args)}`)].filter(Boolean).join("\n");
      const prompt = messages.map((message) => [
        message.role,
        withCalls(message.content, message.role === "assistant" ? message.toolCalls : []),
      ]);
      const rest = { arguments: args, reply: reply && withCalls(reply.text, reply.toolCalls), result, error };
      const parts = [...prompt, ...Object.entries(rest)].filter(([, value]) => value !== undefined);
      print(parts.map(([title, value]) => `── ${asText(title)}\n${outputText(value)}`).join("\n\n"));
    },
  },
  state: { command: "state", show: (snapshot) => print(stringify(snapshot, { lineWidth: 0 }).trimEnd()) },
  fork: { command: "fork", executesRun: true, ...runView },
  panel: { command: "panel", show: showDrawing },
} satisfies Partial<Views>;
