import { withCaps, workflowSignature } from "../api/arguments.js";
import { guestArguments } from "../api/guest-arguments.js";
import type { Engine } from "../api/open.js";
import type { Entry } from "../graphs/catalog.js";
import type { Start } from "../runs/start.js";
import { contextSchema } from "../settings/run-context.js";
import { isFreeText } from "../spec/data/fields.js";
import { AwfError, parse } from "../spec/errors.js";
import type { Result } from "../spec/run/result.js";
import type { Waiting } from "../spec/run/waiting.js";
import { isPending } from "../spec/run/waiting.js";

/** What both fronts make of a message: a workflow's input, and the answer to a run's question. */

/** The input that takes a message's text: the goal, or else the only text that is required. */
export function textField(entry: Entry): string | undefined {
  const { fields, required } = workflowSignature(entry);
  const texts = required.filter((name) => isFreeText(fields[name] ?? {}));
  return Object.hasOwn(fields, "goal") ? "goal" : texts.length === 1 ? texts[0] : undefined;
}

/** The start of a run from a text, with any further arguments and caps beside it. */
export function startFrom(engine: Engine, entry: Entry, text: string, given: object): Start {
  const { caps, ...args } = withCaps(given) as { caps?: unknown };
  const field = textField(entry);
  if (text && field === undefined) {
    const names = Object.keys(workflowSignature(entry).fields).join(", ");
    throw new AwfError(
      "bad_input",
      `${entry.build({}).spec.name} has no one input that takes a text. Give its arguments by name: ${names}.`,
    );
  }
  const { workflow, input } = guestArguments(engine, entry, {
    ...(text && field && { [field]: text }),
    ...args,
  });
  return {
    workflow,
    input: input ?? {},
    context: parse(contextSchema, { caps }, "bad_input", "Bad arguments"),
  };
}

/** A caller may answer a question. An approval is for a person. */
export function questionOf({ status, waiting }: Result): Extract<Waiting, { kind: "question" }> | undefined {
  return status === "waiting" ? waiting.find((one) => one.kind === "question") : undefined;
}

/** Whether a run would go on if it were resumed: its process has stopped, or nothing that it waits for is open any more. */
export function isStalled({ status, code, waiting }: Result): boolean {
  if (status === "waiting") return !waiting.some(isPending);
  return status === "interrupted" && ["interrupted", "closed", "store"].includes(code ?? "");
}
