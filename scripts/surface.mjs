// Reads from the built code all that a user's program can call.
import { readFileSync } from "node:fs";
import { signatureOf, workflowSignature } from "../dist/api/arguments.js";
import { createProgram } from "../dist/cli/program.js";
import { BUILT_IN } from "../dist/graphs/all.js";
import { fixedTools } from "../dist/mcp/tools/all.js";
import { OPERATIONS } from "../dist/operations/all.js";
import { settingsSchema } from "../dist/settings/sources.js";
import { toJsonSchema } from "../dist/spec/data/fields.js";

const exportsOf = (file) =>
  Array.from(
    readFileSync(new URL(`../dist/${file}.d.ts`, import.meta.url), "utf8").matchAll(/\{([^}]*)\}/g),
    ([, names]) => names.match(/\b(?!type\b)\w+/g),
  ).flat();

const leavesOf = (command, words) =>
  command.commands.length > 0
    ? command.commands.flatMap((inner) => leavesOf(inner, [...words, inner.name()]))
    : [{ words, command }];

export async function surface() {
  const program = await createProgram(["help"]);
  const commands = [];
  // A command that runs a workflow has its flags only once it is called.
  for (const { words } of leavesOf(program, []))
    commands.push(
      leavesOf(await createProgram(words), []).find((leaf) => leaf.words.join() === words.join()),
    );
  return {
    exports: { awf: exportsOf("index"), "awf/testing": exportsOf("testing") },
    flags: program.options,
    commands,
    methods: Object.entries(OPERATIONS).map(([name, { description, args, input }]) => ({
      name,
      description,
      args,
      ...fieldsOf(input),
    })),
    workflows: Object.entries(BUILT_IN).map(([name, entry]) => ({
      name,
      ...workflowSignature(entry),
      options: signatureOf(entry.options).fields,
    })),
    tools: fixedTools(),
    settings: fieldsOf(settingsSchema).fields,
  };
}

function fieldsOf(schema) {
  const { properties = {}, required = [] } = toJsonSchema(schema);
  return { fields: properties, required };
}
