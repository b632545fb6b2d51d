# yaml-language-server: $schema=../../workflow.schema.json
# awf run "green tea" -w examples/basics/refine.yaml
name: refine
description: Draft and review until the critic approves.
input: { goal: string }
state: { draft: string, approved: boolean, feedback: string }
output: draft
budgets: { revisions: 2 }
start: write
nodes:
  write:
    agent: writer
    prompt: "Write about {{goal}}. Feedback so far: {{feedback}}"
    writes: [draft]
    next: review
  review:
    agent: critic
    prompt: "Judge this draft: {{draft}}"
    writes: [approved, feedback]
    next:
      - { when: { field: approved, is: true }, to: done }
      - { spend: revisions, to: write }
      - { to: exhausted }
