import {
  type Caller,
  OPERATIONS,
  type Operation,
  type OperationName,
  type OutputOf,
} from "../operations/table.js";
import { asAwfError, parse } from "../spec/errors.js";
import type { Engine } from "./open.js";

/** The way into an operation from every surface: checks the input, and lets only an `AwfError` out. */
export async function perform<Name extends OperationName>(
  engine: Engine,
  name: Name,
  input: object,
  caller: Caller = {},
): Promise<OutputOf<Name>> {
  const operation: Operation = OPERATIONS[name];
  try {
    const parsed = parse(operation.input, input, "bad_input", "Bad arguments");
    return (await engine.track(() => operation.perform(engine, parsed, caller))) as OutputOf<Name>;
  } catch (error) {
    throw asAwfError(error);
  }
}
