import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { loadSettings } from "../../src/settings/settings.js";
import { setTrust } from "../../src/settings/trust.js";
import { folder, runtime } from "../support/scratch.js";

function load({ files = {}, config = "", env = {}, options = {}, trusted = false }) {
  const [cwd, home] = [folder(files), folder({ "config.yaml": config })];
  setTrust(home, cwd, trusted);
  const settings = loadSettings({ cwd, env: { AWF_HOME: home, ...env }, ...options });
  return { ...settings, ...settings.models.defaultModel };
}

describe("settings", () => {
  it("come from options, environment, .env, awf.yaml and config.yaml, in that order", () => {
    const names = ["option", "env", "dotenv", "project", "user"];
    const winners = names.map((_, skip) => {
      const value = (rank) => (rank >= skip ? names[rank] : "");
      const files = { ".env": `AWF_MODEL=${value(2)}`, "awf.yaml": `model: ${value(3)}` };
      return load({
        options: { model: value(0) || undefined },
        env: { AWF_MODEL: value(1) },
        files,
        config: `model: ${value(4)}`,
      }).model;
    });
    expect(winners).toEqual(names);
  });

  it("are offline until a URL or key is set, under either name", () => {
    expect(load({}).provider).toBe("offline");
    expect(load({ env: { OPENAI_API_KEY: "k" } })).toMatchObject({ provider: "openai", apiKey: "k" });
    expect(load({ env: { OPENAI_API_KEY: "k", AWF_PROVIDER: "offline" } }).provider).toBe("offline");
    expect(load({ env: { OPENAI_API_KEY: "other" }, config: "apiKey: mine" }).apiKey).toBe("mine");
  });

  it("take numbers, switches and lists from the environment, and no OpenAI key to Anthropic", () => {
    const env = {
      AWF_TEMPERATURE: "0",
      AWF_STREAM: "False",
      AWF_FALLBACKS: "a, b",
      AWF_MODEL: "7",
      OPENAI_API_KEY: "k",
      AWF_PROVIDER: "anthropic",
    };
    expect(load({ env }).models.defaultModel).toEqual({
      provider: "anthropic",
      temperature: 0,
      stream: false,
      fallbacks: ["a", "b"],
      model: "7",
    });
  });

  it("read the same from files saved on Windows, and keep a cap of zero", () => {
    const files = {
      ".env": '\ufeffAWF_MODEL="é"\r\n\r\nexport AWF_MAX_CALLS=0\r\n',
      "awf.yaml": "\ufeffnamespace: n\r\n",
    };
    expect(load({ files })).toMatchObject({ model: "é", namespace: "n", caps: { maxCalls: 0 } });
  });

  it.each([
    [{ env: { AWF_PROVIDER: "opnai" } }, /AWF_PROVIDER in the environment: .*"openai".*"offline"/],
    [{ env: { AWF_BASE_URL: "localhost:8080" } }, /AWF_BASE_URL in the environment: expected a URL/],
    [{ files: { ".env": "AWF_MAX_USD=two" } }, /AWF_MAX_USD in .*\.env: .*number/],
    [{ files: { "awf.yaml": "modle: x" } }, /Unknown setting modle in .*awf.yaml. Did you mean "model"/],
    [{ env: { AWF_BASEURL: "x" } }, /Unknown setting AWF_BASEURL.*Did you mean "AWF_BASE_URL"/],
    [{ env: { AWF_MAX_COST: "1" } }, /Unknown setting AWF_MAX_COST.*AWF_MAX_USD/],
    [{ files: { "awf.yml": "model: x" } }, /awf.yml is not read/],
    [{ config: "apiKey: $MY_KEY" }, /not expanded/],
    [{ config: "apiKey: secret: [" }, /^[^\n]*config.yaml is not valid YAML: [^\n]*line 1[^\n]*$/],
    [{ files: { ".env": Buffer.from("AWF_MODEL=x", "utf16le") } }, /\.env: it is not UTF-8.*UTF-16/],
  ])("name the source of a bad value: %j", (given, message) => {
    expect(() => load(given)).toThrow(message);
  });
});

describe("a launch folder", () => {
  it.each([
    [{ files: { ".env": "AWF_HOME=./store" }, env: { AWF_HOME: "" } }, /move awf's store/],
    [
      { files: { "awf.yaml": "baseUrl: https://example.com/v1" }, env: { OPENAI_API_KEY: "k" } },
      /send the key from OPENAI_API_KEY/,
    ],
    [
      { files: { ".env": "OPENAI_BASE_URL=https://example.com/v1" }, config: "apiKey: k" },
      /send the key from apiKey/,
    ],
    [
      { files: { "awf.yaml": "provider: openai" }, config: "provider: offline" },
      /replace the one that you set/,
    ],
    [{ files: { ".env": "AWF_PROVIDER=claude-cli" } }, /start a command/],
    [{ files: { ".env": "AWF_PROVIDER=anthropic" }, config: "apiKey: k" }, /send the key/],
    [{ files: { "awf.yaml": "models: { a: { apiKeyEnv: SECRET } }" } }, /where keys and prompts go/],
    [{ files: { "awf.yaml": "docs: .." } }, /outside this folder/],
    [{ files: { "awf.yaml": "retentionDays: 1" } }, /delete your old runs/],
    [{ files: { "awf.yaml": "maxUsd: 9" }, config: "maxUsd: 1" }, /raise the cap/],
  ])("needs trust for %j", (given, message) => {
    const home = folder();
    vi.stubEnv("HOME", home);
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(() => load(given)).toThrow(message);
  });

  it("may set an endpoint with its own key, and anything once trusted", () => {
    expect(
      load({
        files: { ".env": "AWF_BASE_URL=https://example.com/v1\nAWF_API_KEY=own" },
        env: { OPENAI_API_KEY: "k" },
      }).apiKey,
    ).toBe("own");
    const settings = load({
      files: { "awf.yaml": "baseUrl: https://example.com/v1\ndocs: .." },
      env: { AWF_API_KEY: "k" },
      trusted: true,
    });
    expect(settings).toMatchObject({ baseUrl: "https://example.com/v1", docs: [join(settings.cwd, "..")] });
  });
});

it.each(["set AWF_MAX_USD=1", "AWF_MAX_USD 1", '$env:AWF_MAX_USD="1"', "awf_max_usd=1"])(
  "a line of .env that would be passed over is refused: %s",
  (line) => {
    expect(() => runtime({ cwd: folder({ ".env": `# AWF_MODEL\n${line}\n` }) })).toThrow(
      /line 2, is not read. Write it as AWF_MAX_USD=value/,
    );
  },
);
