import { z } from "zod";
import { escapeTemplate } from "../spec/data/template.js";
import { defineWorkflow } from "../spec/workflow.js";
import {
  agentName,
  agentObject,
  checkDistinctNames,
  findAgentByName,
  toAgent,
  withNodeNames,
} from "./agent-options.js";
import { builtInOptions, FINISH, type GoalWorkflow, goal, type Named } from "./goal.js";

const peer = agentObject.extend({ handoffs: z.array(agentName).optional() });

export const swarmOptions = z.strictObject({
  agents: z
    .array(z.union([agentName, peer], "expected an agent's name, or { name, system, handoffs }"))
    .min(1)
    .max(50)
    .optional()
    .describe(
      "The peers: researcher, coder, critic and writer by default. Without handoffs, one can reach all others",
    ),
  initialAgent: agentName.optional().describe("The agent that starts a new thread. By default, the first"),
  maxHandoffs: z.int().min(0).max(200).default(8).describe("The maximum number of handoffs"),
});

/** Infers the peers' names, so that a misspelt one is a compile error. */
type SwarmOptions<Name extends string> = Omit<z.input<typeof swarmOptions>, "agents" | "initialAgent"> & {
  agents?: readonly (
    | Name
    | (Omit<z.input<typeof peer>, "name" | "handoffs"> & { name: Name; handoffs?: readonly NoInfer<Name>[] })
  )[];
  initialAgent?: NoInfer<Name>;
};

const PEERS: z.output<typeof peer>[] = [
  { name: "researcher", handoffs: ["coder", "critic", "writer"] },
  { name: "coder", handoffs: ["researcher", "critic", "writer"] },
  { name: "critic", handoffs: ["researcher", "coder", "writer"] },
  { name: "writer", handoffs: ["researcher", "critic"] },
];

const PROMPT = `Goal: {{goal}}{{transcript}}

Do the part of the goal that suits you, and put your work in "message". Then set "next" to the peer who should go on,
or to "${FINISH}" if the goal is met. The user sees only the last message, so if you finish, it must be the whole answer.`;

/** Peers hand the work to each other along declared edges, until one of them finishes. */
export function swarm<const Name extends string = string>(
  options: Named<SwarmOptions<Name>> = {},
): GoalWorkflow {
  const { name, agents = PEERS, initialAgent, maxHandoffs } = builtInOptions("swarm", swarmOptions, options);
  const peers = withNodeNames(agents, ["enter"]);
  checkDistinctNames(peers, [FINISH]);
  const first = findAgentByName(peers, initialAgent ?? peers[0]?.name ?? "", "initialAgent");

  const nodes = peers.map((self) => {
    const others =
      self.handoffs?.map((name) => findAgentByName(peers, name, `A handoff of ${self.name}`)) ??
      peers.filter((other) => other !== self);
    const format = z.object({
      message: z.string().min(1),
      next: z.enum([...others.map(({ name }) => name), FINISH]),
    });
    const name = escapeTemplate(self.name);
    const node = {
      agent: { ...toAgent(self), format: format.strict() },
      peers: others.map(({ node }) => node),
      prompt: PROMPT,
      writes: "reply",
      set: {
        active: name,
        answer: "{{reply.message}}",
        turn: `${name}: {{reply.message}}`,
        transcript: `{{transcript}}\n\n## ${name}\n{{reply.message}}`,
      },
      add: { earlierTurns: "{{turn}}" },
      next: [
        { when: { field: "reply.next", is: FINISH }, to: "done", why: `${name} finished` },
        {
          when: { field: "turn", in: "earlierTurns" },
          to: "exhausted",
          why: "the same message is going round in a circle",
        },
        ...others.map((other) => ({
          when: { field: "reply.next", is: other.name },
          spend: "maxHandoffs",
          to: other.node,
          why: `${name} handed off`,
        })),
        { to: "exhausted", why: "the handoffs ran out before a peer finished" },
      ],
      onError: [
        { when: { field: "answer", empty: false }, to: "done", why: "the last good message stands" },
        "failed",
      ],
    };
    return [self.node, node];
  });

  const resumptions = peers.map(({ name, node }) => ({
    when: { field: "active", is: name },
    to: node,
    why: "it was last active on this thread",
  }));

  return defineWorkflow({
    name,
    description:
      "Peer agents hand a goal to each other until one finishes. For work whose order is not known ahead.",
    input: { goal },
    state: {
      active: "string",
      reply: {},
      answer: "string",
      turn: "string",
      earlierTurns: "string[]",
      transcript: "string",
    },
    output: "answer",
    budgets: { maxHandoffs },
    carry: "active",
    start: "enter",
    nodes: {
      enter: { next: [...resumptions, { to: first.node, why: "it starts" }] },
      ...Object.fromEntries(nodes),
    },
  });
}
