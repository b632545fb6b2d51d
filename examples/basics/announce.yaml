# yaml-language-server: $schema=../../workflow.schema.json
# awf run "We now ship to Norway" -w examples/basics/announce.yaml, and then: awf answer ID yes
name: announce
description: Drafts an announcement, has it checked from two sides at once, and asks before it counts as final.
input: { goal: string }
state: { draft: string, facts: string, tone: string, agreed: boolean }
output: draft
start: write
nodes:
  write:
    call: pipeline
    options: { agents: [researcher, writer] }
    args: { goal: "An announcement of this: {{goal}}" }
    writes: draft
    next: review
  review:
    parallel:
      facts: { agent: critic, prompt: "Which claims need proof?\n\n{{draft}}", writes: facts }
      tone: { agent: critic, prompt: "Does the tone suit customers?\n\n{{draft}}", writes: tone }
    next: confirm
  confirm:
    ask: "Publish this?\n\n{{draft}}\n\nOn the facts: {{facts}}\n\nOn the tone: {{tone}}"
    writes: agreed
    next:
      - { when: { field: agreed, is: true }, to: done }
      - { to: failed, why: it was turned down }
