import { withCaps, workflowSignature } from "../api/arguments.js";
import { guestArguments } from "../api/guest-arguments.js";
import { reasonWithCommand } from "../api/remedy-commands.js";
import type { Entry } from "../graphs/catalog.js";
import type { StartRequest } from "../runs/start.js";
import type { Caller } from "../settings/caller.js";
import type { Caps } from "../spec/caps.js";
import { capsSchema } from "../spec/caps.js";
import { isFreeText } from "../spec/data/fields.js";
import { AwfError, parse } from "../spec/errors.js";
import { pick } from "../spec/objects.js";
import type { Result } from "../spec/run/result.js";
import type { Waiting } from "../spec/run/waiting.js";

/** What A2A and the chat API make of a message: a workflow's input, or the answer to a run's question. */

/** The input that takes a message's text: the goal, or else the only text that is required. */
export function textField(entry: Entry): string | undefined {
  const { fields, required } = workflowSignature(entry);
  const texts = required.filter((name) => isFreeText(fields[name] ?? {}));
  return Object.hasOwn(fields, "goal") ? "goal" : texts.length === 1 ? texts[0] : undefined;
}

/**
 * The start of a run from a text and named arguments, which can include caps. Clients also put their own options
 * into the request's `envelope`, and a cap there holds too.
 */
export function startFromMessage(
  caller: Caller,
  entry: Entry,
  text: string,
  given: object,
  envelope: object,
): StartRequest {
  const { caps: ownCaps = {}, ...args } = withCaps(given) as { caps?: unknown };
  const field = textField(entry);
  if (text && field === undefined) {
    const names = Object.keys(workflowSignature(entry).fields).join(", ");
    throw new AwfError(
      "bad_input",
      `${entry.build({}).spec.name} has no one input that takes a text. Give its arguments by name: ${names}.`,
    );
  }
  const { workflow, input } = guestArguments(caller, entry, {
    ...(text && field && { [field]: text }),
    ...args,
  });
  const caps = { ...parse(capsSchema, ownCaps, "bad_input", "Bad arguments") };
  for (const [name, limit] of capsIn(envelope)) caps[name] = Math.min(limit, caps[name] ?? limit);
  return { workflow, input: input ?? {}, context: { caps } };
}

/** A cap that is spelt otherwise is refused, since ignoring it would leave the run without a limit. */
function capsIn(envelope: object): [keyof Caps, number][] {
  const misspelt = Object.keys(envelope).find(
    (key) => /^(caps|max_?(calls|usd))$/i.test(key) && !(key in capsSchema.shape),
  );
  if (misspelt)
    throw new AwfError(
      "bad_input",
      `"${misspelt}" is not read. Give a cap as maxCalls, maxTokens, maxUsd or timeout.`,
    );
  const caps = Object.entries(pick(envelope, Object.keys(capsSchema.shape))).filter(
    ([, limit]) => limit !== null,
  );
  return Object.entries(parse(capsSchema, Object.fromEntries(caps), "bad_input", "Bad cap")) as [
    keyof Caps,
    number,
  ][];
}

/** A caller may answer a question. An approval is for a person. */
export function questionOf({ status, waiting }: Result): Extract<Waiting, { kind: "question" }> | undefined {
  return status === "waiting" ? waiting.find((one) => one.kind === "question") : undefined;
}

/** What a caller is told of a run that has stopped: its question, or why it stopped and what the operator must decide. */
export function messageFor(result: Result): string | null {
  return (
    questionOf(result)?.question ?? (result.status === "waiting" ? reasonWithCommand(result) : result.reason)
  );
}
