import { join } from "node:path";
import { writeFileAtomic } from "../files/out.js";
import { statOf } from "../files/text.js";
import { BUILT_IN } from "../graphs/all.js";
import { editorSchema } from "../spec/editor-schema.js";
import { AwfError } from "../spec/errors.js";

const SCHEMA = "workflow.schema.json";

const workflow = (name: string): string => `# yaml-language-server: $schema=./${SCHEMA}
name: ${name}
description: Drafts an answer, and revises it until the critic approves.

input:
  goal: string
state:
  draft: string
  feedback: string
  approved: boolean
output: draft

# Every cycle must spend a budget. That is why every run ends, and why "awf plan" knows the most that it can cost.
budgets:
  revisions: 2

start: write
nodes:
  write:
    agent: ${name}-author # agents/${name}-author.md
    prompt: |
      Goal: {{goal}}

      Your last draft: {{draft}}
      The feedback on it: {{feedback}}
    writes: draft
    next: review

  review:
    agent: critic # comes with awf
    prompt: |
      Goal: {{goal}}

      The draft: {{draft}}
    writes: [feedback, approved]
    # The first route that matches is taken. Guards read typed fields, and never prose.
    next:
      - { when: { field: approved, is: true }, to: done }
      - { spend: revisions, to: write }
      - { to: exhausted }
`;

const AGENT = `---
description: Writes the draft.
---
You write short, plain answers. Give the text itself, with no remarks about it.
`;

/** Writes a runnable workflow, its agent, and the schema for editors. Only the schema may be overwritten. */
export async function writeStarter(folder: string, name: string): Promise<{ name: string; files: string[] }> {
  const own = {
    [join(folder, "workflows", `${name}.yaml`)]: workflow(name),
    [join(folder, "agents", `${name}-author.md`)]: AGENT,
  };
  if (Object.hasOwn(BUILT_IN, name))
    throw new AwfError("refused", `${name} is a built-in workflow. Choose another name: awf init NAME`);
  const taken = Object.keys(own).find((file) => statOf(file));
  if (taken) throw new AwfError("refused", `${taken} exists. Choose another name: awf init NAME`);
  const schema = `${JSON.stringify(editorSchema(), null, 2)}\n`;
  const files = { ...own, [join(folder, "workflows", SCHEMA)]: schema };
  for (const [file, text] of Object.entries(files)) await writeFileAtomic(file, text);
  return { name, files: Object.keys(files) };
}
