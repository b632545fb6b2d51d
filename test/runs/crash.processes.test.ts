import { join } from "node:path";
import Sqlite from "better-sqlite3";
import fc from "fast-check";
import { expect, it } from "vitest";
import { hashOf } from "../../src/files/hash.js";
import { ROOT, workspace } from "../support/command.js";
import { endpoint } from "../support/endpoint.js";

const KILLS = Number(process.env.CRASH_KILLS ?? 4);
const SEED = Number(process.env.CRASH_SEED ?? 1);
const CONCURRENCY = 3;

/** Every request has a name of its own, and its reply carries that name, so the journal shows which are stored. */
const nameOf = ({ body }) => hashOf(JSON.stringify(body.messages));

function respond(request) {
  const results = request.body.messages.filter(({ role }) => role === "tool");
  const content = `reply ${nameOf(request)}`;
  return results.length < 2
    ? { content, toolCalls: [{ name: "stamp", args: { word: `word ${nameOf(request)}` } }] }
    : { content };
}

/** The replies and tool results in a store. */
function storedCalls(home) {
  const db = new Sqlite(join(home, "awf.sqlite"));
  const outcomes = db.prepare("SELECT outcome FROM journal").pluck().all() as string[];
  db.close();
  return new Set(outcomes.map((outcome) => JSON.parse(outcome).value).map((value) => value.text ?? value));
}

it(`ends like an undisturbed run after ${KILLS} kills at seeded points, and repeats no stored call`, {
  timeout: 60_000 + KILLS * 10_000,
}, async () => {
  const { baseUrl, requests } = await endpoint(respond);

  /** One process, killed so many milliseconds after its nth line of output. */
  async function attempt(space, kill?: { line: number; delay: number }) {
    const { child, output, ended } = space.launch(process.execPath, [
      join(ROOT, "test/support/crash-child.mjs"),
    ]);
    child.stdout.on("data", () => {
      if (kill && output.stdout.split("\n").length > kill.line)
        setTimeout(() => child.kill("SIGKILL"), kill.delay);
    });
    const { stdout, stderr } = await ended;
    expect(stderr).toBe("");
    const lines = stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
    const made = requests.splice(0).map((request) => `reply ${nameOf(request)}`);
    return {
      lines,
      made: [...made, ...lines.filter(({ tool }) => tool).map(({ tool }) => `${tool}!`)],
      result: lines.at(-1)?.result,
    };
  }

  const fresh = () => workspace({}, { AWF_BASE_URL: baseUrl, AWF_MODEL: "tiny" });
  const undisturbed = await attempt(fresh());
  expect(undisturbed.result.status).toBe("done");

  const point = fc.record({
    line: fc.integer({ min: 1, max: undisturbed.lines.length - 1 }),
    delay: fc.nat(5),
  });
  const points = fc.sample(fc.noBias(point), { seed: SEED, numRuns: KILLS * 20 });
  for (let kills = 0; kills < KILLS; ) {
    const space = fresh();
    let [result, stored, repeats] = [undefined as any, new Set(), -undisturbed.made.length];
    let killsOfRun = 0;
    while (!result) {
      const next = await attempt(space, kills < KILLS ? points.shift() : undefined);
      expect(next.made.filter((call) => stored.has(call))).toEqual([]);
      [result, stored, repeats] = [next.result, storedCalls(space.home), repeats + next.made.length];
      if (!result) [kills, killsOfRun] = [kills + 1, killsOfRun + 1];
    }
    const { status, output, route, usage } = undisturbed.result;
    expect(result).toMatchObject({ status, output, route, usage: { calls: usage.calls } });
    expect(stored).toEqual(new Set(undisturbed.made));
    expect(repeats).toBeLessThanOrEqual(killsOfRun * CONCURRENCY);
  }
});
