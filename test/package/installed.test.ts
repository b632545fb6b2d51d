import { join } from "node:path";
import { globSync } from "tinyglobby";
import { describe, expect, it } from "vitest";
import { ROOT } from "../support/command.js";
import { project, TSC } from "./project.js";

describe("the installed package", () => {
  it("runs its demo, serves MCP, and detaches a run", async () => {
    const { sh } = project();
    expect((await sh("awf demo --json")).json()).toMatchObject({ status: "done", provider: "offline" });
    const call = {
      jsonrpc: "2.0",
      id: 1,
      method: "tools/call",
      params: { name: "calculator", arguments: { expression: "6*7" } },
    };
    expect((await sh(`echo '${JSON.stringify(call)}' | awf serve`)).json().result.content[0].text).toBe("42");
    expect((await sh('awf wait "$(awf run "Say hello." -w agent --detach)" --json')).json().status).toBe(
      "done",
    );
  });

  it.each([
    ["AWF_DATABASE_URL=postgres://awf.invalid/awf awf runs", "pg@8"],
    ["awf serve --http --port 0 --publish hive", "@a2a-js/sdk"],
    ["awf run Hi --traces spans.jsonl", "@opentelemetry/api"],
    ["AWF_PROVIDER=anthropic AWF_API_KEY=k awf plan Hi", "@langchain/anthropic"],
  ])("names the package that it lacks for: %s", async (line, name) => {
    expect(await project().sh(line)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`npm install ${name}`),
    });
  });

  it.each(globSync("*/*", { cwd: join(ROOT, "examples") }))("runs examples/%s offline", async (name) => {
    const { sh, copy } = project();
    for (const folder of ["examples", "docs"]) copy(join(ROOT, folder), folder);
    const isProgram = name.endsWith(".mjs");
    const { code, stdout, stderr } = await sh(
      isProgram ? `node examples/${name}` : `awf check examples/${name}`,
    );
    expect({ code, stderr, stdout }).toEqual({
      code: 0,
      stderr: "",
      stdout: expect.stringMatching(isProgram ? /done/ : /No problems/),
    });
  });

  it("infers types with the project's own zod and LangChain, and makes a misspelt name a compile error", async () => {
    const { sh, copy } = project();
    copy(join(ROOT, "test/package/types.ts"), "types.ts");
    copy(join(ROOT, "examples/basics/refine.ts"), "refine.ts");
    expect(await sh(`${TSC} --noEmit types.ts refine.ts`)).toMatchObject({ code: 0, stdout: "" });
  });
});
