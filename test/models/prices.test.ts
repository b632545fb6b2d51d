import { calcPrice, waitForUpdate } from "@pydantic/genai-prices";
import { expect, it } from "vitest";
import { costFrom } from "../../src/models/prices/rates.js";
import { folder, runtime } from "../support/scratch.js";

it("a damaged price table is passed over", async () => {
  const awf = runtime({ home: folder({ "prices/9.json": Buffer.from([0xff]) }) });
  expect((await awf.prices("gpt-4o")).models).toMatchObject([{ source: "bundled" }]);
});

it("prices a request as the price library does, for every model in its table", async () => {
  const models = ((await waitForUpdate()) ?? []).flatMap((provider) =>
    provider.models.map((model) => ({ ...provider, models: [{ ...model, match: { contains: "" } }] })),
  );
  expect(models.length).toBeGreaterThan(500);
  for (const provider of models) {
    const quote = ({ inputTokens, outputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 }) => {
      const cached = { cache_read_tokens: cacheReadTokens, cache_write_tokens: cacheWriteTokens };
      return calcPrice({ input_tokens: inputTokens, output_tokens: outputTokens, ...cached }, "any", {
        provider,
      });
    };
    const cost = costFrom(quote);
    for (const inputTokens of [50, 128_000, 200_000, 200_001, 272_001]) {
      const tokens = { inputTokens, outputTokens: 4096, cacheReadTokens: 20, cacheWriteTokens: 10 };
      expect(cost(tokens), provider.models[0]?.id).toBeCloseTo(quote(tokens)?.total_price ?? Number.NaN, 9);
    }
  }
});
