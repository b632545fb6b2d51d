import { stringify } from "yaml";
import { z } from "zod";
import type { AgentEntry } from "../catalog/agents.js";
import { type CheckReport, checkAll, isAgentFile } from "../catalog/check.js";
import { writeStarter } from "../catalog/starter.js";
import { toMermaid } from "../draw/mermaid.js";
import type { NamedAgent } from "../files/agent-file.js";
import { writeFileAtomic } from "../files/out.js";
import { absolutePath, MB, readText, resolveCallerPath } from "../files/text.js";
import { checkUnfinishedRuns, type RunsReport } from "../runs/resumability.js";
import { describeProblem } from "../spec/check/problem.js";
import { AwfError } from "../spec/errors.js";
import { agentSchema, nameSchema } from "../spec/schema.js";
import { drawingFile, flag, jsonObject, operation, workflow } from "./operation.js";

const name = z.string().describe("An agent's name");
const newName = z
  .string()
  .regex(/^[\p{L}\p{N}][\p{L}\p{N}_-]{0,63}$/u, "a name holds letters, digits, _ and -");
const toolNames = z.array(z.string().meta({ format: "name" }));
const format = z.enum(["mermaid", "svg"]);

export const CATALOG_OPERATIONS = {
  workflows: operation({
    description: "List the built-in workflows and your own",
    perform: ({ catalog }) => catalog.workflows.list(),
  }),

  check: operation({
    description: "Check a workflow or agent file for problems. With no argument, check all of yours",
    input: z.strictObject({
      file: workflow.optional(),
      runs: flag("Also list the unfinished runs that this code could not resume"),
    }),
    args: ["file"],
    async perform(deps, { file, runs }): Promise<CheckReport & { runs?: RunsReport }> {
      const report = await checkAll(deps.catalog, file);
      if (!runs) return report;
      if (file === undefined) return { ...report, runs: await checkUnfinishedRuns(deps) };
      if (isAgentFile(file))
        throw new AwfError("bad_input", "An agent has no runs of its own. Name a workflow, or nothing.");
      // A workflow that has problems cannot be built, and those problems are the answer.
      if (report.problems.length > 0) return report;
      return { ...report, runs: await checkUnfinishedRuns(deps, await deps.catalog.workflows.build(file)) };
    },
  }),

  graph: operation({
    description: "Draw a workflow as a Mermaid flowchart, or as SVG",
    input: z.strictObject({
      workflow,
      options: jsonObject.optional().describe("The workflow's options, as JSON"),
      format: format
        .optional()
        .describe("The output format. By default, svg if --out ends in .svg, and otherwise mermaid"),
      out: drawingFile,
    }),
    args: ["workflow"],
    async perform({ catalog, caller }, { workflow, options, out, format }) {
      const { spec } = await catalog.workflows.build(workflow, options);
      const isSvg = format ? format === "svg" : /\.svg$/i.test(out ?? "");
      const drawing = isSvg ? (await import("../draw/diagram.js")).toSvg(spec) : toMermaid(spec);
      if (out !== undefined) await writeFileAtomic(resolveCallerPath(out, caller), `${drawing}\n`);
      return drawing;
    },
  }),

  init: operation({
    description: "Write a starter workflow and its agent into this folder",
    input: z.strictObject({ name: nameSchema.max(50).default("starter").describe("The workflow's name") }),
    args: ["name"],
    perform: ({ settings }, { name }) => writeStarter(settings.cwd, name),
  }),

  agents: operation({
    description: "List the agents that workflows can name",
    perform: async ({ catalog }) =>
      catalog.agents.all().map(({ agent, problems, ...found }) => ({
        ...found,
        description: agent?.description ?? "",
        error: problems.map(describeProblem).join("\n") || undefined,
      })),
  }),

  showAgent: operation({
    description: "Show an agent's settings and instructions",
    input: z.strictObject({ name }),
    args: ["name"],
    async perform({ catalog }, { name }): Promise<NamedAgent & Pick<AgentEntry, "source" | "file">> {
      const { agent, source, file } = catalog.agents.get(name);
      return { ...agent, source, file };
    },
  }),

  saveAgent: operation({
    description: "Save an agent in the data folder",
    input: z
      .strictObject({
        name: newName.describe("The agent's name"),
        file: z.string().optional().describe("A Markdown file to copy"),
        ...agentSchema.pick({ system: true, description: true, model: true, effort: true }).shape,
        tools: toolNames.optional().describe("The tools that it may call"),
        project: flag("Save the agent in this folder's agents/ instead of the data folder"),
        overwrite: flag("Replace the file if it exists"),
      })
      .refine(
        ({ file, system, description, model, effort, tools }) =>
          file === undefined
            ? system
            : [system, description, model, effort, tools].every((value) => value === undefined),
        "give either a file, or its instructions as system",
      ),
    args: ["name"],
    async perform({ catalog, settings }, { name, file, system, project, overwrite, ...keys }) {
      const front = stringify(keys).replace(/^\{\}\n$/, "");
      const text =
        file === undefined ? `---\n${front}---\n${system}` : readText(absolutePath(file, settings.cwd), MB);
      return catalog.agents.save(name, text, { project, overwrite });
    },
  }),

  deleteAgent: operation({
    description: "Delete an agent from the data folder",
    input: z.strictObject({
      name,
      project: flag("Delete the agent from this folder's agents/ instead of the data folder"),
    }),
    args: ["name"],
    perform: async ({ catalog }, { name, project }) => catalog.agents.delete(name, project),
  }),
};
