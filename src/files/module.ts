import { createRequire } from "node:module";
import { dirname } from "node:path";
import { AwfError, messageOf } from "../spec/errors.js";
import { type AnyTool, isTool } from "../spec/tool.js";
import { oneLine } from "../spec/values.js";
import { statOf } from "./text.js";

/** Defined in the bundled command, so that a user's file imports the same copy of awf that runs it. */
declare const BUNDLED_LIBRARY: string | undefined;

/** Executes a JavaScript or TypeScript file. Use it only for files that the user has named or trusts. */
export async function importModule(file: string): Promise<Record<string, unknown>> {
  const { createJiti } = await import("jiti");
  const own = createRequire(import.meta.url);
  // A file in the data folder has no node_modules above it, so it gets awf's own copies.
  const alias = {
    awf: own.resolve(typeof BUNDLED_LIBRARY === "string" ? BUNDLED_LIBRARY : "awf"),
    zod: dirname(own.resolve("zod")),
  };
  return createJiti(file, { alias, moduleCache: false, fsCache: false, interopDefault: false }).import(file);
}

export function loadErrorMessage(error: unknown): string {
  return oneLine(messageOf(error).replace(/\nRequire stack.*/s, ""), 300);
}

/** The tools that a module exports, singly or in lists. */
export async function importTools(file: string): Promise<AnyTool[]> {
  const fail = (why: string): never => {
    throw new AwfError("bad_setting", `The tool module ${file} ${why}`);
  };
  if (!statOf(file)?.isFile()) fail("is not there. Check the setting tools.");
  const exported = await importModule(file).catch((error: unknown) =>
    fail(`cannot be loaded: ${loadErrorMessage(error)}`),
  );
  const tools = [...new Set(Object.values(exported).flat().filter(isTool))];
  return tools.length > 0 ? tools : fail("exports no tool. Add one: export const stock = defineTool({ … }).");
}
