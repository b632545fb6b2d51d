// The client that the conformance suite starts: it signs in when awf says to, lists the server's tools and calls them.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createRuntime } from "../../../dist/index.js";

const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const oauth = {
  clientId: context.client_id,
  clientSecret: context.client_secret,
  clientMetadataUrl:
    scenario === "auth/basic-cimd" ? "https://conformance-test.local/client-metadata.json" : undefined,
  grant: scenario === "auth/client-credentials-basic" ? "client_credentials" : undefined,
};
const home = mkdtempSync(join(tmpdir(), "awf-conformance-"));
const awf = createRuntime({
  home,
  cwd: home,
  env: {},
  mcpServers: { s: { url: process.argv.at(-1), oauth } },
});

/** The suite's sign-in page redirects at once, so a fetch can stand in for the browser. */
const browse = ({ message }) => void fetch(/http\S+/.exec(message)[0]).catch(() => {});

async function useTools() {
  const { tools, errors } = await awf.tools();
  if (errors[0]) throw new Error(errors[0].message);
  const own = tools.filter(({ name }) => name.startsWith("s__"));
  const calls =
    context.toolCalls ?? own.map(({ name }) => ({ name: name.slice(3), arguments: { a: 2, b: 3 } }));
  for (const call of calls) await awf.callTool(`s__${call.name}`, call.arguments);
  // This server moves to another authorization server after its first call.
  if (scenario === "auth/authorization-server-migration") await awf.callTool("s__test-tool", {});
}

try {
  for (let logins = 0; ; logins++) {
    const error = await useTools().catch((thrown) => thrown);
    if (!error) break;
    if (logins === 3 || !error.message.includes("awf tools login")) throw error;
    await awf.login("s", { printUrl: true, onEvent: browse });
  }
} finally {
  await awf.close();
  rmSync(home, { recursive: true });
}
