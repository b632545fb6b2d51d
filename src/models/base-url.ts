export function isAzure({ hostname, pathname, searchParams }: URL): boolean {
  return (
    /\.azure\.(com|us|cn)$/.test(hostname) ||
    pathname.includes("/openai/deployments/") ||
    searchParams.has("api-version")
  );
}

/** Accepts an OpenAI-compatible URL in any form that providers document, from a bare host to a route. */
export function openAiBaseUrl(given: string): URL {
  const url = new URL(given);
  url.pathname =
    url.pathname.replace(/(\/chat\/completions|\/responses|\/embeddings|\/rerank)?\/?$/, "") ||
    (isAzure(url) ? "/openai/v1" : "/v1");
  return url;
}

/** Strips `/v1/messages`, which Anthropic's client adds itself. */
export function anthropicBaseUrl(given: string): string {
  return given.replace(/(\/v1(\/messages)?)?\/?$/, "");
}
