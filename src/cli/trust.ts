import type { Command } from "commander";
import { ownHome } from "../runtime/settings.js";
import { setTrust } from "../runtime/trust.js";
import { print } from "./terminal.js";

export function addTrust(program: Command): void {
  program
    .command("trust")
    .description("Let this folder's files set anything, and run its workflows' code")
    .option("--revoke", "Stop trusting it")
    .action(({ revoke = false }) => {
      setTrust(ownHome({}), process.cwd(), !revoke);
      print(`${process.cwd()} is ${revoke ? "no longer" : "now"} trusted.`);
    });
}
