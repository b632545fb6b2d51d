import { isDeepStrictEqual } from "node:util";
import { describeGuard } from "../spec/guards.js";
import { kindsOf } from "../spec/kinds.js";
import type { Node, Route, Spec, Work } from "../spec/schema.js";
import { isTerminal, routesOf } from "../spec/traverse.js";
import { plural } from "../spec/values.js";

const SHAPES = {
  agent: ["(", ")"],
  tool: ["[", "]"],
  code: ["[", "]"],
  call: ["[[", "]]"],
  ask: ["[/", "/]"],
  map: ["[[", "]]"],
  parallel: ["[[", "]]"],
  junction: ["{", "}"],
};

/** A workflow as a Mermaid flowchart. Dotted arrows are `onError` routes that differ from `next`. */
export function toMermaid(spec: Spec): string {
  const nodes = Object.entries(spec.nodes);
  const names = Object.keys(spec.nodes);
  // Number the nodes, because a valid node name such as `end` can be a Mermaid keyword.
  const id = (name: string): string => (isTerminal(name) ? name : `n${names.indexOf(name)}`);
  const ends = new Set(nodes.flatMap(([, node]) => routesOf(node).map(({ to }) => to)).filter(isTerminal));

  const arrow = (from: string, { to, when, spend }: Route, isError: boolean): string => {
    const words = [
      isError && "on error",
      when && describeGuard(when),
      spend && `spends ${spend} (${spec.budgets[spend]})`,
    ];
    const label = words.some(Boolean) ? `|${quoted(words)}|` : "";
    return `${id(from)} ${isError ? "-.->" : "-->"}${label} ${id(to)}`;
  };
  const lines = [
    `start((" ")) --> ${id(spec.start)}`,
    ...nodes.map(([name, node]) => `${id(name)}${box(name, node)}`),
    ...Array.from(ends, (end) => `${end}(["${end}"])`),
    ...nodes.flatMap(([name, { next, onError = [] }]) => [
      ...next.map((route) => arrow(name, route, false)),
      ...(isDeepStrictEqual(onError, next) ? [] : onError).map((route) => arrow(name, route, true)),
    ]),
  ];
  return ["flowchart TD", ...lines].join("\n  ");
}

function box(name: string, node: Node): string {
  const [open, close] = SHAPES[kindsOf(node)[0] ?? "junction"];
  const work = describeWork(node);
  return `${open}${quoted([name, work !== name && work])}${close}`;
}

export function describeWork({
  agent,
  tool,
  code,
  maxCalls,
  call,
  map,
  each,
  parallel,
}: Work): string | undefined {
  if (each) return `each of ${map}: ${describeWork(each) ?? "an agent"}`;
  if (parallel) return `at once: ${Object.keys(parallel).join(", ")}`;
  if (code !== undefined) return maxCalls ? `code, at most ${plural(maxCalls, "call")}` : "code";
  return agent?.name ?? tool ?? (typeof call === "object" ? call.name : call);
}

/** Every character that Mermaid, Markdown or HTML could read as syntax becomes an entity. */
function quoted(lines: (string | false | undefined)[]): string {
  const escaped = (line: string): string =>
    line.replace(/[^\p{L}\p{N} ,.:()_-]/gu, (sign) => `#${sign.codePointAt(0)};`);
  return `"${lines.flatMap((line) => (line ? [escaped(line.replaceAll('"', ""))] : [])).join("<br>")}"`;
}
