import { ErrorCode, type GetPromptResult, McpError, type Prompt } from "@modelcontextprotocol/sdk/types.js";
import { choices } from "../spec/errors.js";

type Given = Partial<Record<string, string>>;

interface Job {
  description: string;
  /** By name, with what each is. The first is required. */
  arguments: Record<string, string>;
  /** A user's words go in as JSON, so that they stay arguments. */
  text: (given: Given) => string;
}

const json = JSON.stringify;
const SEE_IT_THROUGH = "While its status is running, call run_wait with its id.";

const JOBS: Record<string, Job> = {
  review_design: {
    description: "Review a design from six angles",
    arguments: { file: "The design's path", question: "What to decide" },
    text: ({ file, question = "Review this design. Should we build it?" }) =>
      `Call awf's tool hive with ${json({ goal: question, files: [file] })}. ${SEE_IT_THROUGH} ` +
      "Then give me the most serious findings, and where the departments disagreed.",
  },
  research: {
    description: "Answer a question from your documents, with sources",
    arguments: { question: "What to find out", folder: "The documents to search" },
    text: ({ question, folder }) =>
      `Call awf's tool supervisor with ${json({ goal: question, docs: folder && [folder] })}. ${SEE_IT_THROUGH} ` +
      "Then give me the brief, with its sources.",
  },
  summarise_many: {
    description: "Work through many files or rows, knowing the cost first",
    arguments: { items: "A folder, a glob or a list's file", question: "What to ask of each" },
    text: ({ items, question: goal }) =>
      `Call awf's tool workflow_plan with ${json({ workflow: "map-reduce", input: { goal, items } })}, and tell me what it can cost. ` +
      `If I agree, call map_reduce with that input and the cap that I give. ${SEE_IT_THROUGH}`,
  },
  write_workflow: {
    description: "Design a workflow for a job, and check it",
    arguments: { job: "What it is to do" },
    text: ({ job }) =>
      `Write an awf workflow for this job: ${json(job)}. Call workflow_list to see how, and workflow_plan to check your spec. ` +
      "Then show me the spec and the most that it can cost, and ask me before you run it.",
  },
  continue_run: {
    description: "Pick up a run that was left unfinished",
    arguments: { run: "Its id, or words from its goal" },
    text: ({ run }) =>
      `Find the run ${json(run)} with awf's tool run_list, call run_wait with its id, and do what its answer says.`,
  },
};

export const PROMPTS: Prompt[] = Object.entries(JOBS).map(([name, job]) => ({
  name,
  description: job.description,
  arguments: Object.entries(job.arguments).map(([name, description], index) => ({
    name,
    description,
    required: index === 0,
  })),
}));

export function getPrompt(name: string, args: Given = {}): GetPromptResult {
  const job = Object.hasOwn(JOBS, name) ? JOBS[name] : undefined;
  if (!job)
    throw new McpError(
      ErrorCode.InvalidParams,
      `There is no prompt "${name}". ${choices(Object.keys(JOBS), name)}`,
    );
  const given = Object.fromEntries(Object.entries(args).filter(([, value]) => value?.trim()));
  const [needed = ""] = Object.keys(job.arguments);
  if (!given[needed]) throw new McpError(ErrorCode.InvalidParams, `The prompt ${name} needs "${needed}".`);
  return {
    description: job.description,
    messages: [{ role: "user", content: { type: "text", text: job.text(given) } }],
  };
}
