/** The forms in which a host asks its user for approvals and answers. */
import type { Answer, AskUser } from "../runs/observer.js";
import type { Fields, JsonSchema } from "../spec/data/fields.js";
import { mapValues, pick } from "../spec/objects.js";
import { type Decision, describeCall, type Waiting } from "../spec/run/waiting.js";
import { asText } from "../spec/values.js";
import type { Host } from "./host.js";
import type { Form, FormResponse, InputSchema } from "./protocol.js";

const TEXT_ANSWER: InputSchema = {
  type: "object",
  properties: { answer: { type: "string", title: "Your answer" } },
  required: ["answer"],
};

const FORM_KEYWORDS = [
  "type",
  "description",
  "enum",
  "default",
  "minimum",
  "maximum",
  "minLength",
  "maxLength",
];

export function approvalForm(call: { tool: string; args: unknown }): Form {
  const properties = {
    approve: { type: "boolean", title: "Approve this call", default: false },
    reason: { type: "string", title: "If not, why" },
  };
  return {
    message: `awf wants to call: ${describeCall(call)}`,
    requestedSchema: { type: "object", properties, required: ["approve"] },
  };
}

/** Returns `undefined` if the user has dismissed the form. */
export function decisionIn(response: FormResponse | undefined): Decision | undefined {
  if (!response || response.action === "cancel") return undefined;
  return {
    approved: response.action === "accept" && response.content?.approve === true,
    reason: asText(response.content?.reason) || undefined,
  };
}

/** Returns `undefined` for a request that a person settles only with a command. With `isTyped`, the form follows a question's type. */
export function formFor(waiting: Waiting, isTyped: boolean): Form | undefined {
  if (waiting.kind === "approval") return approvalForm(waiting);
  if (waiting.kind !== "question") return undefined;
  const typed = isTyped ? typedFields(waiting.type) : undefined;
  const needsJson = isTyped && !typed && (waiting.type.type === "array" || waiting.type.type === "object");
  return {
    message: `${waiting.question}${needsJson ? "\n\nWrite your answer as JSON." : ""}`,
    requestedSchema: typed ?? TEXT_ANSWER,
  };
}

/** Returns `undefined` if the request stays open. */
export function answerFrom(
  response: FormResponse | undefined,
  waiting: Waiting,
  host: Pick<Host, "name">,
  isTyped: boolean,
): Answer | undefined {
  const { id } = waiting;
  if (waiting.kind === "approval") {
    const value = decisionIn(response);
    return value && { id, kind: "approval", value, by: `the user of ${host.name ?? "an MCP host"}` };
  }
  if (waiting.kind !== "question" || response?.action !== "accept") return undefined;
  const fields = isTyped && waiting.type.type === "object" && typedFields(waiting.type)?.properties;
  const { content = {} } = response;
  return { id, kind: "question", value: fields ? pick(content, Object.keys(fields)) : content.answer };
}

/** A form can hold only texts, numbers, booleans and choices. An object of those has a field for each. */
function typedFields(type: JsonSchema): InputSchema | undefined {
  const { properties: given = {}, required = [] } =
    type.type === "object" ? type : { properties: { answer: type }, required: ["answer"] };
  // A choice among texts need not name its type, which a form's field must.
  const properties = mapValues(
    given as Fields,
    (field): JsonSchema =>
      field.enum?.every((choice) => typeof choice === "string") ? { ...field, type: "string" } : field,
  );
  const types = Object.values(properties);
  if (types.length === 0 || !types.every(fitsForm)) return undefined;
  return {
    type: "object",
    properties: mapValues(properties, (field) => pick(field, FORM_KEYWORDS)),
    required,
  };
}

function fitsForm({ type, enum: choices }: JsonSchema): boolean {
  return type === "string" || (!choices && (type === "number" || type === "integer" || type === "boolean"));
}

/** Asks while a run goes on. Clients of the first release fill in one text, so these forms are not typed. */
export function askInHost(host: Host): AskUser {
  return async (waiting, { refusal, signal }) => {
    const form = formFor(waiting, false);
    // A client that gives the same bad answer every time is not asked again.
    return form && !refusal ? answerFrom(await host.showForm(form, signal), waiting, host, false) : undefined;
  };
}
