import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { readWorkflowFile } from "../../src/files/workflow-file.js";
import { BUILT_IN } from "../../src/graphs/all.js";
import { setTrust } from "../../src/settings/trust.js";
import { toSpec } from "../../src/spec/check/check.js";
import { editorSchema } from "../../src/spec/editor-schema.js";
import { ROOT, workspace } from "../support/command.js";
import { folder, runtime } from "../support/scratch.js";

const example = (name) => readFileSync(join(ROOT, "examples/basics", name), "utf8");
const REFINE = example("refine.yaml");
const calling = (
  name,
  callee,
) => `{ name: ${name}, input: { goal: string }, state: { out: {} }, output: out, start: a,
  nodes: { a: { call: ${callee}, writes: out, next: done } } }`;

const SHOUT = `import { defineWorkflow } from "awf";
import { z } from "zod";
const loud = (text: string): string => text.toUpperCase();
export default defineWorkflow({
  name: "shout",
  input: { goal: z.string() },
  state: { word: z.string(), out: z.string() },
  output: "out",
  start: "ask",
  nodes: {
    ask: { ask: "Which word?", writes: "word", next: "shout" },
    shout: { tool: ({ word }) => loud(word), writes: "out", next: "done" },
  },
});`;

const problemsOf = async (files, name) =>
  (await runtime({ cwd: folder(files) }).check(name)).problems.map(
    ({ line, code, message }) => `${line} ${code}: ${message}`,
  );

describe("a workflow file", () => {
  it("gives the same spec in YAML, JSON and TypeScript, however it was saved", async () => {
    const cwd = folder({
      "a.yaml": REFINE,
      "b.yml": `\ufeff${REFINE.replaceAll("\n", "\r\n")}`,
      "c.json": JSON.stringify({ $schema: "x", ...parse(REFINE) }, null, "\t"),
      "d.ts": example("refine.ts"),
    });
    const [first, ...others] = await Promise.all(
      ["a.yaml", "b.yml", "c.json", "d.ts"].map(async (name) =>
        toSpec((await readWorkflowFile(join(cwd, name))).data),
      ),
    );
    expect(others).toEqual([first, first, first]);
  });

  it("is found by name in the project, then the data folder, then among the built-in ones", async () => {
    const home = folder({
      "workflows/refine.yaml": calling("home", "refine"),
      "workflows/mine.json": calling("mine", "agent"),
    });
    const awf = runtime({
      home,
      cwd: folder({ "workflows/mine.yaml": calling("project", "refine"), "workflows/bad.yaml": "a: [" }),
    });
    expect(await awf.run("mine", { goal: "tea" })).toMatchObject({
      workflow: "project",
      status: "done",
      route: { 1: { within: "a/a" } },
    });
    expect((await awf.workflows()).slice(-3)).toMatchObject([
      { name: "bad", error: expect.stringContaining("bad.yaml:1") },
      { name: "mine", source: "project" },
      { name: "refine", source: "home" },
    ]);
  });

  it("that is code runs from the launch folder only if it is named or trusted", async () => {
    const [home, cwd] = [
      folder(),
      folder({ "workflows/shout.ts": SHOUT, "outer.yaml": calling("outer", "workflows/shout.ts") }),
    ];
    const run = (name) => runtime({ home, cwd }).run(name, { goal: "g" });
    await expect(run("shout")).rejects.toThrow(/is code.*awf trust/);
    await expect(run("outer.yaml")).rejects.toThrow(/is code.*awf trust/);
    expect((await run("workflows/shout.ts")).status).toBe("waiting");
    setTrust(home, cwd, true);
    const { waiting } = await run("outer.yaml");
    expect((await runtime({ home }).answer(waiting[0].id, "tea")).output).toBe("TEA");
  });

  it("can be edited or deleted while its run waits", async () => {
    const cwd = folder({ "w.yaml": example("announce.yaml") });
    const awf = runtime({ cwd });
    const { waiting } = await awf.run("w.yaml", { goal: "We ship to Norway." });
    rmSync(join(cwd, "w.yaml"));
    expect(await awf.answer(waiting[0].id, "yes")).toMatchObject({
      status: "done",
      output: expect.stringContaining("Norway"),
    });
  });

  it.each(["announce.yaml", "refine.yaml", "refine.ts"])(
    "examples/basics/%s has no problems where it lies",
    async (name) => {
      expect((await runtime({ cwd: ROOT }).check(`examples/basics/${name}`)).problems).toEqual([]);
    },
  );

  it("cannot choose an endpoint", async () => {
    const text = REFINE.replace("agent: writer", "agent: { system: x, endpoint: { apiKeyEnv: SECRET } }");
    expect(await problemsOf({ "w.yaml": text }, "w.yaml")).toEqual([
      expect.stringMatching(/^12 bad_agent: A workflow cannot choose/),
    ]);
  });
});

