import { onTestFinished } from "vitest";
import { z } from "zod";
import { defineTool, defineWorkflow } from "../../src/index.js";
import { type Asked, batchServer, type Form, type ServerOptions } from "./batch-server.js";
import { soon } from "./mcp.js";
import { folder, runtime } from "./scratch.js";

export const numbered = (count: number) => Array.from({ length: count }, (_, index) => `item ${index}`);

/** Calls `look` where it may, and otherwise answers with what it was asked and given. */
export const echoing = ({ prompt, results, mayCall }: Asked) =>
  mayCall && results.length === 0
    ? { call: "look", args: { what: prompt } }
    : `<${[prompt, ...results].join("|")}>`;

/** A map of one agent over a list of strings. */
export const mapOf = (each = {}, more = {}) =>
  defineWorkflow({
    name: "each",
    input: { list: "string[]" },
    state: { results: z.array(z.any()) },
    output: "results",
    start: "map",
    nodes: {
      map: {
        map: "list",
        maxItems: 100_000,
        each: { agent: { system: "Answer." }, prompt: "{{item}}", ...each },
        writes: "results",
        next: "done",
        ...more,
      },
    },
  });

export const lookTool = (log: string[] = []) =>
  defineTool({
    name: "look",
    description: "Looks something up.",
    input: z.object({ what: z.string() }),
    run: ({ what }) => (log.push(what), `found ${what}`),
  });

/** A provider, and a runtime that uses it. `another` opens the same store again. */
export async function withProvider(form: Form, options: Partial<ServerOptions> = {}, settings = {}) {
  const server = await batchServer({ respond: echoing, ...options });
  onTestFinished(server.close);
  const home = folder();
  const another = (more = {}) => runtime({ home, ...server.settings(form), ...settings, ...more });
  return { server, awf: another(), another };
}

/** Starts a run in batches, and returns its handle once it sleeps with a batch at the provider. */
export async function sleeping(awf, workflow, input, options = {}) {
  const handle = await awf.start(workflow, input, { batch: true, ...options });
  await soon(async () => {
    if (!(await awf.show(handle.id)).batch?.ids.length) throw new Error("It has no batch yet.");
  });
  return handle;
}
