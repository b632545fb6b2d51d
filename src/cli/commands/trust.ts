import type { Command } from "commander";
import { userDataFolder } from "../../settings/settings.js";
import { setTrust } from "../../settings/trust.js";
import { print } from "../terminal/output.js";

export function addTrust(program: Command): void {
  program
    .command("trust")
    .description("Let this folder's files set anything, and run its workflows' code")
    .option("--revoke", "Stop trusting it")
    .action(({ revoke = false }) => {
      setTrust(userDataFolder({}), process.cwd(), !revoke);
      print(`${process.cwd()} is ${revoke ? "no longer" : "now"} trusted.`);
    });
}
