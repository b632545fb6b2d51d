import type { AnyTool } from "../../spec/tool.js";
import type { Run } from "../../store/runs/run.js";

/** Whatever takes a detached run on. */
export interface Workers {
  /** Throws if no run with these tools could be handed over. It comes before anything is stored. */
  check(inCode: readonly AnyTool[]): Promise<void>;
  /** Tells of a run that the store has as queued. */
  call(run: Pick<Run, "id" | "fence">): Promise<void>;
  close(): Promise<void>;
}
