/** What needs no model. test/trained/search.test.ts runs a real one. */
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { folder, HANDBOOK, runtime } from "../support/scratch.js";

const FILES = { "config.json": "{}", "tokenizer.json": "{}", "tokenizer_config.json": "{}" };

/** Serves a model's files as Hugging Face does, with a redirect for the weights. */
async function setUp(files: Record<string, string>, embeddingModel = "local:acme/tiny") {
  const asked: string[] = [];
  const server = createServer(({ url = "" }, response) => {
    asked.push(url);
    const [, name, file = url.slice("/cdn/".length)] = /^\/(.*)\/resolve\/main\/(.*)/.exec(url) ?? [];
    if (name && name !== "acme/tiny") return response.writeHead(401).end();
    if (!(file in files)) return response.writeHead(404).end();
    if (name && file.endsWith(".onnx")) return response.writeHead(302, { location: `/cdn/${file}` }).end();
    if (files[file] !== "breaks off") return response.end(files[file]);
    response.writeHead(200, { "content-length": 100 }).write("some", () => response.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const [home, env] = [folder(), { HF_ENDPOINT: `http://127.0.0.1:${(server.address() as any).port}` }];
  return { asked, home, awf: runtime({ home, env, embeddingModel, cwd: folder(HANDBOOK) }) };
}

async function warningsOfSearch(awf) {
  const warnings: string[] = [];
  await awf.addDocs("docs");
  const { passages } = await awf.searchDocs("plants", {
    onEvent: ({ message }) => void warnings.push(message),
  });
  expect(passages).toMatchObject([{ file: "docs/office.txt" }]);
  return warnings;
}

it("downloads nothing for a search, which goes by keyword and says why", async () => {
  const { awf, asked } = await setUp(FILES);
  expect(await warningsOfSearch(awf)).toEqual([
    expect.stringMatching(/acme\/tiny has not been downloaded.*awf docs download/),
  ]);
  expect(asked).toEqual([]);
});

it("downloads a model when asked, and only once", async () => {
  const { awf, asked, home } = await setUp({ ...FILES, "onnx/model.onnx": "weights" });
  const model = join(home, "models/acme/tiny");
  expect(await awf.downloadSearchModels()).toEqual([{ model: "acme/tiny", folder: model, isNew: true }]);
  expect(readFileSync(join(model, "onnx/model.onnx"), "utf8")).toBe("weights");
  asked.length = 0;
  expect(await awf.downloadSearchModels()).toMatchObject([{ isNew: false }]);
  expect(asked).toEqual([]);
  // Either the package is not installed, or it cannot read these files.
  expect(await warningsOfSearch(awf)).toEqual([expect.stringContaining("continues without its local model")]);
});

it.each([
  [FILES, "local:acme/tiny", /published in ONNX form/],
  [{ ...FILES, "onnx/model.onnx": "breaks off" }, "local:acme/tiny", /could not be downloaded/],
  [FILES, "local:acme/tinny", /401 .* Check the name/],
])("keeps nothing of a download that fails (%#)", async (files, name, message) => {
  const { awf, home } = await setUp(files, name);
  await expect(awf.downloadSearchModels()).rejects.toThrow(message);
  expect(readdirSync(join(home, "models/acme"))).toEqual([]);
});

it.each([
  ["local:tiny", /names no model/],
  ["local:acme/../../x", /names no model/],
  ["local:./docs", /has no onnx\/model.onnx/],
])("says what is wrong with %s", async (name, message) => {
  expect(await warningsOfSearch((await setUp(FILES, name)).awf)).toEqual([expect.stringMatching(message)]);
});
