import type { Param, Statement } from "./database.js";

/** Builds a statement. Each interpolated value becomes a parameter, and each statement is nested as SQL. */
export function sql(texts: TemplateStringsArray, ...values: (Param | Statement)[]): Statement {
  const parts = values.map((value) => (Array.isArray(value) ? value : ["?", value]) as Statement);
  return [String.raw({ raw: texts }, ...parts.map(([text]) => text)), ...paramsOf(parts)];
}

/** Joins conditions with AND. A condition with an undefined parameter is an unset filter, and is left out. */
export function allOf(...conditions: (readonly [string, ...(Param | undefined)[]])[]): Statement {
  const parts = conditions.filter((condition): condition is Statement => !condition.includes(undefined));
  return [parts.map(([text]) => text).join(" AND ") || "TRUE", ...paramsOf(parts)];
}

/** A comma-separated list of parameters. */
export function paramList(params: Param[]): Statement {
  return [params.map(() => "?").join(", "), ...params];
}

function paramsOf(statements: Statement[]): Param[] {
  return statements.flatMap(([, ...params]) => params);
}
