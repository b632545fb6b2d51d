import { z } from "zod";
import { AwfError } from "../../spec/errors.js";
import { defineTool } from "../../spec/tool.js";

export const questionInput = z.strictObject({
  question: z.string().trim().min(1).max(8000).describe("A question that stands on its own"),
});

/** The gate answers a call of this tool from the run's inbox. */
export const ASK_PERSON = defineTool({
  name: "ask_person",
  description: "Asks a person, and waits for the answer. Use it only for what you cannot find out yourself.",
  input: questionInput,
  effect: "none",
  run(): never {
    throw new AwfError("refused", "Only a run can wait for a person.");
  },
});
