import type { workspace } from "./command.js";
import { soon } from "./mcp.js";

export async function studio(space: ReturnType<typeof workspace>) {
  const { output } = space.start(["studio", "--port", "0", "--no-open"]);
  const url = await soon(() => new URL(output.stdout.trim() || output.stderr));
  return { url: url.href, origin: url.origin, token: url.hash.replace("#token=", "") };
}
