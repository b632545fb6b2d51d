import { homedir } from "node:os";
import { basename } from "node:path";
import { cardsSvg, type SvgCard } from "../draw/cards.js";
import { VERSION } from "../files/package.js";
import { isInside } from "../files/text.js";
import type { RunDeps } from "../runs/dependencies.js";
import { plural } from "../spec/values.js";

const TOOL_ROW_LENGTH = 95;

/** Draws the panel. It is meant to be shared, so it shows no part of a key. It calls no model and starts no tool server. */
export async function panelOf({ settings, models, catalog, store }: RunDeps): Promise<string> {
  const { model, apiKey, window, fallbacks } = await models.profiles.for({}, "server");
  const caps = Object.entries(settings.caps).map(([name, limit]) => `${name} ${limit}`);
  const { home } = settings;
  const server: SvgCard["rows"] = [
    ["Version", `awf ${VERSION} on Node ${process.versions.node}`],
    ["Data folder", isInside(home, homedir()) ? home.replace(homedir(), "~") : home],
    ["MCP", "stdio, streamable HTTP and SSE"],
    ["Caps", caps.join(", ") || "none"],
    ["At work", plural((await store.runs.list({ status: "running" })).length, "run")],
  ];
  const about: SvgCard["rows"] = [
    ["Provider", model.provider],
    ["Model", [model, ...fallbacks.map((other) => other.model)].map(({ name }) => name).join(", then ")],
    ["Endpoint", model.url ?? "none"],
    ["Key", apiKey ? "••••••••" : "none"],
    ["Window", `${plural(window.tokens, "token")}${window.source === "assumed" ? ", assumed" : ""}`],
  ];
  const workflows = (await catalog.workflows.list()).map(({ name, description, error }): [string, string] => [
    name,
    error ? "Cannot be used." : description.replace(/(?<=\.) .*/s, ""),
  ]);
  const names = [
    ...(await catalog.toolbox.load(settings, [])).keys(),
    ...Object.keys(settings.tools.mcpServers).map((name) => `${name}__*`),
    ...settings.tools.modules.map((file) => `those of ${basename(file)}`),
  ];
  const lines = names.join(", ").match(new RegExp(`\\S.{0,${TOOL_ROW_LENGTH}}(?:,|$)`, "g")) ?? [];
  const tools = lines.map((line, index): [string, string] => [index === 0 ? "Tools" : "", line]);
  return cardsSvg("awf's server, model and workflows", [
    [
      { title: "Server", rows: server },
      { title: "Model", rows: about },
    ],
    [{ title: "Workflows and tools", rows: [...workflows, ...tools] }],
  ]);
}
