import { mkdir, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { join } from "node:path";
import { isInside, statOf } from "../../files/text.js";
import { AwfError } from "../../spec/errors.js";
import type { CommandsConfig } from "../config.js";

const PACKAGE = "@anthropic-ai/sandbox-runtime";
const CREDENTIALS = [
  ".ssh",
  ".gnupg",
  ".aws",
  ".azure",
  ".kube",
  ".docker",
  ".config",
  ".netrc",
  ".npmrc",
  ".git-credentials",
];

/** The files that the sandbox protects in the folder. It creates a placeholder for each missing one. */
const PROTECTED =
  ".env awf.yaml .gitconfig .gitmodules .bashrc .bash_profile .zshrc .zprofile .profile .ripgreprc .mcp.json .vscode .idea .claude".split(
    " ",
  );

/** Returns the sandbox's CLI, if installed and enabled. Its library allows only one policy per process. */
export function sandboxCliPath({ sandbox }: CommandsConfig): string | undefined {
  if (sandbox === "off") return undefined;
  try {
    return createRequire(import.meta.url).resolve(`${PACKAGE}/dist/cli.js`);
  } catch {
    return undefined;
  }
}

/** Wraps a command line to run in the sandbox. Returns it unchanged if there is no sandbox. */
export async function sandboxedCommand(
  argv: string[],
  config: CommandsConfig,
  paths: { scratch: string; home: string; guarded: readonly string[] },
): Promise<string[]> {
  const { folder, network, sandbox } = config;
  const sandboxCli = sandboxCliPath(config);
  if (!sandboxCli && sandbox === "required") {
    throw new AwfError(
      "refused",
      `No command runs without the sandbox. Install it in the same project as awf: npm install ${PACKAGE}@0.0.78`,
    );
  }
  if (!sandboxCli) return argv;
  const configFiles = [".env", "awf.yaml"].map((name) => join(folder, name));
  const policy = {
    network: { allowedDomains: network, deniedDomains: [] },
    filesystem: {
      denyRead: [...CREDENTIALS.map((name) => join(homedir(), name)), ...configFiles, ...paths.guarded],
      allowRead: [folder],
      allowWrite: [folder, paths.home],
      denyWrite: [...configFiles, ...paths.guarded.filter((path) => !isInside(folder, path))],
    },
  };
  await mkdir(join(paths.home, ".config/git"), { recursive: true });
  const placeholders = PROTECTED.filter((name) => !statOf(join(folder, name)));
  await writeFile(join(paths.home, ".config/git/ignore"), placeholders.join("\n"));
  const file = join(paths.scratch, "policy.json");
  await writeFile(file, JSON.stringify(policy));
  return [process.execPath, sandboxCli, "--settings", file, "--", ...argv];
}
