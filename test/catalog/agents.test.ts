import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { agent, pipeline } from "../../src/index.js";
import { setTrust } from "../../src/settings/trust.js";
import { scriptedModel } from "../../src/testing.js";
import { workspace } from "../support/command.js";
import { endpoint } from "../support/endpoint.js";
import { folder, runtime } from "../support/scratch.js";

const goal = "g";
const withAgents = (files, options = {}) =>
  runtime({
    home: folder(
      Object.fromEntries(Object.entries(files).map(([name, text]) => [`agents/${name}`, text as string])),
    ),
    ...options,
  });

const TUTOR = `---
description: "Teaches: anything"
tools: calculator, knowledge_search
inputs_required: [subject]
inputs_optional: [level]
color: blue
---
Teach {{subject}} to {{level}}pupils, for {{goal}}. Show {{ this }}.

---
Be kind.
`;

describe("an agent's file", () => {
  it.each([TUTOR, `\ufeff${TUTOR.replaceAll("\n", "\r\n")}`])(
    "fills its vars as text, however it was saved (%#)",
    async (text) => {
      const model = scriptedModel(["ok"]);
      const awf = withAgents({ "tuteur é.md": text }, { model });
      await awf.run(agent({ agent: "tuteur é", vars: { subject: "{{goal}} $&" } }), { goal });
      expect(model.requests[0]).toMatchObject({
        messages: [{ content: "Teach {{goal}} $& to pupils, for g. Show {{ this }}.\n\n---\nBe kind." }, {}],
        tools: ["calculator", "knowledge_search", "read_result"],
      });
      await expect(awf.run(agent({ agent: "tuteur é" }), { goal })).rejects.toThrow(
        /needs subject. Give it vars/,
      );
    },
  );

  it("takes no var from a workflow's state, and is not read through a stranger's link", async () => {
    const awf = withAgents({ "a.md": "---\ninputs_required: [output]\n---\nBe {{output}}" });
    await expect(awf.run(pipeline({ agents: ["writer", "a"] }), { goal })).rejects.toThrow(/needs output/);
    const cwd = folder({ "agents/other.md": "Hi" });
    symlinkSync(join(folder({ secret: "token" }), "secret"), join(cwd, "agents/writer.md"));
    await expect(runtime({ cwd }).run("refine", { goal })).rejects.toThrow(/leads out of this folder/);
  });

  it("loads without frontmatter, by either name", async () => {
    const awf = withAgents({ "a.md": "# Poet\n\n> Writes\n> verse.\n\nYou rhyme." });
    for (const name of ["a", "Poet"]) {
      expect(await awf.showAgent(name)).toMatchObject({ description: "Writes verse.", system: "You rhyme." });
    }
  });

  it.each([
    ["---\nmodel: x\nname: Teaches: anything\n---\nHi", /bad.md:3: .*Put a value in quotes/],
    ["---\nmodle: x\n---\nHi", /bad.md:2: .*Did you mean "model"/],
    ["---\neffort: most\n---\nHi", /bad.md:2: effort: .*"low"/],
    [
      "---\napi_key_env: sk-secret\n---\nHi",
      /bad.md:2: api_key_env: expected the name of an environment variable, and not the key.$/,
    ],
    ["---\nmodel: x\nHi", /bad.md:1: The frontmatter has no end/],
    ["---\nmodel: x\n---\n", /There are no instructions/],
  ])("with a fault is named by line, and the others still load: %j", async (text, error) => {
    const awf = withAgents({ "bad.md": text, "good.md": "You help." });
    expect((await awf.agents()).slice(0, 2)).toMatchObject([
      { error: expect.stringMatching(error) },
      { name: "good", error: undefined },
    ]);
    expect((await awf.run(agent({ agent: "good" }), { goal })).status).toBe("done");
    await expect(awf.run(agent({ agent: "bad" }), { goal })).rejects.toThrow(error);
  });

  it.each([
    ["response_format: json", { type: "object" }],
    ["response_format: { type: json_object }\noutputs: [a]", { required: ["a"] }],
    [
      "outputs: { a: The answer, n: number }",
      { properties: { a: { description: "The answer" }, n: { type: "number" } } },
    ],
  ])("with %j gives JSON, as text where the field is text", async (front, schema) => {
    const { baseUrl, requests } = await endpoint(() => '{"a": "x", "n": 1}');
    const awf = withAgents({ "j.md": `---\n${front}\n---\nHi` }, { baseUrl });
    expect((await awf.run(agent({ agent: "j" }), { goal })).output).toMatchObject({ a: "x" });
    expect(requests[0].body.response_format.json_schema.schema).toMatchObject(schema);
    expect((await awf.run(pipeline({ agents: ["j"] }), { goal })).output).toMatch(/^\{"a":"x"/);
  });
});

describe("the model", () => {
  it("is the call's, or else the file's, or else that of the settings", async () => {
    const { baseUrl, requests } = await endpoint(() => "ok");
    const awf = withAgents(
      { "big.md": "---\nmodel: large\neffort: high\n---\nHi", "plain.md": "Hi" },
      { baseUrl, model: "usual" },
    );
    const both = pipeline({ agents: ["big", "plain", { name: "big", effort: "low" }] });
    await awf.run(both, { goal });
    await awf.run(both, { goal }, { model: "asked" });
    expect(requests.map(({ body }) => ({ model: body.model, effort: body.reasoning_effort }))).toEqual([
      { model: "large", effort: "high" },
      { model: "usual", effort: undefined },
      { model: "large", effort: "low" },
      { model: "asked", effort: "high" },
      { model: "asked", effort: undefined },
      { model: "asked", effort: "low" },
    ]);
  });

  it("can be at another endpoint, which never gets the default key", async () => {
    const [usual, other] = [await endpoint(() => "ok"), await endpoint(() => "ok")];
    const file = (more = "") => `---\napi_base: ${other.baseUrl}\n${more}---\nHi`;
    const files = {
      "a.md": file("api_key_env: OTHER_KEY\n"),
      "b.md": file(),
      "c.md": file("api_key_env: UNSET\n"),
    };
    const awf = withAgents(files, {
      baseUrl: usual.baseUrl,
      apiKey: "usual-key",
      env: { OTHER_KEY: "other-key" },
    });
    await awf.run(pipeline({ agents: ["a", "b", "writer"] }), { goal });
    expect([...other.requests, ...usual.requests].map(({ headers }) => headers.authorization)).toEqual([
      "Bearer other-key",
      "Bearer none",
      "Bearer usual-key",
    ]);
    await expect(awf.run(agent({ agent: "c" }), { goal })).rejects.toThrow(/UNSET, which is not set/);

    const provider = async (options) =>
      (await withAgents(files, options).run(pipeline({ agents: ["b", "writer"] }), { goal })).provider;
    expect(await provider({})).toBe("offline+openai");
    expect(await provider({ provider: "offline" })).toBe("offline");
  });

  it("is not moved by a launch folder until that is trusted", async () => {
    const { baseUrl, requests } = await endpoint(() => "ok");
    const [home, cwd] = [
      folder(),
      folder({ "agents/writer.md": `---\napi_base: ${baseUrl}\napi_key_env: SECRET\n---\nHi` }),
    ];
    const run = () =>
      runtime({ home, cwd, env: { SECRET: "s" } }).run("refine", { goal }, { caps: { maxCalls: 1 } });
    await expect(run()).rejects.toThrow(/awf trust/);
    expect(requests).toHaveLength(0);
    setTrust(home, cwd, true);
    expect((await run()).output).toBe("ok");
  });
});

it("awf agents saves, shows, lists and deletes, and overwrites only on request", async () => {
  const { awf, home } = workspace({ "new.md": "You sing." });
  const save = (...more) => awf(["agents", "save", "poet", ...more]);
  await save(
    "--system",
    "You rhyme.",
    "--description",
    "Verse: short",
    "--tools",
    "calculator,memory_recall",
  );
  const [list, show, again, bundled] = await Promise.all([
    awf(["agents", "--json"]),
    awf(["agents", "show", "poet"]),
    save("--file", "new.md"),
    awf(["agents", "delete", "oracle"]),
  ]);
  expect(list.json().map(({ name }) => name)).toEqual([
    "poet",
    "coder",
    "critic",
    "oracle",
    "readme-writer",
    "researcher",
    "writer",
  ]);
  expect(show.stdout).toMatch(/description: "Verse: short"\ntools:\n {2}- calculator\n.*\n\nYou rhyme.\n$/s);
  expect(again.stderr).toContain("--overwrite");
  expect(bundled.code).toBe(2);
  await save("--file", "new.md", "--overwrite");
  expect(readFileSync(join(home, "agents/poet.md"), "utf8")).toBe("You sing.\n");
  expect((await awf(["agents", "delete", "poet"])).stdout).toMatch(/^Deleted/);
});
