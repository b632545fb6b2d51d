import { z } from "zod";
import { defineTool } from "../../spec/tool.js";

const MAX_LENGTH = 1000;
const MAX_DEPTH = 50;
const TOKEN = /(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|\*\*|[\p{L}_][\p{L}\d_]*|\S/giu;
const ALIASES = new Map(Object.entries({ "**": "^", "×": "*", "÷": "/", "−": "-" }));

const OPERATORS = new Map<string, { precedence: number; apply(a: number, b: number): number }>([
  ["+", { precedence: 1, apply: (a, b) => a + b }],
  ["-", { precedence: 1, apply: (a, b) => a - b }],
  ["*", { precedence: 2, apply: (a, b) => a * b }],
  ["/", { precedence: 2, apply: (a, b) => a / nonZero(b) }],
  ["%", { precedence: 2, apply: (a, b) => a % nonZero(b) }],
  ["^", { precedence: 3, apply: (a, b) => a ** b }],
]);

export const calculator = defineTool({
  name: "calculator",
  description:
    "Works out an arithmetic expression: numbers, + - * / % ^ and parentheses. No names or functions.",
  input: z.strictObject({ expression: z.string().max(MAX_LENGTH).describe("Such as (12.5 + 3) * 2^10") }),
  effect: "none",
  run({ expression }) {
    const result = evaluate(expression);
    // Fifteen digits hide binary rounding, so that 0.1 + 0.2 is 0.3.
    return Number.isInteger(result) || Math.abs(result) > 1e12 ? result : Number(result.toPrecision(15));
  },
});

function evaluate(source: string): number {
  const tokens = (source.match(TOKEN) ?? []).map((token) => ALIASES.get(token) ?? token);

  const operand = (depth: number): number => {
    if (depth > MAX_DEPTH) throw new Error(`The expression nests more than ${MAX_DEPTH} deep.`);
    const token = tokens.shift();
    // A sign binds less tightly than a power: -2^2 is -4.
    if (token === "-" || token === "+") return (token === "-" ? -1 : 1) * expression(3, depth + 1);
    if (token !== "(") return /^\.?\d/.test(token ?? "") ? exact(Number(token)) : unexpected(token);
    const value = expression(1, depth + 1);
    const closing = tokens.shift();
    return closing === ")" ? value : unexpected(closing);
  };

  const expression = (minPrecedence: number, depth: number): number => {
    let value = operand(depth);
    for (;;) {
      const operator = OPERATORS.get(tokens[0] ?? "");
      if (!operator || operator.precedence < minPrecedence) return value;
      const groupsRight = tokens.shift() === "^";
      const right = expression(operator.precedence + (groupsRight ? 0 : 1), depth + 1);
      value = exact(operator.apply(value, right));
    }
  };

  const value = expression(1, 0);
  return tokens.length === 0 ? value + 0 : unexpected(tokens[0]);
}

function unexpected(token: string | undefined): never {
  if (token === undefined) throw new Error("The expression ends too early.");
  if (/^[\p{L}_]/u.test(token))
    throw new Error(`"${token}" is a name. Only numbers and + - * / % ^ ( ) are allowed.`);
  throw new Error(`Did not expect "${token}". Only numbers and + - * / % ^ ( ) are allowed.`);
}

function nonZero(divisor: number): number {
  if (divisor === 0) throw new Error("Division by zero.");
  return divisor;
}

function exact(value: number): number {
  if (Number.isNaN(value)) throw new Error("The result is not a real number.");
  if (Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  throw new Error(`The result is too large: beyond ${Number.MAX_SAFE_INTEGER} it would not be exact.`);
}
