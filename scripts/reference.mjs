// The text of docs/reference/api.md.
import { flagOf } from "../dist/cli/flags.js";
import { variantsOf } from "../dist/spec/data/fields.js";

const code = (text) => `\`${text}\``;
const codes = (texts) => texts.map(code).join(", ");
const cell = (text = "") => text.replaceAll("|", "\\|").replace(/\s+/g, " ");
const table = (head, rows) =>
  [head, head.map(() => "---"), ...rows].map((row) => `| ${row.map(cell).join(" | ")} |`).join("\n");

function typeOf(given) {
  const one = ({ type, enum: choices, items, minimum, maximum = Infinity }) => {
    if (choices) return choices.map(code).join(" or ");
    if (type === "array") return `list of ${typeOf(items ?? {})}`;
    const range =
      maximum < Number.MAX_SAFE_INTEGER ? ` from ${minimum ?? 0} to ${maximum.toLocaleString("en")}` : "";
    return `${type ?? "JSON"}${range}`;
  };
  return [...new Set(variantsOf(given).map(one))].join(" or ");
}

const defaultOf = ({ default: value }) =>
  value == null || value.length === 0 ? "" : code(JSON.stringify(value));

/** A flag that several commands share is described once. */
function commandsPart({ commands, flags }) {
  const meanings = new Map();
  const rows = commands.map(({ words, command }) => {
    const options = command.options.filter(
      ({ long, helpGroupHeading = "" }) => long !== "--json" && !helpGroupHeading.startsWith("Options of"),
    );
    for (const { flags, description } of options.filter(({ description }) => description)) {
      const key = JSON.stringify([flags, description]);
      meanings.set(key, [...(meanings.get(key) ?? []), words.join(" ")]);
    }
    const usage = ["awf", ...words, command.usage().replace("[options]", "").trim()].join(" ").trim();
    return [code(usage), command.description(), codes(options.map(({ long }) => long))];
  });
  const shared = flags.map(({ flags, description }) => [code(flags), "All", description]);
  const own = Array.from(meanings, ([key, users]) => [
    code(JSON.parse(key)[0]),
    users.join(", "),
    JSON.parse(key)[1],
  ]);
  const byName = ([a], [b]) => a.replace("-w, ", "").localeCompare(b.replace("-w, ", ""), "en");
  return [
    "## Commands",
    "Every command that prints a result also accepts `--json`.",
    table(["Command", "What it does", "Flags"], rows),
    "## Flags",
    table(["Flag", "Commands", "Meaning"], [...shared, ...own].sort(byName)),
  ];
}

export function reference(surface) {
  const { workflows, methods, tools, settings, exports } = surface;
  const parts = [
    "# API index",
    "This page lists every command, flag, workflow option, method, MCP tool, setting and export. `npm run generate` writes it from the code.",
    ...commandsPart(surface),
    "## Workflows",
    "In code, you pass inputs to `run` or `invoke`, and options to the workflow's function. On the command line both are flags, and over MCP both are arguments. Every workflow also has the inputs `goal` and `files`.",
    table(
      ["Workflow", "Name", "Flag", "Takes", "Default", "Meaning"],
      workflows.flatMap(({ name, fields, options }) =>
        Object.entries(fields)
          .filter(([field]) => field !== "goal" && field !== "files")
          .map(([field, type]) => [
            code(name),
            `${code(field)}${field in options ? "" : " (input)"}`,
            code(flagOf(field)),
            typeOf(type),
            defaultOf(type),
            type.description,
          ]),
      ),
    ),
    "## Methods",
    "These are the methods of [the runtime](interfaces/library.md), which also has `start`, `compile`, `work` and `close`. Pass the options as an object in the last argument. Each option means the same as the flag of that name.",
    table(
      ["Method", "What it does", "Options"],
      methods.map(({ name, description, args, fields }) => [
        code(`${name}(${args.join(", ")})`),
        description,
        codes(Object.keys(fields).filter((field) => !args.includes(field))),
      ]),
    ),
    "## MCP tools",
    table(
      ["Tool", "Toolset", "Arguments"],
      tools.map(({ name, toolset, fields }) => [code(name), toolset, codes(Object.keys(fields))]),
    ),
    "## Settings",
    "This table gives each setting's type. [Settings](settings.md) explains their meanings and defaults.",
    table(
      ["Setting", "Takes"],
      Object.entries(settings).map(([name, type]) => [code(name), typeOf(type)]),
    ),
    "## Exports",
    table(
      ["From", "Names"],
      Object.entries(exports).map(([from, names]) => [code(from), codes(names)]),
    ),
  ];
  return `${parts.join("\n\n")}\n`;
}
