import { z } from "zod";

export const workerSchema = z.strictObject({
  concurrency: z.int().min(1).max(1000).default(10).describe("How many runs the worker executes at once"),
  graceSeconds: z
    .number()
    .min(0)
    .max(3600)
    .default(8)
    .describe("How long calls in progress may take to finish when the worker is stopped"),
});

export interface WorkerOptions extends z.input<typeof workerSchema> {
  /** Gets a line for each run that stops, each tick of a job, and each error. */
  onNote?: (message: string) => void;
}
