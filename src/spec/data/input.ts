import { AwfError, aboutField, choices, parse } from "../errors.js";
import { mapValues } from "../objects.js";
import type { Spec, Work } from "../schema.js";
import { refuseIfSlow } from "../time-limit.js";
import { asText, isBlank, isRecord, type Scope } from "../values.js";
import { type Fields, isRequired, type JsonSchema, validatorOf } from "./fields.js";
import type { Item } from "./items.js";
import { type CodeLookup, refinerOf, valueOrThrow, WHOLE_INPUT, withRefinement } from "./refinements.js";
import { type RenderText, renderJson } from "./template.js";

const FILES: JsonSchema = {
  type: "array",
  items: { type: "string" },
  format: "files",
  default: null,
  description: "Text files, images, folders or globs that every agent gets",
};

/** The inputs that a caller may pass: the declared ones, and `files` if the workflow takes a goal. */
export function inputsOf({ input, state }: Spec): Fields {
  return "goal" in input && !("files" in input || "files" in state) ? { ...input, files: FILES } : input;
}

/** The input for a called workflow: the node's `args`, or else the fields named like the child's inputs. */
export function argumentsFor({ args }: Work, child: Spec, scope: Scope, renderText?: RenderText): Scope {
  if (args) return renderJson(args, scope, renderText) as Scope;
  return mapValues(child.input, (_, name) => scope[name]);
}

/** A called workflow can be passed files that have been read. Only a run's own input may name a file, so paths are dropped. */
export function loadedFiles(value: unknown): Item[] | undefined {
  const isLoaded = (file: unknown): boolean =>
    isRecord(file) &&
    typeof file.name === "string" &&
    typeof file.text === "string" &&
    (file.image === undefined || asText(file.image).startsWith("data:"));
  return Array.isArray(value) && value.length > 0 && value.every(isLoaded) ? value : undefined;
}

/** The files in a called workflow's input, if it has any. */
export function filesIn({ input }: Spec, scope: Scope): Item[] | undefined {
  return input.files?.format === "files" ? loadedFiles(scope.files) : undefined;
}

/** Loaders for the inputs that name files or items, keyed by the input's `format`. */
type Readers = Partial<Record<string, (value: unknown, type: JsonSchema) => unknown>>;

interface InputOptions {
  isGuest?: boolean;
  /** Finds the workflow's refinements. Without it, they are not applied. */
  lookUp?: CodeLookup;
}

/** Validates a workflow's input and fills in defaults. Throws for a field that is not declared. */
export function parseInput(
  spec: Spec,
  given: unknown,
  readers: Readers,
  { isGuest = false, lookUp }: InputOptions = {},
): Scope {
  const names = Object.keys(spec.input);
  if (!isRecord(given))
    throw new AwfError("bad_input", `The input of ${spec.name} is an object: { ${names.join(", ")} }.`);
  const unknownKey = Object.keys(given).find((name) => given[name] !== undefined && !names.includes(name));
  if (unknownKey !== undefined) {
    const why = Object.hasOwn(spec.budgets, unknownKey)
      ? "is a budget, which input cannot set. It is an option of the workflow's function, and a flag"
      : `is not an input of ${spec.name}`;
    throw new AwfError("bad_input", `"${unknownKey}" ${why}. ${choices(names, unknownKey)}`);
  }

  const readerOf = (type: JsonSchema): Readers[string] => readers[type.format ?? ""];
  const refine = (name: string, type: JsonSchema, value: unknown): unknown => {
    if (!lookUp) return value;
    const isWhole = name === WHOLE_INPUT;
    const marked = withRefinement(type, spec.refinements?.[name], isWhole ? "checks" : undefined);
    return valueOrThrow(refinerOf(marked, lookUp)(value), "bad_input", `Bad ${isWhole ? "input" : name}`);
  };
  const validateField = (type: JsonSchema, name: string): unknown => {
    const value = given[name];
    const isNeeded = isRequired(type) || (value != null && !isBlank(type.default));
    if (isNeeded && isBlank(value)) {
      const problem = value == null ? "missing" : "empty";
      throw new AwfError("bad_input", `The input "${name}" of ${spec.name} is ${problem}.${hint(type)}`);
    }
    if (value == null) return type.default ?? undefined;
    const refined = refine(name, type, value);
    return readerOf(type) ? refined : parse(validatorOf(type), refined, "bad_input", `Bad ${name}`);
  };
  const validateFields = (): Scope =>
    mapValues(spec.input, (type, name) => {
      try {
        return validateField(type, name);
      } catch (error) {
        throw aboutField(name, error);
      }
    });
  const validate = (): Scope => refine(WHOLE_INPUT, {}, validateFields()) as Scope;
  const valid = isGuest ? refuseIfSlow("Checking the input", validate) : validate();
  // Files are read last, since that is the slow part, and it has limits of its own.
  return mapValues(spec.input, (type, name) => {
    const read = given[name] == null ? undefined : readerOf(type);
    return read ? read(valid[name], type) : valid[name];
  });
}

function hint({ description }: JsonSchema): string {
  return description ? ` It takes: ${description.replace(/^./, (first) => first.toLowerCase())}.` : "";
}

/** The user's request: the goal, or else the whole input. */
export function userRequestOf(input: Scope): unknown {
  return typeof input.goal === "string" ? input.goal : input;
}
