// The surface as one line for each thing that a later release must keep.

import { hash } from "node:crypto";
import { agentFrontmatterSchema } from "../dist/files/agent-file.js";
import { SSE_PATHS } from "../dist/mcp/http.js";
import { A2A_PATHS, PUBLIC_PATHS } from "../dist/server/routes.js";
import { toJsonSchema } from "../dist/spec/data/fields.js";
import { editorSchema } from "../dist/spec/editor-schema.js";
import { ERROR_CODES } from "../dist/spec/errors.js";
import { RESULT_CODES, STATUSES } from "../dist/spec/run/result.js";
import { MIGRATIONS } from "../dist/store/migrations.js";
import { serverKeys } from "../dist/tools/config.js";

/** Each type and choice has a line of its own, so that one more takes none away. */
function linesOf(
  place,
  {
    type,
    enum: choices = [],
    anyOf = [],
    allOf = [],
    items,
    properties = {},
    additionalProperties: others,
    required = [],
  },
) {
  return [
    type ? `${place}: ${[type].flat().join(" ")}` : place,
    ...choices.map((choice) => `${place} = ${choice}`),
    ...[...anyOf, ...allOf].flatMap((variant) => linesOf(place, variant)),
    ...(items ? linesOf(`${place}[]`, items) : []),
    ...(others?.type || others?.anyOf ? linesOf(`${place}.*`, others) : []),
    ...Object.entries(properties).flatMap(([name, inner]) => [
      ...linesOf(`${place}.${name}`, inner),
      ...(required.includes(name) ? [] : [`${place}.${name} is optional`]),
    ]),
  ];
}

const taking = (place, { fields, required }) => linesOf(place, { properties: fields, required });

export function promises({ exports, flags, commands, methods, workflows, tools, settings }) {
  const { definitions, ...file } = editorSchema();
  const flagLines = (place, options) =>
    options.flatMap(({ short, long, required }) =>
      [short, long].filter(Boolean).map((flag) => `${place} ${flag}${required ? " VALUE" : ""}`),
    );
  return new Set([
    ...Object.entries(exports).flatMap(([from, names]) => names.map((name) => `export ${from} ${name}`)),
    ...flagLines("command awf", flags),
    ...commands.flatMap(({ words, command }) => {
      const place = `command awf ${words.join(" ")}`;
      return [
        place,
        ...command.registeredArguments.map((argument, index) => `${place} ${index + 1}: ${argument.name()}`),
        ...flagLines(place, command.options),
      ];
    }),
    ...methods.flatMap((method) => [
      `method ${method.name}(${method.args.join(", ")})`,
      ...taking(`method ${method.name}`, method),
    ]),
    ...workflows.flatMap((workflow) => taking(`workflow ${workflow.name}`, workflow)),
    ...tools.flatMap((tool) => taking(`mcp ${tool.name}`, tool)),
    ...taking("settings", { fields: settings }),
    ...linesOf("settings.mcpServers.*", toJsonSchema(serverKeys)),
    ...linesOf("agent file", toJsonSchema(agentFrontmatterSchema)),
    ...[...PUBLIC_PATHS, ...Object.values({ ...A2A_PATHS, ...SSE_PATHS })].map((path) => `route ${path}`),
    ...Object.entries({ file, ...definitions })
      .filter(([name]) => !name.startsWith("__"))
      .flatMap(([name, type]) => linesOf(`spec ${name}`, type)),
    ...STATUSES.map((status) => `status ${status}`),
    ...[...ERROR_CODES, ...RESULT_CODES].map((code) => `code ${code}`),
    ...MIGRATIONS.map(
      (migration, index) => `migration ${index + 1} ${hash("sha256", JSON.stringify(migration))}`,
    ),
  ]);
}
