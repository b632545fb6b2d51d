/** Turns an A2A or chat message into a workflow's input, or into the answer to a run's question. */

import { nestCaps, parseArguments, workflowSignature } from "../api/arguments.js";
import { guestArguments } from "../api/guest-arguments.js";
import { reasonForGuest } from "../api/remedy-commands.js";
import type { CatalogEntry } from "../graphs/all.js";
import type { StartRequest } from "../runs/start.js";
import { type Caller, lowerCaps } from "../settings/caller.js";
import { type Caps, capsSchema } from "../spec/caps.js";
import { isFreeText } from "../spec/data/fields.js";
import { AwfError, parse } from "../spec/errors.js";
import { pick } from "../spec/objects.js";
import type { Result } from "../spec/run/result.js";
import type { Waiting } from "../spec/run/waiting.js";

/** The input that receives a message's text: `goal`, or else the only required text field. */
export function textField(entry: CatalogEntry): string | undefined {
  const { fields, required } = workflowSignature(entry);
  const texts = required.filter((name) => isFreeText(fields[name] ?? {}));
  return Object.hasOwn(fields, "goal") ? "goal" : texts.length === 1 ? texts[0] : undefined;
}

/**
 * Builds a start request from a text and named arguments, which can include caps. Some clients put their extra
 * options at the top level of the request, the `envelope`, so a cap there applies too.
 */
export function startFromMessage(
  caller: Caller,
  entry: CatalogEntry,
  text: string,
  given: object,
  envelope: object,
): StartRequest {
  const { caps: ownCaps = {}, ...args } = nestCaps(given) as { caps?: unknown };
  const field = textField(entry);
  if (text && field === undefined) {
    const names = Object.keys(workflowSignature(entry).fields).join(", ");
    const advice = `Give its arguments by name: ${names}.`;
    throw new AwfError(
      "bad_input",
      `${entry.build({}).spec.name} does not have exactly one text input to put the message in. ${advice}`,
    );
  }
  const fromText = text && field && { [field]: text };
  const { workflow, input } = guestArguments(caller, entry, { ...fromText, ...args });
  const caps = lowerCaps(parseArguments(capsSchema, ownCaps), capsIn(envelope));
  return { workflow, input: input ?? {}, context: { caps } };
}

/** A misspelt cap is refused, since ignoring it would leave the run without a limit. */
function capsIn(envelope: object): Caps {
  const misspelt = Object.keys(envelope).find(
    (key) => /^(caps|max_?(calls|usd))$/i.test(key) && !(key in capsSchema.shape),
  );
  if (misspelt)
    throw new AwfError(
      "bad_input",
      `"${misspelt}" is not read. Give a cap as maxCalls, maxTokens, maxUsd or timeout.`,
    );
  // A client may have a timeout of its own, such as "30s".
  const given = Object.entries(pick(envelope, Object.keys(capsSchema.shape))).filter(
    ([name, limit]) => name !== "timeout" || typeof limit === "number",
  );
  const caps = Object.fromEntries(given.filter(([, limit]) => limit !== null));
  return parse(capsSchema, caps, "bad_input", "Bad cap");
}

/** The question that a run waits on, if any. A guest may answer questions, but only a person may approve a call. */
export function questionOf({ status, waiting }: Result): Extract<Waiting, { kind: "question" }> | undefined {
  return status === "waiting" ? waiting.find((one) => one.kind === "question") : undefined;
}

/** The message for a run that has stopped: its question, or why it stopped and what the operator must decide. */
export function messageFor(result: Result): string | null {
  return questionOf(result)?.question ?? reasonForGuest(result);
}
