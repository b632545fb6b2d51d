import { z } from "zod";
import { defineTool, defineWorkflow } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";

/** A tool that logs the `what` of each call. */
export function logging(name: string, more = {}) {
  const log: unknown[] = [];
  const input = z.object({ what: z.unknown() });
  const tool = defineTool({
    name,
    description: `Does ${name}.`,
    input,
    run: ({ what }) => (log.push(what), `${name} ${JSON.stringify(what)}`),
    ...more,
  });
  return [tool, log] as const;
}

/** One agent with these tools. */
export const acting = (tools: any[], node = {}, more = {}) =>
  defineWorkflow({
    name: "act",
    input: { goal: z.string().default("Act.") },
    state: { out: "string" },
    output: "out",
    start: "act",
    nodes: {
      act: { agent: { system: "Act." }, prompt: "{{goal}}", tools, writes: "out", next: "done", ...node },
    },
    ...more,
  });

/** The next turn's calls, each a name and its arguments. After the last, the results with " | " between them. */
export function nextOf(turns: [string, any][][], messages: { role: string; content: string }[]) {
  const calls = turns[messages.filter(({ role }) => role === "assistant").length];
  const results = messages.filter(({ role }) => role === "tool").map(({ content }) => content);
  return calls ? { toolCalls: calls.map(([name, args]) => ({ name, args })) } : results.join(" | ");
}

export const calling = (...turns: [string, any][][]) =>
  scriptedModel(({ messages }) => nextOf(turns, messages));
