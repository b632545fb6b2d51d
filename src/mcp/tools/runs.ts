import { z } from "zod";
import { nestCaps, parseArguments, signatureOf } from "../../api/arguments.js";
import { outputText, statusLine } from "../../api/result-text.js";
import { OPERATIONS } from "../../operations/all.js";
import { mapFields } from "../../spec/data/fields.js";
import { pick } from "../../spec/objects.js";
import { oneLine } from "../../spec/values.js";
import { markSeen, replyToCancel, replyToResume, replyToWait } from "../follow-run.js";
import { PAGE_FIELD, pagedText, pageOf } from "../pages.js";
import { toolCall } from "../remedy-tools.js";
import { type McpTool, textReply } from "../tool.js";
import { RUN_FIELDS, waitSchema } from "./options.js";

const run = { type: "string", description: "The run's id" } as const;
const PARTS = ["output", "route", "failures", "waiting", "sources"] as const;
const FILTERS = pick(signatureOf(OPERATIONS.runs.input).fields, ["thread", "workflow", "status", "limit"]);

const waitingSchema = z.looseObject({ run: z.string(), waitSeconds: waitSchema });
const outputSchema = z.looseObject({ run: z.string(), part: z.enum(PARTS).default("output") });

export const RUN_TOOLS: McpTool[] = [
  {
    name: "run_wait",
    description:
      "Waits for a run that is running, and gives its result. It also picks up one that a restart interrupted.",
    fields: { run, ...pick(RUN_FIELDS, ["waitSeconds"]) },
    required: ["run"],
    does: "runs",
    call(args, call) {
      const { run, waitSeconds } = parseArguments(waitingSchema, args);
      return replyToWait(call, run, waitSeconds);
    },
  },
  {
    name: "run_resume",
    description:
      "Continues a run that was cancelled, failed or reached a cap, and pays only for what is left.",
    fields: {
      run,
      ...pick(signatureOf(OPERATIONS.resume.input).fields, ["retryFailed"]),
      ...pick(RUN_FIELDS, ["waitSeconds", "concurrency", "maxCalls", "maxTokens", "maxUsd", "timeout"]),
    },
    required: ["run"],
    does: "runs",
    call(args, call) {
      const { run, waitSeconds, ...flat } = parseArguments(waitingSchema, args);
      return replyToResume(call, { run, ...nestCaps(flat) }, waitSeconds);
    },
  },
  {
    name: "run_cancel",
    description:
      "Stops a run, and so its spending. Nothing else does. Its work is kept, and run_resume continues it.",
    fields: { run },
    required: ["run"],
    does: "adds",
    call: (args, call) => replyToCancel(call, parseArguments(waitingSchema, args).run),
  },
  {
    name: "run_list",
    description: "Lists runs, the newest first. Use it to find a run whose id you have lost.",
    fields: { ...mapFields(FILTERS, (type) => ({ ...type, description: undefined })), ...PAGE_FIELD },
    required: [],
    does: "reads",
    async call({ page, ...filter }, { api }) {
      const runs = await api.perform("runs", filter);
      const lines = runs.map(({ run, status, workflow, thread, createdAt, goal }) => {
        const created = new Date(createdAt).toISOString();
        return [status, `run ${run}`, workflow, `thread ${oneLine(thread, 256)}`, created, goal].join(" · ");
      });
      return textReply(pagedText(lines.join("\n") || "No run matches.", page));
    },
  },
  {
    name: "run_output",
    description:
      "Reads a run's output page by page, without waiting. Use it when a result says that there is more.",
    fields: { run, ...PAGE_FIELD, part: { type: "string", enum: [...PARTS] } },
    required: ["run"],
    does: "reads",
    async call(args, call) {
      const { run, part, page: wanted } = parseArguments(outputSchema, args);
      const result = await call.api.perform("show", { run });
      markSeen(call, result);
      const whole =
        part === "output"
          ? outputText(result.output)
          : (result[part] ?? []).map((entry) => JSON.stringify(entry)).join("\n");
      const { text, page, pages } = pageOf(whole, wanted);
      const next =
        page < pages ? `For more, call ${toolCall("run_output", { ...args, page: page + 1 })}.` : null;
      const header = `${statusLine(result)}\nPage ${page} of ${pages} of its ${part}.${next ? ` ${next}` : ""}`;
      const structuredContent = { status: result.status, run, part, page, pages, next, text };
      return { ...textReply(`${header}\n\n${text}`), structuredContent };
    },
  },
];
