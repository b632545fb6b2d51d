import type { z } from "zod";
import type { Workflow } from "../spec/definition.js";
import type { PureTool } from "../spec/tool.js";
import { agent, agentOptions } from "./agent.js";
import { auto, autoOptions, pickWorkflow } from "./auto.js";
import { crewOptions, crewWorkflow } from "./crew.js";
import { delegate, delegateOptions, splitIntoChildren } from "./delegate.js";
import { extract, extractOptions } from "./extract.js";
import { markFindings } from "./helpers/brief.js";
import { draftReview } from "./helpers/review.js";
import { joinSections } from "./helpers/sections.js";
import { hive, hiveOptions } from "./hive.js";
import { mapReduce, mapReduceOptions } from "./map-reduce.js";
import { orchestrator, orchestratorOptions } from "./orchestrator.js";
import { parallel, parallelOptions } from "./parallel.js";
import { pipeline, pipelineOptions, readStatus } from "./pipeline.js";
import { reduce, reduceOptions } from "./reduce.js";
import { refine, refineOptions } from "./refine.js";
import { supervisor, supervisorOptions } from "./supervisor.js";
import { swarm, swarmOptions } from "./swarm.js";

/** A function from options to a workflow, with the options schema from which its flags and MCP arguments are made. */
export interface CatalogEntry {
  options: z.ZodObject;
  // oxlint-disable-next-line typescript/no-explicit-any -- each workflow parses its own options
  build: (options: any) => Workflow;
  /** What the workflow suits, as a phrase that completes "Choose it for". */
  when?: string;
}

export const DEFAULT_WORKFLOW = "supervisor";

export const BUILT_IN = {
  supervisor: { options: supervisorOptions, build: supervisor, when: "a question that documents can answer" },
  "map-reduce": { options: mapReduceOptions, build: mapReduce, when: "more text than you can read at once" },
  extract: { options: extractOptions, build: extract, when: "labelling rows, or data from documents" },
  swarm: { options: swarmOptions, build: swarm, when: "a job that needs several skills" },
  hive: { options: hiveOptions, build: hive, when: "a review, with the design in files" },
  orchestrator: {
    options: orchestratorOptions,
    build: orchestrator,
    when: "a goal whose parts you do not know",
  },
  parallel: { options: parallelOptions, build: parallel, when: "tasks that you can list" },
  pipeline: { options: pipelineOptions, build: pipeline, when: "steps that you know, in order" },
  delegate: { options: delegateOptions, build: delegate, when: 'a goal like "a, b and c"' },
  crew: { options: crewOptions, build: crewWorkflow, when: "roles and tasks that the user gives" },
  refine: { options: refineOptions, build: refine, when: "one text that must be good" },
  agent: { options: agentOptions, build: agent, when: "a single reply" },
  auto: { options: autoOptions, build: auto, when: "a goal that no other clearly fits" },
} satisfies Record<string, CatalogEntry>;

/** The workflows that a `call` node can name. `reduce` takes a map's results, so it has no use on its own. */
export const CALLABLE: Record<string, CatalogEntry> = {
  ...BUILT_IN,
  reduce: { options: reduceOptions, build: reduce },
};

/** The tools that the built-in workflows call. Every process has them, so any process can resume such a run. */
export const WORKFLOW_HELPERS: readonly PureTool[] = [
  markFindings,
  joinSections,
  draftReview,
  readStatus,
  splitIntoChildren,
  pickWorkflow,
];
