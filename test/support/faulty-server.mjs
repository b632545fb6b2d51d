// An MCP server that is started through a wrapper, as under npx, and that does not end when its stdin does.
import { spawn } from "node:child_process";
import { appendFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

const [, self, mode, isInner] = process.argv;
appendFileSync(process.env.PIDS, `${process.pid}\n`);

if (!isInner) {
  spawn(process.execPath, [self, mode, "inner"], { stdio: "inherit" }).on("exit", (code) =>
    process.exit(code),
  );
} else if (mode === "broken") {
  console.error(`Bad token ${process.env.TOKEN}`);
  process.exit(3);
} else {
  process.on("SIGTERM", () => {});
  setInterval(() => {}, 1000);
  const server = new McpServer({ name: "faulty", version: "1" });
  server.registerTool("die", {}, () => process.exit(1));
  server.registerTool("say.hello", { annotations: { readOnlyHint: true } }, () => ({
    content: [{ type: "text", text: "hello" }],
  }));
  if (mode !== "silent") await server.connect(new StdioServerTransport());
}
