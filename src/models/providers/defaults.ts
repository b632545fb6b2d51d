/** Each provider's default URL, the environment variable for its key, and a small default model. */
export const PROVIDERS = {
  openai: { baseUrl: "https://api.openai.com/v1", apiKeyEnv: "OPENAI_API_KEY", model: "gpt-6-luna" },
  anthropic: {
    baseUrl: "https://api.anthropic.com",
    apiKeyEnv: "ANTHROPIC_API_KEY",
    model: "claude-haiku-4-5",
  },
  "claude-cli": { baseUrl: "", apiKeyEnv: "", model: "sonnet" },
  host: { baseUrl: "", apiKeyEnv: "", model: "host" },
  offline: { baseUrl: "", apiKeyEnv: "", model: "offline" },
};

export type Provider = keyof typeof PROVIDERS;

/** The model for a user who names none. */
export function defaultModelAt({ provider, baseUrl }: { provider: Provider; baseUrl: string }): string {
  // Other OpenAI-compatible servers may not have OpenAI's newest model, so their default never changes.
  const isOtherServer = provider === "openai" && !/(^|\.)api\.openai\.com$/.test(new URL(baseUrl).hostname);
  return isOtherServer ? "gpt-4o-mini" : PROVIDERS[provider].model;
}
