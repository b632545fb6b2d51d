import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { refine } from "../../src/index.js";
import { workspace } from "../support/command.js";
import { runtime } from "../support/scratch.js";

describe("pictures", () => {
  const HOSTILE =
    'name: odd\ndescription: "</text><script>alert(1)</script> \\u0001"\ninput: { goal: string }\noutput: goal\nstart: a\nnodes: { a: { next: [{ when: { field: goal, is: "<b>&" }, to: done }, { to: failed }] } }';

  it("are one SVG each, with no key, nothing from outside and no markup of the user's", async () => {
    const { awf, cwd } = workspace(
      { "workflows/odd.yaml": HOSTILE },
      { AWF_API_KEY: "sk-0123456789abcdef", AWF_BASE_URL: "http://127.0.0.1:1/v1" },
    );
    await awf(["panel", "--out", "panel.svg"]);
    await awf(["graph", "odd", "--out", "graph.svg"]);
    const [panel, graph] = ["panel.svg", "graph.svg"].map((name) => readFileSync(join(cwd, name), "utf8"));
    expect(panel).toMatch(/>Server<.*>Model<.*••••.*>Workflows and tools<.*>hive<.*>odd<.*calculator/s);
    expect(graph).toMatch(/data-from="a" data-to="done".*&#60;b&#62;&#38;/);
    for (const svg of [panel, graph]) {
      expect(svg).not.toMatch(/<script|<b>|href|cdef|url\(/);
      expect(svg).not.toContain("\u0001");
    }
  });

  it("place every part of every built-in workflow", async () => {
    const awf = runtime();
    const workflows = await awf.workflows();
    expect(workflows).not.toHaveLength(0);
    for (const { name } of workflows)
      expect(await awf.graph(name, { format: "svg" })).not.toMatch(/NaN|undefined/);
    expect(await awf.graph(refine(), { format: "svg" })).toContain("data-budget");
  });
});
