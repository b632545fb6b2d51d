import { messageOf } from "../../../spec/errors.js";
import type { HttpError } from "../../gateway/failures.js";
import type { ModelRequest } from "../../model.js";
import { type Quirk, quirkFromError, usesResponses } from "../../quirks.js";
import { chatRequest } from "./chat-request.js";
import type { Dialect, WireOptions, WireRequest } from "./common.js";
import { responsesRequest } from "./responses.js";

/** Builds a request for whichever of the two APIs the model takes. */
export function wireRequest(request: ModelRequest, sending: WireOptions, dialect: Dialect): WireRequest {
  const build = usesResponses(dialect, sending.lacks, request.tools.length > 0)
    ? responsesRequest
    : chatRequest;
  return build(request, sending, dialect);
}

export function rejectedFeature(error: HttpError, { features }: WireRequest): Quirk | undefined {
  const { status = 0 } = error;
  const mayNameFeature = [400, 404, 422, 500, 501].includes(status);
  const named = mayNameFeature ? quirkFromError(messageOf(error), features) : undefined;
  // A proxy may relay the advice to use the Responses API without offering that API itself.
  return named ?? (features.responses && [404, 405, 501].includes(status) ? "responses" : undefined);
}
