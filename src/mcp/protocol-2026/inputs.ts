/** Puts what a run needs of its client as input requests, and reads the responses. Calls and tasks share this. */
import type { InputRequest } from "@modelcontextprotocol/server";
import { z } from "zod";
import type { Answer } from "../../runs/observer.js";
import type { Result } from "../../spec/run/result.js";
import { isPending, type Waiting } from "../../spec/run/waiting.js";
import { answerFrom, formFor } from "../forms.js";
import type { Form, FormResponse, SamplingRequest } from "../protocol.js";
import type { RequestHost } from "./request-host.js";

/** The most forms that a user is shown at once. The others follow. */
const MAX_FORMS = 20;

const formResponse = z.object({
  action: z.enum(["accept", "decline", "cancel"]),
  content: z.looseObject({}).optional(),
});

export function formResponseIn(response: unknown): FormResponse | undefined {
  return formResponse.safeParse(response).data;
}

export function formRequest(form: Form): InputRequest {
  return { method: "elicitation/create", params: { mode: "form", ...form } } as InputRequest;
}

/** `refusal` says why the last answer was not accepted. */
export function requestFor(waiting: Waiting, refusal?: string): InputRequest {
  const form = formFor(waiting, true) as Form;
  return formRequest({ ...form, message: refusal ? `${refusal}\n\n${form.message}` : form.message });
}

export function samplingRequest(params: SamplingRequest): InputRequest {
  return { method: "sampling/createMessage", params };
}

/** The requests of a waiting run that this client can put to its user. */
export function askable({ status, waiting }: Result, host: RequestHost, dismissed: string[] = []): Waiting[] {
  if (status !== "waiting" || !host.hasForms) return [];
  return waiting
    .filter((one) => isPending(one) && formFor(one, true) && !dismissed.includes(one.id))
    .slice(0, MAX_FORMS);
}

/** Sorts the responses to these forms into answers, and the ids of the requests that the user has left open. */
export function readForms(
  forms: Record<string, Waiting>,
  responses: Record<string, unknown>,
  host: RequestHost,
): { answers: Answer[]; dismissed: string[] } {
  const read = Object.entries(forms).flatMap(([key, waiting]) => {
    const response = formResponseIn(responses[key]);
    return response ? [{ id: waiting.id, answer: answerFrom(response, waiting, host, true) }] : [];
  });
  return {
    answers: read.flatMap(({ answer }) => answer ?? []),
    dismissed: read.flatMap(({ id, answer }) => (answer ? [] : id)),
  };
}
