import type { Command } from "commander";
import { z } from "zod";
import { signatureOf, withCaps } from "../../api/arguments.js";
import { contextSchema, threadSchema } from "../../settings/run-context.js";
import { AwfError, parse } from "../../spec/errors.js";
import { withEngine } from "../execute.js";
import { addFlags } from "../flags.js";

const { namespace, model, effort, docs, vault, vaultWrite, caps } = contextSchema.shape;

const chatSchema = z.object({
  thread: threadSchema.optional().describe("The conversation to go on with. By default, a new one"),
  agent: z.string().optional().meta({ format: "name", description: "The agent to talk to" }),
  tools: z
    .array(z.string().meta({ format: "name" }))
    .optional()
    .describe("Its tools, beside those of memory"),
  namespace,
  model,
  effort,
  docs,
  vault,
  vaultWrite,
  caps,
});

export type ChatOptions = z.output<typeof chatSchema> & { workflow?: string };

export function addChat(program: Command): void {
  const command = program
    .command("chat")
    .description("Talk with an agent that remembers, on a thread")
    .option("-w, --workflow <name>", "Take each message through this workflow instead");
  addFlags(command, signatureOf(chatSchema));
  command.action(async ({ workflow, ...flags }) => {
    const options = { ...parse(chatSchema, withCaps(flags), "bad_input", "Bad flag"), workflow };
    if (workflow && (options.agent ?? options.tools))
      throw new AwfError("bad_input", "--agent and --tools have no effect with --workflow.");
    const { chat } = await import("./chat.js");
    await withEngine({}, (engine) => chat(engine, options));
  });
}
