/** Turns a request's workflows, models, agents, goals and options into named variants, each with its resolved workflow. */
import { basename, extname } from "node:path";
import { z } from "zod";
import type { Catalog } from "../../catalog/catalog.js";
import { type ResolvedWorkflow, resolveWorkflow } from "../../catalog/resolve.js";
import { withSchemaFileRead } from "../../catalog/schema-file.js";
import { hashOfJson } from "../../files/hash.js";
import { MB, readText, resolveCallerPath } from "../../files/text.js";
import { readYaml } from "../../files/yaml.js";
import type { CatalogEntry } from "../../graphs/all.js";
import type { Context } from "../../settings/run-context.js";
import { AwfError, messageOf, parse } from "../../spec/errors.js";
import type { AnyTool } from "../../spec/tool.js";
import { asText, isEmpty, oneLine, type Scope } from "../../spec/values.js";
import { type EvaluationRequest, MAX_VARIANTS, type Variant, variantSchema } from "./request.js";

const DIMENSIONS = ["workflow", "agent", "goal", "options", "model"] as const;

export interface ResolvedVariant extends ResolvedWorkflow {
  name: string;
  fingerprint: string;
  goal?: string;
  /** The inputs that do not come from the column of their name. A text is a template over the columns. */
  templates: Scope;
  /** Those of its tools that no file can supply. */
  inline: readonly AnyTool[];
}

export async function resolveVariants(
  catalog: Catalog,
  request: EvaluationRequest,
  context: Context,
  defaultModel: string,
): Promise<ResolvedVariant[]> {
  const variants = combinations(listedVariants(catalog, request), request);
  // A file is loaded once, so that its variants have the very same code.
  const entries = new Map<string, CatalogEntry>();
  const resolved: ResolvedVariant[] = [];
  for (const {
    name,
    workflow = "agent",
    model,
    effort = context.effort,
    agent,
    goal,
    input,
    ...rest
  } of variants) {
    const options = { ...rest.options, ...(agent !== undefined && { agent }) };
    try {
      let built = workflow;
      if (typeof built === "string") {
        const entry = entries.get(built) ?? (await catalog.workflows.get(built));
        entries.set(built, entry);
        built = entry.build(withSchemaFileRead(entry, options, catalog.caller));
      } else if (!isEmpty(options))
        throw new AwfError(
          "bad_input",
          "Options and an agent can only be given with a workflow's name, and not with a workflow object.",
        );
      const own = await resolveWorkflow(catalog, built, { ...context, model, effort });
      const templates = { ...input, ...(goal !== undefined && { goal }) };
      const inline = built.file === undefined ? built.tools : [];
      // The default model is the same variant whether or not it is named.
      const unnamed = JSON.stringify(own.spec, (key, value) =>
        key === "model" && value === defaultModel ? undefined : value,
      );
      resolved.push({ ...own, name, goal, templates, inline, fingerprint: hashOfJson([unnamed, templates]) });
    } catch (cause) {
      if (!(cause instanceof AwfError) || variants.length === 1) throw cause;
      throw new AwfError(cause.code, `The variant ${name}: ${messageOf(cause)}`, { cause });
    }
  }
  return resolved;
}

function listedVariants({ caller }: Catalog, { variants = [{}] }: EvaluationRequest): Variant[] {
  if (typeof variants !== "string") return variants;
  const { data, errors } = readYaml(readText(resolveCallerPath(variants, caller), MB));
  if (errors[0]) throw new AwfError("bad_input", `${variants}:${errors[0].line}: ${errors[0].message}`);
  return parse(z.array(variantSchema).min(1), data, "bad_input", `${variants} is not a list of variants`);
}

/** Gives each listed variant every value of each dimension that it does not set itself, and names it by what differs. */
function combinations(listed: Variant[], request: EvaluationRequest): (Variant & { name: string })[] {
  let all = listed.map((variant) => ({
    variant,
    parts: listed.length > 1 || variant.name ? [variant.name ?? ownName(variant)] : [],
  }));
  for (const dimension of DIMENSIONS) {
    const values: unknown[] = request[dimension] ?? [undefined];
    all = all.flatMap(({ variant, parts }) => {
      if (variant[dimension] !== undefined && dimension !== "options") return [{ variant, parts }];
      return values.map((value, index) => ({
        variant: {
          ...variant,
          [dimension]: dimension === "options" ? { ...(value as object), ...variant.options } : value,
        },
        parts:
          values.length > 1
            ? [...parts, dimension === "goal" ? `goal ${index + 1}` : labelOf(value, dimension)]
            : parts,
      }));
    });
    if (all.length > MAX_VARIANTS)
      throw new AwfError(
        "bad_input",
        `An evaluation can have ${MAX_VARIANTS} variants, and every combination is one.`,
      );
  }
  const names = all.map(
    ({ variant, parts }) =>
      parts.join(", ") || labelOf(variant.agent ?? variant.workflow ?? "agent", "workflow"),
  );
  const unique = madeUnique(names, (name, number) => `${name} (${number})`);
  return all.map(({ variant }, index) => ({ ...variant, name: unique[index] as string }));
}

function ownName(variant: Variant): string {
  const labels = DIMENSIONS.flatMap((dimension) =>
    variant[dimension] === undefined ? [] : labelOf(variant[dimension], dimension),
  );
  return [...labels, ...(variant.effort ? [variant.effort] : [])].join(", ") || "agent";
}

function labelOf(value: unknown, dimension: (typeof DIMENSIONS)[number]): string {
  if (dimension === "workflow")
    return typeof value === "string"
      ? basename(value, extname(value))
      : (value as ResolvedWorkflow).spec.name;
  if (dimension !== "options") return oneLine(asText(value), dimension === "goal" ? 24 : 60);
  return (
    oneLine(
      Object.entries(value as object)
        .map(([key, one]) => `${key}=${asText(one)}`)
        .join(" "),
      40,
    ) || "no options"
  );
}

/** Gives each variant the name of its branch, which failures show too. */
export function withKeys<V extends { name: string }>(variants: V[]): (V & { key: string })[] {
  const stems = variants.map(({ name }) =>
    name
      .replace(/\W+/g, "_")
      .replace(/^(?![a-z])/i, "v")
      .slice(0, 40),
  );
  const keys = madeUnique(stems, (stem, number) => `${stem}_${number}`);
  return variants.map((variant, index) => ({ ...variant, key: keys[index] as string }));
}

/** Numbers the names that occur more than once. */
function madeUnique(names: string[], numbered: (name: string, number: number) => string): string[] {
  const taken = new Set(names);
  return names.map((name) => {
    if (names.indexOf(name) === names.lastIndexOf(name)) return name;
    let number = 1;
    while (taken.has(numbered(name, number))) number++;
    taken.add(numbered(name, number));
    return numbered(name, number);
  });
}
