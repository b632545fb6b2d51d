import { pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import {
  CreateMessageRequestSchema,
  ElicitRequestSchema,
  ListRootsRequestSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { expect, onTestFinished, vi } from "vitest";
import { BIN, type workspace } from "./command.js";
import { endpoint } from "./endpoint.js";
import { gate } from "./scratch.js";

type Space = ReturnType<typeof workspace>;

/** What a host offers its servers. */
export interface Offers {
  roots?: string[];
  sample?: (params: any, signal: AbortSignal) => any;
  elicit?: (params: any, signal: AbortSignal) => any;
}

export const soon = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 20_000, interval: 25 });

export async function connect(transport, { roots, sample, elicit }: Offers = {}) {
  const capabilities = { roots: roots && {}, sampling: sample && {}, elicitation: elicit && {} };
  const client = new Client({ name: "test", version: "1" }, { capabilities });
  const errors: Error[] = [];
  client.onerror = (error) => errors.push(error);
  if (roots)
    client.setRequestHandler(ListRootsRequestSchema, () => ({
      roots: roots.map((root) => ({ uri: pathToFileURL(root).href })),
    }));
  if (sample)
    client.setRequestHandler(CreateMessageRequestSchema, ({ params }, { signal }) => sample(params, signal));
  if (elicit)
    client.setRequestHandler(ElicitRequestSchema, ({ params }, { signal }) => elicit(params, signal));
  await client.connect(transport);
  onTestFinished(() => client.close());
  const call = async (name: string, args = {}, options = {}) => {
    const reply: any = await client.callTool({ name, arguments: args }, undefined, options);
    return { ...reply, ...reply.structuredContent, text: reply.content[0].text };
  };
  const names = async () => (await client.listTools()).tools.map(({ name }) => name);
  return { client, transport, errors, call, names };
}

export function overStdio(
  { cwd, environment }: Pick<Space, "cwd" | "environment">,
  flags: string[] = [],
  offers?: Offers,
) {
  const args = [BIN, "serve", ...flags];
  return connect(
    new StdioClientTransport({ command: process.execPath, args, cwd, env: environment, stderr: "ignore" }),
    offers,
  );
}

export async function httpServer(space: Space, flags: string[] = []) {
  const server = space.start(["serve", "--http", "--port", "0", ...flags]);
  const url = await soon(
    () => new URL(/http:\S+(?=\s)/.exec(server.output.stderr)?.[0] ?? server.output.stderr),
  );
  const join = (offers?: Offers, options = {}) =>
    connect(new StreamableHTTPClientTransport(url, options), offers);
  return { ...server, url, join };
}

export const refused = (text: RegExp) => ({ isError: true, text: expect.stringMatching(text) });

export const sampled = (text: string, more = {}) => ({
  model: "theirs",
  role: "assistant",
  content: { type: "text", text },
  ...more,
});

/** An endpoint that holds back every prompt with "slow" in it until it is opened. */
export async function slowEndpoint() {
  const { open, opened } = gate();
  const server = await endpoint(async ({ prompt }) => {
    if (prompt.includes("slow")) await opened;
    return `Did ${/quick|slow/.exec(prompt)?.[0]}.`;
  });
  return { ...server, open, env: { AWF_BASE_URL: server.baseUrl, AWF_MODEL: "gpt-4o-mini" } };
}

export const TASKS = { tasks: ["the quick one", "the slow one"] };

/** A workflow that gives back its input, with no model. */
export const echo = (name: string, input = "{ goal: string }", field = "goal") =>
  `name: ${name}\ndescription: Echoes.\ninput: ${input}\noutput: ${field}\nstart: a\nnodes: { a: { next: done } }\n`;

/** With this, the files of a workspace that are under home/ are the user's own. */
export const IN_HOME = { AWF_HOME: "home" };

/** A workflow whose one tool needs approval, and the call's effect is counted in its result. */
export const PAYING = {
  "home/workflows/refund.mjs": `import { defineTool, defineWorkflow } from "awf";
import { z } from "zod";
const pay = defineTool({ name: "pay", description: "Pays.", approval: "required", input: z.object({ amount: z.number() }), run: ({ amount }) => "Paid " + amount });
export default defineWorkflow({
  name: "refund", input: { amount: "number" }, state: { out: "string" }, output: "out", start: "go",
  nodes: { go: { tool: pay, args: { amount: "{{amount}}" }, writes: "out", next: "done" } },
});`,
};