describe("check", () => {
  it("reports every problem at once, each with its line and fix", async () => {
    const text = `name: broken
input: { goal: text }
state: { draft: string, verdict: { enum: [yes, no] } }
output: draft
start: write
nodes:
  write:
    agent: writter
    promt: "About {{gaol}}"
    writes: draft
    next: review
  review:
    agent: critic
    prompt: Judge
    tools: [calculater]
    maxTurns: many
    next:
      - { when: { field: verdict, is: yess }, to: don }
      - { to: write }
  lost:
    call: swarm
    args: { gaol: x }
    next: done
`;
    expect(await problemsOf({ "w.yaml": text }, "w.yaml")).toEqual([
      "2 bad_shape: A type is string, number, boolean, string[] or a JSON Schema.",
      '7 unknown_field: There is no field "gaol". Did you mean "goal"?',
      "7 unbounded_cycle: The cycle write → review → write could run forever. Make one of its routes spend a budget.",
      '8 unknown_agent: There is no agent "writter". Did you mean "writer"?',
      '9 unknown_key: There is no key "promt". Did you mean "prompt"?',
      '15 unknown_tool: There is no tool "calculater". Did you mean "calculator"?',
      "16 bad_shape: Invalid input: expected number, received string.",
      '18 bad_type: "verdict" can never be "yess". Did you mean "yes"?',
      '18 unknown_target: There is no node "don". Did you mean "done"?',
      "20 unreachable_node: No route leads here. Add one, or remove the node.",
      '22 unknown_field: There is no field "gaol". Did you mean "goal"?',
      '22 bad_node: The workflow swarm needs "goal". Add it to args.',
    ]);
  });

  it.each([
    [
      "w.yaml",
      REFINE.replace('"Judge this draft: {{draft}}"', "Judge this: it"),
      /^18 syntax: .*Put a value in quotes/,
    ],
    [
      "w.yaml",
      REFINE.replace('"Judge this draft: {{draft}}"', "{{draft}}"),
      /^18 syntax: Put a value in quotes/,
    ],
    ["w.yaml", `${REFINE}start: review\n`, /^24 syntax: Map keys must be unique/],
    ["w.yaml", REFINE.replace("name: ", "name:\u00a0"), /no-break space/],
    ["w.yaml", REFINE.replace("    writes: [draft]\n", ""), /No node writes "draft"/],
    ["w.yaml", REFINE.replace("draft: string", "draft: { text: string }"), /"text" is not a keyword/],
    [
      "w.yaml",
      calling("w", "swarm").replace("out: {}", "out: number"),
      /gives the type string, and this takes number/,
    ],
    [
      "w.yaml",
      calling("w", "x").replace("call: x", "tool: calculator, args: { expr: '1' }"),
      /no argument "expr"/,
    ],
    ["w.md", "---\ntools: calculater\n---\nHi", /^2 unknown_tool/],
    ["w.yaml", "", /^1 syntax: It must hold a workflow/],
    ["w.json", "[".repeat(50_000), /^1 syntax/],
    ["w.yaml", calling("w", "w.yaml"), /^2 bad_call: The calls w → w.yaml would never end/],
    ["w.ts", SHOUT.replace('next: "shout"', 'next: "shoot"'), /^11 unknown_target: .*Did you mean "shout"/],
    ["w.ts", SHOUT.replace("(text: string)", "(text: string"), /syntax: It cannot be loaded/],
    ["w.mjs", "export const a = 1;", /must export one workflow/],
  ])("names the cause in %s (%#)", async (name, text, problem) => {
    expect(await problemsOf({ [name]: text }, name)).toEqual([expect.stringMatching(problem)]);
  });

  it("names workflows that reach themselves through others", async () => {
    const files = { "workflows/a.yaml": calling("a", "b"), "workflows/b.yaml": calling("b", "a") };
    expect(await problemsOf(files, undefined)).toEqual([
      expect.stringContaining("a → b → a"),
      expect.stringContaining("b → a → b"),
    ]);
  });
});

