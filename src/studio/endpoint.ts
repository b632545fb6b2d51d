import type { z } from "zod";
import type { Api } from "../api/api.js";
import type { OperationName, Operations, OutputOf, RunOperationName } from "../operations/all.js";
import { AwfError } from "../spec/errors.js";
import { PAGE_SIZE } from "./limits.js";

export type InputFor<Name extends OperationName> = z.input<Operations[Name]["input"]>;

export function passedOn<Name extends OperationName>(
  api: Api,
  name: Name,
): (input: InputFor<Name>) => Promise<OutputOf<Name>> {
  return (input) => api.perform(name, input);
}

/** Begins an operation that executes a run, and returns once the run has started. The page then polls. */
export async function inBackground(
  api: Api,
  name: RunOperationName,
  input: object,
): Promise<{ run: string }> {
  const { run, result } = await api.begin(name, input).untilExecuting();
  if (result?.code === "missing") throw new AwfError("refused", result.reason ?? "");
  return { run };
}

export interface Page<Row> {
  rows: Row[];
  total: number;
}

export function pageOfRows<Row>(all: Row[], page = 1, size = PAGE_SIZE): Page<Row> {
  return { rows: all.slice((page - 1) * size, page * size), total: all.length };
}
