import type { Fragment, Param, Statement } from "./database.js";

export function fragment(statement: Statement): Fragment {
  return Object.assign([...statement], { isSql: true }) as unknown as Fragment;
}

/**
 * Builds a statement. Each interpolated value becomes a parameter, and each fragment is nested as SQL. It builds the
 * text anew on each call, so statements that are written for every call of a run use constant text instead.
 */
export function sql(texts: TemplateStringsArray, ...values: (Param | Fragment)[]): Fragment {
  const parts = values.map(
    (value) => (Array.isArray(value) && "isSql" in value ? value : ["?", value]) as Statement,
  );
  return fragment([String.raw({ raw: texts }, ...parts.map(([text]) => text)), ...paramsOf(parts)]);
}

/** Joins conditions with AND. A condition with an undefined parameter is an unset filter, and is left out. */
export function allOf(...conditions: (readonly [string, ...(Param | undefined)[]])[]): Fragment {
  const parts = conditions.filter((condition): condition is Statement => !condition.includes(undefined));
  return fragment([parts.map(([text]) => text).join(" AND ") || "TRUE", ...paramsOf(parts)]);
}

/** A comma-separated list of parameters. */
export function paramList(params: Param[]): Fragment {
  return fragment([params.map(() => "?").join(", "), ...params]);
}

export function valueOfParam(param: Param): Exclude<Param, () => string> {
  return typeof param === "function" ? param() : param;
}

function paramsOf(statements: Statement[]): Param[] {
  return statements.flatMap(([, ...params]) => params);
}
