import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { ROOT } from "../support/command.js";
import { endpoint } from "../support/endpoint.js";
import { folder, POSTGRES, runtime, storeAt } from "../support/scratch.js";
import { onTheWire, RUNS, toolsLogging } from "./unfinished.mjs";

const stored = gunzipSync(readFileSync(join(ROOT, "test/promises/unfinished-6ff57b4.sqlite.gz")));

describe("a run that the release 6ff57b4 left unfinished", () => {
  it.each(Object.entries<any>(RUNS))("%s resumes without paying again", async (thread, given) => {
    const left = given.replies.slice(given.stored);
    const { baseUrl, requests } = await endpoint(() => onTheWire(given, left[requests.length - 1]));
    const [home, called] = [folder({ "awf.sqlite": stored }), []];
    const awf = runtime({ home, baseUrl, model: "tiny", tools: toolsLogging(called), ...given.settings });
    if (POSTGRES) await awf.copyStore();
    // Reasoning goes back only to the endpoint that wrote it, which had another port then.
    const { db } = storeAt(home);
    const [{ outcome }] = await db.read<any>("SELECT outcome FROM journal WHERE outcome LIKE '%signature%'");
    const ports = [outcome, baseUrl].map((text) => /127\.0\.0\.1:\d+/.exec(text)![0]);
    await db.write([["UPDATE journal SET outcome = replace(outcome, ?, ?)", ...ports]]);

    const [{ run, status }] = await awf.runs({ thread });
    expect(status).toBe("interrupted");
    // The request that was in flight at the kill is the one more attempt.
    expect(await awf.resume(run)).toMatchObject({
      status: "done",
      usage: { calls: given.replies.length, attempts: given.replies.length + 1 },
    });
    expect(requests).toHaveLength(left.length);
    expect(called).toEqual(
      left.flatMap(({ toolCalls }) => (toolCalls ?? []).map(({ name, args }) => `${name} ${args.n}`)),
    );
    // The release signed it beside other tools than are offered now.
    expect(JSON.stringify(requests[0])).not.toContain("signed-by-the-release");
  });
});
