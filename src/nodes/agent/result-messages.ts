/** Turns the results of one turn's tool calls into the messages that the model gets. */
import { type ChatMessage, IMAGE_TOKENS } from "../../models/model.js";
import type { ResultWithImages } from "../../tools/image-results.js";
import { MAX_RESULT_LENGTH, type ResultPager } from "../../tools/paging.js";
import { TOOL_LOOP } from "./prepare.js";

/** The most bytes in one turn's results, which is what the plan counts. A character takes at most three bytes. */
export const MAX_TURN_RESULT_BYTES = TOOL_LOOP.maxCallsPerTurn * 3 * MAX_RESULT_LENGTH;
const MAX_IMAGES = 8;
/** Every request of a step repeats its images, and providers limit the size of a request. */
const MAX_STEP_IMAGE_LENGTH = 20_000_000;
/** Room for the message that carries the images. */
const NOTE_BYTES = 1000;

/** Most APIs take images only from the user, so those follow the results in a message of their own. They are added to `stepImages`. */
export function resultMessages(
  calls: { id: string }[],
  results: (string | ResultWithImages)[],
  pager: ResultPager,
  stepImages: string[],
  maxResultBytes = Infinity,
): ChatMessage[] {
  const maxBytes = Math.floor(maxResultBytes / calls.length);
  // Images get only what the texts cannot use of the bytes that the plan counts.
  const textBytes = calls.length * Math.min(maxBytes, 3 * MAX_RESULT_LENGTH) + NOTE_BYTES;
  const room = Math.min(
    MAX_IMAGES,
    (Math.min(maxResultBytes, MAX_TURN_RESULT_BYTES) - textBytes) / IMAGE_TOKENS,
  );

  const images: string[] = [];
  const textOf = (result: string | ResultWithImages): string => {
    if (typeof result === "string") return result;
    const length = [...stepImages, ...result.$images].reduce((sum, image) => sum + image.length, 0);
    if (images.length + result.$images.length > room || length > MAX_STEP_IMAGE_LENGTH)
      return result.textWithoutImages;
    stepImages.push(...result.$images);
    const numbers = result.$images.map((image) => `[Image ${images.push(image)}]`);
    return [result.text, ...numbers].filter(Boolean).join("\n");
  };
  const messages = calls.map(
    ({ id }, index): ChatMessage => ({
      role: "tool",
      id,
      content: pager.shorten(id, textOf(results[index] as string | ResultWithImages), maxBytes),
    }),
  );
  if (images.length === 0) return messages;
  const content =
    "These are the images of the results above, in order. If you see none, your model takes no images.";
  return [...messages, { role: "user", content, images }];
}
