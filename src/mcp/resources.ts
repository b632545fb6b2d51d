import { unescape } from "node:querystring";
import { stringify } from "yaml";
import type { Api } from "../api/api.js";
import { workflowSignature } from "../api/arguments.js";
import { reasonForGuest } from "../api/remedy-commands.js";
import { outputText, paragraphs, statusLine } from "../api/result-text.js";
import { MB, readText } from "../files/text.js";
import { manualFile, manualPages } from "../memory/manual.js";
import { AwfError, choices, errorScopeOf } from "../spec/errors.js";
import { oneLine } from "../spec/values.js";
import { RPC_CODES, RpcError } from "./protocol.js";
import { messageWithTool } from "./remedy-tools.js";

const mimeType = "text/markdown";

type Resource = { uri: string; name: string; description: string; mimeType: string };

interface ResourceKind {
  description: string;
  list: (api: Api) => Promise<{ name: string; description?: string }[]>;
  read: (api: Api, name: string) => Promise<string>;
}

/** A resource's URI is `awf://KIND/NAME`. */
const KINDS: Record<string, ResourceKind> = {
  workflows: {
    description: "A workflow's arguments and diagram",
    list: async (api) => (await api.perform("workflows", {})).filter(({ error }) => !error),
    async read(api, name) {
      const { description, fields, required } = workflowSignature(await api.workflows.get(name));
      const lines = Object.entries(fields).map(
        ([field, type]) =>
          `- \`${field}\`${required.includes(field) ? " (required)" : ""}${type.description ? `: ${type.description}` : ""}`,
      );
      const diagram = await api.perform("graph", { workflow: name });
      return paragraphs(`# ${name}`, description, lines.join("\n"), `\`\`\`mermaid\n${diagram}\n\`\`\``);
    },
  },
  agents: {
    description: "An agent's settings and instructions",
    list: async (api) => (await api.perform("agents", {})).filter(({ error }) => !error),
    async read(api, name) {
      const { system, ...keys } = await api.perform("showAgent", { name });
      return `---\n${stringify(keys, { lineWidth: 0 })}---\n${system}`;
    },
  },
  runs: {
    description: "A run's status and its whole output",
    list: async (api) =>
      (await api.perform("runs", {})).map(({ run, workflow, status, goal }) => ({
        name: run,
        description: `${workflow}, ${status}: ${goal}`,
      })),
    async read(api, run) {
      const result = await api.perform("show", { run });
      return paragraphs(statusLine(result), reasonForGuest(result), outputText(result.output));
    },
  },
  manual: {
    description: "A page of awf's manual",
    list: async () => Array.from(manualPages().keys(), (name) => ({ name })),
    async read(_api, name) {
      const file = manualFile(name);
      if (file) return readText(file, MB);
      throw new AwfError(
        "not_found",
        `The manual has no page "${name}". ${choices(manualPages().keys(), name)}`,
      );
    },
  },
};

export const TEMPLATES = Object.entries(KINDS).map(([kind, { description }]) => ({
  name: kind,
  uriTemplate: `awf://${kind}/{name}`,
  description,
  mimeType,
}));

export async function listResources(api: Api): Promise<Resource[]> {
  const lists = Object.entries(KINDS).map(async ([kind, { list, description: usual }]) =>
    (await list(api)).map(({ name, description }) => ({
      uri: `awf://${kind}/${encodeURIComponent(name)}`,
      name: `${kind}/${name}`,
      description: oneLine(description || usual, 200),
      mimeType,
    })),
  );
  return (await Promise.all(lists)).flat();
}

function parseUri(uri: string): { kind: ResourceKind; name: string } {
  const [, kind = "", name = ""] = /^awf:\/\/(\w+)\/(.+)$/.exec(uri) ?? [];
  if (Object.hasOwn(KINDS, kind)) return { kind: KINDS[kind] as ResourceKind, name: unescape(name) };
  const templates = TEMPLATES.map(({ uriTemplate }) => uriTemplate);
  throw new RpcError(RPC_CODES.noResource, `There is no resource ${uri}. ${choices(templates)}`);
}

export async function readResource(
  api: Api,
  uri: string,
): Promise<{ contents: { uri: string; mimeType: string; text: string }[] }> {
  const { kind, name } = parseUri(uri);
  const text = await kind.read(api, name).catch((error: unknown) => {
    throw error instanceof AwfError && errorScopeOf(error) === "request"
      ? new RpcError(RPC_CODES.noResource, messageWithTool(error))
      : error;
  });
  return { contents: [{ uri, mimeType, text }] };
}

/** The names that can complete a template. */
export async function namesFor(api: Api, template: string): Promise<string[]> {
  return (await parseUri(template).kind.list(api)).map(({ name }) => name);
}
