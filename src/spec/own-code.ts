/**
 * A workflow's own code, such as the function of a code node, cannot be stored. The spec names it, and the code is
 * kept among the workflow's inline tools, so that a resume, a worker and a fork find it as they find those.
 */
import { z } from "zod";
import { AwfError } from "./errors.js";
import type { AnyTool, Tool } from "./tool.js";

/** The entry that holds a piece of code among a workflow's tools. It cannot be called as a tool. */
export interface OwnCode extends Tool {
  ownCode: unknown;
}

export function ownCode(name: string, code: unknown): OwnCode {
  const run = (): never => {
    throw new AwfError("tool", `${name} is a workflow's own code, and cannot be called as a tool.`);
  };
  return { name, description: "", input: z.looseObject({}), effect: "none", run, ownCode: code };
}

export function isOwnCode(tool: AnyTool | undefined): tool is OwnCode {
  return tool !== undefined && "ownCode" in tool;
}
