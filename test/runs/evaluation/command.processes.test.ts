import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { workspace } from "../../support/command.js";
import { endpoint } from "../../support/endpoint.js";

const flow = (word) => `name: parity
input: { number: number }
state: { answer: string }
output: answer
start: ask
nodes:
  ask: { agent: { system: Answer. }, prompt: "${word}: {{number}}", writes: answer, next: done }
`;
const FILES = {
  "cases.csv": [
    "number,parity",
    ...Array.from({ length: 200 }, (_, n) => `${n},${n % 2 ? "odd" : "even"}`),
  ].join("\n"),
  "a.yaml": flow("Careful"),
  "b.yaml": flow("Quick"),
  "score.mjs": "export default (output, expected) => output.trim() === expected;",
};
const EVAL = ["eval", "cases.csv", "-w", "a.yaml", "b.yaml", "--expect", "parity"];

async function setUp(onRequest = (_count: number): unknown => undefined) {
  const server = await endpoint(async ({ prompt }) => {
    await onRequest(server.requests.length);
    return prompt.startsWith("Careful") && /[13579]$/.test(prompt) ? "odd" : "even";
  });
  return {
    server,
    space: workspace(FILES, {
      AWF_BASE_URL: server.baseUrl,
      AWF_MODEL: "gpt-4o-mini",
      AWF_MAX_OUTPUT_TOKENS: "100",
    }),
  };
}

describe("awf eval", () => {
  it("compares two prompts on 200 cases across a kill and under one cap, and then pays only for the one that is edited", async () => {
    const { server, space } = await setUp(
      (count) => count === 150 && first.child.kill("SIGKILL") && first.ended,
    );
    const command = [...EVAL, "--max-usd", "0.01", "--thread", "parity", "--json"];
    const first = space.start(command);
    await first.ended;
    const { code, json } = await space.awf(command);
    expect(json()).toMatchObject({
      status: "done",
      usage: { calls: 400 },
      variants: [
        { name: "a", score: 1 },
        { name: "b", score: 0.5 },
      ],
      comparisons: [{ a: "a", b: "b", difference: 0.5 }],
    });
    expect(code).toBe(0);
    expect(server.requests.length).toBeLessThanOrEqual(410);

    const before = server.requests.length;
    writeFileSync(join(space.cwd, "b.yaml"), flow("Careful now"));
    const edited = await space.awf([...EVAL, "--reuse", "last"]);
    expect(server.requests.slice(before).map(({ prompt }) => prompt.split(":")[0])).toEqual(
      Array(200).fill("Careful now"),
    );
    expect(edited.stdout).toContain("With 200 cases, there is no clear winner between a and b");
  });

  it("prints its report, and fails a build whose score is too low", async () => {
    const { space } = await setUp();
    const { code, stdout } = await space.awf([...EVAL, "--fail-under", "0.9"]);
    expect(code).toBe(1);
    expect(stdout).toMatch(/^variant +score +95% interval.*\na +100.0% +97.7 to 100.0/);
    expect(stdout).toMatch(
      /a is better than b by .*not measurably worse than the best, the cheapest is a\..*expected odd\n +a scored 1: odd\n +b scored 0: even.*b scored 50.0%, which is under the required score of 90.0%/s,
    );
    expect((await space.awf([...EVAL, "--fail-under", "0.2", "--reuse", "last"])).code).toBe(0);
    expect((await space.awf([...EVAL, "--max-calls", "9"])).code).toBe(3);
    expect((await space.awf([...EVAL, "--plan", "--json"])).json().calls).toBe(400);
  });

  it("shows the answers, and recommends nothing, when every variant is wrong", async () => {
    const { space } = await setUp();
    writeFileSync(join(space.cwd, "never.mjs"), "export default () => false;");
    const { stdout } = await space.awf([...EVAL, "--scorer", "never.mjs", "--sample", "2"]);
    expect(stdout).toMatch(/No variant got any case right.*The cases with a wrong answer:.*a scored 0: /s);
    expect(stdout).not.toContain("cheapest");
  });

  it("can be left to another process, with a scorer from a file", async () => {
    const { space } = await setUp();
    const run = (
      await space.awf([...EVAL, "--scorer", "score.mjs", "--sample", "10", "--detach"])
    ).stdout.trim();
    const { code, stdout } = await space.awf(["wait", run]);
    expect([code, stdout]).toEqual([0, expect.stringContaining("The scorer is your own function")]);
  });
});
