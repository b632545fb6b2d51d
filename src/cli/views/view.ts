import type { OperationName, OutputOf } from "../../operations/table.js";

/** How an operation appears on the command line. */
export interface View<Output = unknown> {
  /** The words that call it. */
  command: string;
  show(output: Output, input: Record<string, unknown>): void;
  /** What `--json` prints, where that is not just the output. */
  asJson?(output: Output): unknown;
  exitCode?(output: Output): number;
  /** It does a run's work, and so shows progress and is cancelled by Ctrl-C. */
  drives?: boolean;
}

export type Views = { [Name in OperationName]: View<OutputOf<Name>> };
