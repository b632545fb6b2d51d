/** The settings that give agents tools. */
import { z } from "zod";
import { placeholderPaths, rootFieldOf } from "../spec/data/template.js";
import { misspeltKeyAmong } from "../spec/errors.js";
import { permissionsSchema } from "../spec/permissions.js";
import { fieldType, nameSchema } from "../spec/schema.js";
import { toolBehaviorSchema, toolTimeout } from "../spec/tool.js";
import { isRecord } from "../spec/values.js";

const text = z.string().trim().min(1);
export const pathsSchema = z.union(
  [text.transform((path) => [path]), z.array(text)],
  "expected a path or a list of paths",
);
const scalarText = z.union([z.string(), z.number(), z.boolean()], "expected text").transform(String);
const textRecord = z.record(z.string(), scalarText);

/** Some hosts write `oauth: true` or `false`, which needs no setting here. */
const oauth = z.preprocess(
  (given) => (typeof given === "boolean" ? {} : given),
  z
    .object({
      clientId: text,
      clientSecret: text,
      clientMetadataUrl: text,
      callbackPort: z.int().min(1).max(65_535),
      scopes: z.union([text.transform((list) => list.split(/\s+/)), z.array(text)]),
      grant: z.enum(["authorization_code", "client_credentials"]),
    })
    .partial()
    .refine(
      ({ grant, clientId, clientSecret }) => grant !== "client_credentials" || (clientId && clientSecret),
      "client_credentials needs a clientId and a clientSecret",
    ),
);

/** MCP hosts add their own keys to this format. Those are allowed, so an entry can be copied unchanged. */
export const serverKeys = z
  .object({
    command: text,
    args: z.array(scalarText),
    env: textRecord,
    cwd: text,
    url: text,
    headers: textRecord,
    type: z.enum(["stdio", "http", "streamable-http", "streamableHttp", "sse"]),
    oauth,
    disabled: z.boolean(),
    toolTimeout,
    connectTimeout: toolTimeout,
  })
  .partial();

const server = z
  .looseObject({})
  .superRefine((given, context) => {
    const typo = misspeltKeyAmong(given, Object.keys(serverKeys.shape));
    if (typo) context.addIssue(typo);
  })
  // Gemini CLI and Windsurf have their own names for the URL.
  .transform(({ httpUrl, serverUrl, ...rest }) =>
    (httpUrl ?? serverUrl) ? { url: httpUrl ?? serverUrl, ...rest } : rest,
  )
  .pipe(serverKeys)
  .refine(({ command, url }) => !command !== !url, "give it either a command or a url");

const httpTool = z
  .strictObject({
    description: text,
    method: z
      .string()
      .toUpperCase()
      .pipe(z.enum(["GET", "POST", "PUT", "PATCH", "DELETE"]))
      .default("GET"),
    url: text.refine(
      (url) => /^(?:https?:\/\/|\$\{)(?:(?!\{\{)[^/?#])+(?:[/?#]|$)/.test(url),
      "expected an http or https URL with no {{value}} in its host",
    ),
    headers: textRecord.default({}),
    body: z.json().optional(),
    input: z.record(z.string(), fieldType).default({}),
    ...toolBehaviorSchema.shape,
  })
  .superRefine(({ method, url, headers, body, input }, context) => {
    const used = placeholderPaths([url, body]).map(rootFieldOf);
    const unused = Object.keys(input).find((name) => !used.includes(name));
    if (placeholderPaths(headers).length > 0) context.addIssue("a header cannot hold a {{value}}");
    else if (unused)
      context.addIssue(`"${unused}" would not be sent. Put {{${unused}}} in the url or the body`);
    if (body === undefined) return;
    const type = contentTypeOf(headers);
    if (method === "GET") context.addIssue("a GET has no body. Give it another method");
    else if (!type.includes("json") && !(type.includes("urlencoded") && isRecord(body)))
      context.addIssue("a body is sent as JSON, or as a form if it is written as { name: value }");
  });

export function contentTypeOf(headers: Record<string, string>): string {
  const [, type] = Object.entries(headers).find(([name]) => name.toLowerCase() === "content-type") ?? [];
  return type ?? "application/json";
}

/** The words of a command. A last word of `*` stands for any further arguments. */
const allowedCommand = z
  .union(
    [text.transform((line) => line.split(/\s+/)), z.array(scalarText).min(1)],
    "expected a command, or a list of its words",
  )
  .refine((words) => words.every(isValidWord), "* can only be the last word, after the program");

function isValidWord(word: string, index: number, words: string[]): boolean {
  return !word.includes("*") || (word === "*" && index > 0 && index === words.length - 1);
}

const commands = z.strictObject({
  folder: text,
  allow: z.array(allowedCommand).min(1),
  timeout: toolTimeout.default(60),
  env: z.array(text).default([]),
  sandbox: z.enum(["auto", "required", "off"]).default("auto"),
  network: z.array(text).default([]),
});

const root = z.preprocess(
  (given) => (typeof given === "string" ? { path: given } : given),
  z.strictObject({ path: text, write: z.boolean().default(false) }),
);

const remoteAgent = z.preprocess(
  (given) => (typeof given === "string" ? { url: given } : given),
  z.strictObject({
    url: text.regex(/^(https?:\/\/|\$\{)/, "expected an http or https URL"),
    description: text.optional(),
    headers: textRecord.default({}),
    ...toolBehaviorSchema.shape,
  }),
);

export const toolSettings = {
  tools: pathsSchema,
  mcpServers: z.record(
    nameSchema.max(30).refine((name) => !/__|_$/.test(name), "a server's name cannot hold __ or end in _"),
    server,
  ),
  httpTools: z.record(nameSchema, httpTool),
  remoteAgents: z.record(nameSchema, remoteAgent),
  roots: z.record(nameSchema, root),
  commands,
  vault: pathsSchema,
  vaultWrite: z.boolean(),
  permissions: permissionsSchema,
  toolTimeout,
  approvalTimeout: z.number().positive().max(1e9),
};

export type ServerConfig = z.output<typeof server>;
export type HttpToolConfig = z.output<typeof httpTool>;
export type CommandsConfig = z.output<typeof commands>;
export type RemoteAgentConfig = z.output<typeof remoteAgent>;
