import type { OperationName, OutputOf } from "../../operations/all.js";

/** How an operation appears on the command line. */
export interface View<Output = unknown> {
  /** The command's name, such as "runs list". */
  command: string;
  show(output: Output, input: Record<string, unknown>): void;
  /** What `--json` prints, if that differs from the output. */
  asJson?(output: Output): unknown;
  exitCode?(output: Output): number;
  /** Whether the command executes a run. If so, it shows progress, and Ctrl-C cancels the run. */
  executesRun?: boolean;
}

export type Views = { [Name in OperationName]: View<OutputOf<Name>> };
