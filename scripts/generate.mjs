// Writes the files that follow from the code. To the list of promises it only adds.
import { readFileSync, writeFileSync } from "node:fs";
import { editorSchema } from "../dist/spec/editor-schema.js";
import { promises } from "./promises.mjs";
import { reference } from "./reference.mjs";
import { surface } from "./surface.mjs";

const PROMISES = "test/promises/surface.txt";

const now = await surface();
writeFileSync("workflow.schema.json", JSON.stringify(editorSchema(), null, 2));
writeFileSync("docs/reference/api.md", reference(now));
const lines = new Set([...readFileSync(PROMISES, "utf8").split("\n").filter(Boolean), ...promises(now)]);
writeFileSync(PROMISES, `${[...lines].sort((a, b) => (a < b ? -1 : 1)).join("\n")}\n`);
