import type { Command } from "commander";
import { userDataFolder } from "../../settings/settings.js";
import { setTrust } from "../../settings/trust.js";
import { print } from "../terminal/output.js";

export function addTrust(program: Command): void {
  program
    .command("trust")
    .description("Allow this folder's files to change any setting, and its workflows to run code")
    .option("--revoke", "Stop trusting this folder")
    .action(({ revoke = false }) => {
      setTrust(userDataFolder({}), process.cwd(), !revoke);
      print(`${process.cwd()} is ${revoke ? "no longer" : "now"} trusted.`);
    });
}
