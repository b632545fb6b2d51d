import { AwfError } from "../../spec/errors.js";
import type { Model, ModelConnection } from "../model.js";
import type { Provider } from "./defaults.js";
import { offlineModel } from "./offline/model.js";

/** Loads each provider's code when it is first used. */
export const MODEL_LOADERS: Record<Provider, (connection: ModelConnection) => Promise<Model>> = {
  offline: async () => offlineModel,
  async host() {
    const message =
      "The provider host is the model of an MCP client that offers sampling, and there is none here.";
    throw new AwfError("bad_setting", message);
  },
  openai: async (connection) => (await import("./openai/model.js")).openAiModel(connection),
  anthropic: async (connection) => (await import("./anthropic/model.js")).anthropicModel(connection),
  "claude-cli": async (connection) => (await import("./claude-cli.js")).claudeCliModel(connection),
};
