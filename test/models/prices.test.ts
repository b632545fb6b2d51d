import { expect, it } from "vitest";
import { folder, runtime } from "../support/scratch.js";

it("a damaged price table is passed over", async () => {
  const awf = runtime({ home: folder({ "prices/9.json": Buffer.from([0xff]) }) });
  expect((await awf.prices("gpt-4o")).models).toMatchObject([{ source: "bundled" }]);
});
