/** Finds placeholders that will not be filled. A run gets past them, with a prompt that its author did not mean. */
import { type Fields, typeAt, variantsOf } from "../data/fields.js";
import { malformedPlaceholders, placeholderPaths, rootFieldOf } from "../data/template.js";
import { choices, nearest } from "../errors.js";
import type { Node } from "../schema.js";
import type { Path, PlacedWork } from "../traverse.js";
import { itemTypeOf } from "./fields.js";
import { type Problem, problemAt } from "./problem.js";

export function templateWarnings({ work, spec, at }: PlacedWork, map: Node | undefined): Problem[] {
  const fields: Fields = { ...spec.input, ...spec.state, ...(map && { item: itemTypeOf(map, spec) }) };
  const { agent, prompt, args, ask, set, add } = work;
  const routes = (["next", "onError"] as const).flatMap((key) =>
    (work[key] ?? []).map((route, index): [Path, unknown] => [
      [key, index],
      [route.set, route.why],
    ]),
  );
  const own = Object.entries({ agent: [agent?.system, agent?.vars], prompt, args, ask, set, add });
  const templates = [...own.map(([key, template]): [Path, unknown] => [[key], template]), ...routes];

  return templates.flatMap(([keys, template]) => {
    const path = [...at, ...keys];
    const malformed = malformedPlaceholders(template)
      .filter(({ field }) => Object.hasOwn(fields, field))
      .map(({ text, field }) => {
        const message = `${text} is not filled in. A placeholder is only a path, such as {{${field}}}, with no filter or expression. For plain braces, write {{"{{"}}.`;
        return problemAt(path, "unfilled_placeholder", message);
      });
    const ofItems = [...new Set(placeholderPaths(template))].flatMap((read) => {
      const why = map && rootFieldOf(read) === "item" && whyMissing(read, fields);
      return why ? [problemAt(path, "unknown_item_field", `{{${read}}} is always empty: ${why}`)] : [];
    });
    return [...malformed, ...ofItems];
  });
}

/** Says at which key a path leaves its declared type, if it does. */
function whyMissing(read: string, fields: Fields): string | undefined {
  const [root = "", ...keys] = read.split(".");
  let [parent, type] = [root, fields[root] ?? {}];
  for (const key of keys) {
    const [only, other] = variantsOf(type);
    if (!only || other) return undefined;
    const inner = typeAt({ only }, `only.${key}`);
    const declared = Object.keys(only.properties ?? {});
    // zod's objects let other keys through, so there only a likely typo is reported.
    const isTypo =
      !declared.includes(key) && only.additionalProperties === undefined && nearest(key, declared);
    if (only.type === "object" && (!inner || isTypo))
      return `${parent} has no "${key}". ${choices(declared, key)}`;
    if (!inner) return `${parent} has the type ${String(only.type)}. Use {{${parent}}}.`;
    [parent, type] = [`${parent}.${key}`, inner];
  }
  return undefined;
}