describe("the schema for editors", () => {
  const validate = new AjvJsonSchemaValidator().getValidator(editorSchema() as never);

  it("is the one that is shipped", () => {
    expect(JSON.parse(readFileSync(join(ROOT, "workflow.schema.json"), "utf8"))).toEqual(editorSchema());
  });

  it("accepts short and long forms, and refuses a misspelt key", () => {
    const specs = [
      parse(REFINE),
      parse(example("announce.yaml")),
      ...Object.values(BUILT_IN).map(({ build }) => build({}).spec),
    ];
    expect(specs.map((spec) => validate(JSON.parse(JSON.stringify(spec))).errorMessage)).toEqual(
      specs.map(() => undefined),
    );
    expect(validate(parse(REFINE.replace("spend:", "spent:"))).valid).toBe(false);
  });
});

describe("the command", () => {
  it("init writes a starter that checks, plans, draws and runs, with its budget as a flag", async () => {
    const { awf, cwd } = workspace();
    expect((await awf(["init"])).stdout).toContain("workflows/starter.yaml");
    const [check, plan, graph, run, again] = await Promise.all([
      awf(["check"]),
      awf(["plan", "tea", "-w", "starter", "--revisions", "4", "--json"]),
      awf(["graph", "starter"]),
      awf(["run", "Tea is hot.", "-w", "workflows/starter.yaml"]),
      awf(["init"]),
    ]);
    expect(check.stdout).toBe("No problems in 2 files.\n");
    expect(plan.json().calls).toBe(15);
    expect(run.stdout).toBe("- Tea is hot.\n");
    expect(again.code).toBe(2);
    expect(graph.stdout).toContain('n1 -->|"spends revisions (2)"| n0');

    writeFileSync(join(cwd, "workflows/starter.yaml"), REFINE.replace("next: review", "next: reveiw"));
    expect(await awf(["check", "starter"])).toMatchObject({
      code: 2,
      stdout:
        'workflows/starter.yaml:15: nodes.write.next.0: There is no node "reveiw". Did you mean "review"?\n',
    });
  });

  it("answers a TypeScript workflow's question in a later process", async () => {
    const { awf } = workspace({ "shout.ts": SHOUT });
    const { code, json } = await awf(["run", "g", "-w", "shout.ts", "--json"]);
    expect(code).toBe(4);
    expect(await awf(["answer", json().waiting[0].id, "tea"])).toMatchObject({ code: 0, stdout: "TEA\n" });
  });

  it("takes lists, objects and oddly named inputs as flags", async () => {
    const echo = `{ name: echo, input: { user_ID: number, noCache: { type: boolean, default: true }, tags: "string[]", thread: string },
      state: { out: string }, output: out, start: a, nodes: { a: { set: { out: "{{user_ID}} {{noCache}} {{tags}} {{thread}}" }, next: done } } }`;
    const { awf } = workspace({ "echo.yaml": echo });
    const [own, swarm] = await Promise.all([
      awf([
        "run",
        "-w",
        "echo.yaml",
        "--user-id",
        "7",
        "--no-no-cache",
        "--tags",
        "- w, b",
        "--tags",
        '["c"]',
        "--thread",
        "t",
        "--input",
        '{"thread":"x"}',
      ]),
      awf([
        "plan",
        "g",
        "-w",
        "swarm",
        "--agents",
        "coder,critic",
        "--agents",
        '{"name":"me","system":"Hi"}',
        "--json",
      ]),
    ]);
    expect(own.stdout).toBe('7 false ["- w, b","c"] x\n');
    expect(swarm.json().nodes.map(({ node }) => node)).toEqual(["coder", "critic", "me"]);
  });
});
