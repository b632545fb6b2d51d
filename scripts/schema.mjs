// Writes the JSON Schema of workflow files from the parser's own schema.
import { writeFileSync } from "node:fs";
import { editorSchema } from "../dist/spec/editor-schema.js";

writeFileSync(new URL("../workflow.schema.json", import.meta.url), JSON.stringify(editorSchema(), null, 2));
