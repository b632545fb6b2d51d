import { z } from "zod";
import { escapeTemplate } from "../spec/data/template.js";
import { definePureTool } from "../spec/tool.js";
import { asText, extractJsonObject } from "../spec/values.js";
import { defineWorkflow } from "../spec/workflow.js";
import { agentOption, toAgent, withNodeNames } from "./agent-options.js";
import { builtInOptions, type GoalWorkflow, goal, type Named } from "./goal.js";

export const pipelineOptions = z.strictObject({
  agents: z
    .array(agentOption)
    .min(1)
    .max(100)
    .default(["researcher", "writer"])
    .describe("The agents, in order"),
});

const HALT =
  'If you cannot do your step, reply with only {"status": "failed", "reason": "why"}, which stops the pipeline.';

/** Reads `status` from an output that is a JSON object. JSON that is only quoted in prose is ignored. */
export const readStatus = definePureTool({
  name: "read_status",
  input: z.object({ output: z.string() }),
  run({ output }) {
    const json = /^(```\w*\s*)?\{.*\}(\s*```)?$/s.test(output) ? extractJsonObject(output) : undefined;
    if (asText(json?.status).toLowerCase() !== "failed") return { status: "ok", reason: "" };
    return { status: "failed", reason: asText(json?.reason ?? json?.error) };
  },
});

/** Runs agents in order, and passes each the output of the one before. */
export function pipeline(options: Named<z.input<typeof pipelineOptions>> = {}): GoalWorkflow {
  const { name, agents } = builtInOptions("pipeline", pipelineOptions, options);
  const statusNode = (index: number): string => `status_${index + 1}`;
  const statusNodes = agents.map((_, index) => statusNode(index));
  const steps = withNodeNames(agents, statusNodes);

  const nodes = steps.flatMap((step, index) => {
    const previous = index === 0 ? "" : "The output of the step before, which you work on:\n{{output}}\n\n";
    const prompt = `You are step ${index + 1} of ${steps.length}. ${HALT}\n\n${previous}Goal: {{goal}}`;
    const halt = {
      when: { field: "status", is: "failed" },
      to: "failed",
      why: `${escapeTemplate(step.name)} reported a failure. {{reason}}`,
    };
    const check = { tool: readStatus.name, args: { output: "{{reply}}" }, writes: ["status", "reason"] };
    const proceed = { set: { output: "{{reply}}" }, to: steps[index + 1]?.node ?? "done" };
    return [
      [step.node, { agent: toAgent(step), prompt, writes: "reply", next: statusNode(index) }],
      [statusNode(index), { ...check, next: [halt, proceed] }],
    ];
  });

  return defineWorkflow({
    name,
    description:
      "Runs agents in a fixed order, each on the output of the one before. A step that fails halts it.",
    input: { goal },
    state: { reply: "string", output: "string", status: z.enum(["ok", "failed"]), reason: "string" },
    output: ["output", "reply"],
    start: steps[0]?.node ?? "",
    nodes: Object.fromEntries(nodes),
  });
}
