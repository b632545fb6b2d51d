import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, it } from "vitest";
import { ROOT, workspace } from "../support/command.js";
import { endpoint, never } from "../support/endpoint.js";
import { gate } from "../support/scratch.js";

const EXAMPLE = join(ROOT, "examples/apps/own-agent.mjs");
const calculate = (expression: string) => ({ name: "calculator", args: { expression } });
const turnOf = ({ body }: any): number => body.messages.filter(({ role }) => role === "assistant").length;

it("resumes the example's agent after a kill, and sends only the lost request again", async () => {
  const third = gate();
  const { baseUrl, requests } = await endpoint((request) => {
    if (requests.length === 3) return (third.open(), never());
    const turns = [
      { toolCalls: [calculate("17 * 23"), calculate("2 + 2")] },
      { toolCalls: [calculate("391 + 4")] },
    ];
    return turns[turnOf(request)] ?? `It is ${request.body.messages.at(-1).content}.`;
  });
  const { launch } = workspace({}, { AWF_BASE_URL: baseUrl, AWF_MODEL: "m" });
  const first = launch(process.execPath, [EXAMPLE]);
  await Promise.race([third.opened, first.ended]);
  first.child.kill("SIGKILL");
  expect(await first.ended).toMatchObject({ stdout: "", stderr: "" });

  expect(await launch(process.execPath, [EXAMPLE]).ended).toMatchObject({
    code: 0,
    stdout: "done after 3 calls: It is 395.\n",
  });
  expect(requests.map(turnOf)).toEqual([0, 1, 2, 2]);
});

it("stops the example's agent at its cap", async () => {
  const { baseUrl, requests } = await endpoint(() => ({ toolCalls: [calculate("1 + 1")] }));
  const { launch } = workspace({}, { AWF_BASE_URL: baseUrl, AWF_MODEL: "m" });
  expect((await launch(process.execPath, [EXAMPLE]).ended).stdout).toBe("exhausted after 6 calls: null\n");
  expect(requests).toHaveLength(6);
});

it("runs a workflow file's code from the command, with an MCP server's tools, and in a background process", async () => {
  const { baseUrl, requests } = await endpoint((request) =>
    turnOf(request) === 0
      ? { toolCalls: [{ name: "all__echo", args: { message: request.prompt } }] }
      : request.body.messages.at(-1).content,
  );
  const file = `
    import { defineWorkflow } from "${pathToFileURL(join(ROOT, "dist/index.js")).href}";
    import { createAgent } from "${pathToFileURL(join(ROOT, "node_modules/langchain/dist/index.js")).href}";
    const code = async ({ goal }, { model, tools }) =>
      (await createAgent({ model, tools }).invoke({ messages: goal })).messages.at(-1).text;
    export default defineWorkflow({
      name: "own", input: { goal: "string" }, state: { out: "string" }, output: "out", start: "go",
      nodes: { go: { code, maxCalls: 2, tools: ["all__echo"], writes: "out", next: "done" } },
    });`;
  const { awf, home } = workspace({ "own.mjs": file }, { AWF_BASE_URL: baseUrl, AWF_MODEL: "m" });
  const mcpServers = {
    all: {
      command: process.execPath,
      args: [join(ROOT, "node_modules/@modelcontextprotocol/server-everything/dist/index.js"), "stdio"],
    },
  };
  writeFileSync(join(home, "config.yaml"), JSON.stringify({ mcpServers }));

  const capped = (await awf(["run", "hi", "-w", "own.mjs", "--max-calls", "0", "--json"])).json();
  expect({ status: capped.status, requests }).toEqual({ status: "exhausted", requests: [] });
  await awf(["resume", capped.run, "--max-calls", "2", "--detach"]);
  expect((await awf(["wait", capped.run, "--json"])).json()).toMatchObject({
    status: "done",
    output: "Echo: hi",
  });
});
