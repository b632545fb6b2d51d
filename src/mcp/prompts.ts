import { choices } from "../spec/errors.js";
import { RPC_CODES, RpcError } from "./protocol.js";

type PromptArguments = Partial<Record<string, string>>;

type Prompt = {
  name: string;
  description: string;
  arguments: { name: string; description: string; required: boolean }[];
};
type PromptResult = {
  description: string;
  messages: { role: "user"; content: { type: "text"; text: string } }[];
};

interface PromptTemplate {
  description: string;
  /** Each argument's description, by name. Only the first argument is required. */
  arguments: Record<string, string>;
  /** The user's values are inserted as JSON, so that a model reads them as arguments and not as instructions. */
  text: (given: PromptArguments) => string;
}

const json = JSON.stringify;
const KEEP_WAITING = "While its status is running, call run_wait with its id.";

const TEMPLATES: Record<string, PromptTemplate> = {
  review_design: {
    description: "Review a design from six angles",
    arguments: { file: "The design's path", question: "What to decide" },
    text: ({ file, question = "Review this design. Should we build it?" }) =>
      `Call awf's tool hive with ${json({ goal: question, files: [file] })}. ${KEEP_WAITING} ` +
      "Then give me the most serious findings, and where the departments disagreed.",
  },
  research: {
    description: "Answer a question from your documents, with sources",
    arguments: { question: "What to find out", folder: "The documents to search" },
    text: ({ question, folder }) =>
      `Call awf's tool supervisor with ${json({ goal: question, docs: folder && [folder] })}. ${KEEP_WAITING} ` +
      "Then give me the brief, with its sources.",
  },
  summarise_many: {
    description: "Work through many files or rows, knowing the cost first",
    arguments: { items: "A folder, a glob or a list's file", question: "What to ask of each" },
    text: ({ items, question: goal }) =>
      `Call awf's tool workflow_plan with ${json({ workflow: "map-reduce", input: { goal, items } })}, and tell me what it can cost. ` +
      `If I agree, call map_reduce with that input and the cap that I give. ${KEEP_WAITING}`,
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

export const PROMPTS: Prompt[] = Object.entries(TEMPLATES).map(([name, template]) => ({
  name,
  description: template.description,
  arguments: Object.entries(template.arguments).map(([name, description], index) => ({
    name,
    description,
    required: index === 0,
  })),
}));

export function getPrompt(name: string, args: PromptArguments = {}): PromptResult {
  const invalid = (message: string): RpcError => new RpcError(RPC_CODES.invalidParams, message);
  const template = Object.hasOwn(TEMPLATES, name) ? TEMPLATES[name] : undefined;
  if (!template) throw invalid(`There is no prompt "${name}". ${choices(Object.keys(TEMPLATES), name)}`);
  const given = Object.fromEntries(Object.entries(args).filter(([, value]) => value?.trim()));
  const [needed = ""] = Object.keys(template.arguments);
  if (!given[needed]) throw invalid(`The prompt ${name} needs "${needed}".`);
  return {
    description: template.description,
    messages: [{ role: "user", content: { type: "text", text: template.text(given) } }],
  };
}
