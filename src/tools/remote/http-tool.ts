import { z } from "zod";
import { hashOf } from "../../files/hash.js";
import { MB } from "../../files/text.js";
import { readBodyUpTo } from "../../net/body.js";
import { isRequired, type JsonSchema, SHORT_TYPES, validatorOf } from "../../spec/data/fields.js";
import { placeholderPaths, renderJson, rootFieldOf } from "../../spec/data/template.js";
import { AwfError, messageOf } from "../../spec/errors.js";
import { defineTool, type Tool, type ToolContext } from "../../spec/tool.js";
import { asText, clip, type Scope, tryParseJson } from "../../spec/values.js";
import { contentTypeOf, type HttpToolConfig } from "../config.js";
import { type VariableLookup, Variables } from "../variables.js";
import { sendToolRequest } from "./fetch.js";

const MAX_RESPONSE_BYTES = MB;

/** An HTTP request that the user declared. The model fills in values, but cannot change host or shape. */
export function httpTool(name: string, config: HttpToolConfig, lookUp: VariableLookup): Tool {
  const { description, method, url, body, input, approval, timeout } = config;
  const placeholders = placeholderPaths([url, body]).map(rootFieldOf);
  const untyped = Object.fromEntries(placeholders.map((field) => [field, SHORT_TYPES.string]));
  const shape = Object.entries<JsonSchema>({ ...untyped, ...input }).map(([field, type]) => {
    const validator = validatorOf(type);
    if (isRequired(type)) return [field, validator];
    return [field, type.default === null ? validator.optional() : validator.default(type.default)];
  });
  return defineTool({
    name,
    description,
    effect: config.effect ?? (method === "GET" ? "none" : "once"),
    approval,
    timeout,
    input: z.strictObject(Object.fromEntries(shape)),
    async run(args, context) {
      const variables = new Variables(lookUp, `The tool ${name}`);
      try {
        return variables.redact(await send(config, args, context, variables));
      } catch (error) {
        const code = error instanceof AwfError ? error.code : "tool";
        throw new AwfError(code, `The tool ${name} failed: ${variables.redact(messageOf(error))}`);
      }
    },
  });
}

async function send(
  config: HttpToolConfig,
  args: Scope,
  { signal, idempotencyKey }: ToolContext,
  variables: Variables,
): Promise<unknown> {
  const { method, body } = config;
  const url = urlOf(variables.expand(config.url), args);
  const headers = new Headers(method === "GET" ? {} : { "idempotency-key": hashOf(idempotencyKey) });
  if (body !== undefined) headers.set("content-type", "application/json");
  for (const [header, value] of Object.entries(variables.expandAll(config.headers)))
    headers.set(header, value);
  const init = { method, headers, signal, body: body === undefined ? undefined : bodyOf(config, args) };

  const { response, text } = await sendToolRequest(url, init, read);
  const { ok, status } = response;
  if (!ok)
    throw new AwfError("tool", `${url.host} answered ${status}: ${clip(variables.redact(text), 2000)}`);
  const json = response.headers.get("content-type")?.includes("json") ? tryParseJson(text) : undefined;
  // A long id would lose digits as a number.
  const hasLongNumber = /[:,[]\s*-?\d{16}/.test(text);
  return json === undefined || hasLongNumber ? text || `It answered ${status}.` : json;
}

function bodyOf({ body, headers }: HttpToolConfig, args: Scope): string {
  const filled = renderJson(body, args);
  if (contentTypeOf(headers).includes("json")) return JSON.stringify(filled);
  const fields = Object.entries(filled as Scope).filter(([, value]) => value !== undefined);
  const pairs = fields.map(([name, value]): [string, string] => [name, asText(value)]);
  return new URLSearchParams(pairs).toString();
}

function urlOf(template: string, args: Scope): URL {
  const encode = (placeholder: string): string =>
    [renderJson(placeholder, args)]
      .flat()
      .map((value) => encodeURIComponent(asText(value).toWellFormed()))
      .join(",");
  const encoded = (text: string): string => text.replace(/\{\{[^{}]*\}\}/g, encode);
  const withoutUnset = template.replace(/(?<=[?&])[^=&]+=(\{\{[^{}]*\}\})(?:&|$)/g, (pair, value: string) =>
    renderJson(value, args) === undefined ? "" : pair,
  );
  const url = URL.parse(encoded(withoutUnset.replace(/[?&]$/, "")));
  const declaredOrigin = URL.parse(template.replace(/\{\{.*/s, "x"))?.origin;
  if (!url || !/^https?:$/.test(url.protocol) || url.origin !== declaredOrigin)
    throw new Error("its url must be an http or https URL with no {{value}} in its host.");
  const segments = (template.split(/[?#]/)[0] as string).split("/").filter((step) => step.includes("{{"));
  if (segments.some((step) => /^\.{0,2}$/.test(encoded(step))))
    throw new Error('a value in the path cannot be empty, "." or "..".');
  return url;
}

async function read(response: Response): Promise<{ response: Response; text: string }> {
  const bytes = await readBodyUpTo(response, MAX_RESPONSE_BYTES);
  const type = response.headers.get("content-type") ?? "";
  if (/^(image|audio|video|font)\/(?!svg)|\/(pdf|zip)\b/.test(type))
    return { response, text: `[An answer of the type ${type} is left out.]` };
  const charset = /charset="?([\w-]+)/i.exec(type)?.[1];
  const text = new TextDecoder(charset).decode(bytes.subarray(0, MAX_RESPONSE_BYTES));
  if (bytes.length <= MAX_RESPONSE_BYTES) return { response, text };
  return { response, text: `${text}\n[The answer is cut at ${MAX_RESPONSE_BYTES / MB} MB.]` };
}
