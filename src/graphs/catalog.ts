import type { z } from "zod";
import type { Helper } from "../spec/tool.js";
import type { Workflow } from "../spec/workflow.js";
import { agent, agentOptions } from "./agent.js";
import { auto, autoOptions, pickWorkflow } from "./auto.js";
import { crew, crewOptions } from "./crew.js";
import { delegate, delegateOptions, splitIntoChildren } from "./delegate.js";
import { hive, hiveOptions } from "./hive.js";
import { mapReduce, mapReduceOptions } from "./map-reduce.js";
import { orchestrator, orchestratorOptions } from "./orchestrator.js";
import { parallel, parallelOptions } from "./parallel.js";
import { pipeline, pipelineOptions, readStatus } from "./pipeline.js";
import { refine, refineOptions } from "./refine.js";
import { draftReview } from "./review.js";
import { joinSections } from "./sections.js";
import { supervisor, supervisorOptions } from "./supervisor.js";
import { swarm, swarmOptions } from "./swarm.js";

/** A function from options to a workflow, with the schema that gives it flags and MCP arguments. */
export interface Entry {
  options: z.ZodObject;
  // oxlint-disable-next-line typescript/no-explicit-any -- each workflow parses its own options
  build: (options: any) => Workflow;
}

export const DEFAULT_WORKFLOW = "supervisor";

export const BUILT_IN = {
  supervisor: { options: supervisorOptions, build: supervisor },
  "map-reduce": { options: mapReduceOptions, build: mapReduce },
  swarm: { options: swarmOptions, build: swarm },
  hive: { options: hiveOptions, build: hive },
  orchestrator: { options: orchestratorOptions, build: orchestrator },
  parallel: { options: parallelOptions, build: parallel },
  pipeline: { options: pipelineOptions, build: pipeline },
  delegate: { options: delegateOptions, build: delegate },
  crew: { options: crewOptions, build: crew },
  refine: { options: refineOptions, build: refine },
  agent: { options: agentOptions, build: agent },
  auto: { options: autoOptions, build: auto },
} satisfies Record<string, Entry>;

/** The code that the built-in workflows name. Every process has it, so any can resume their runs. */
export const HELPERS: readonly Helper[] = [
  joinSections,
  draftReview,
  readStatus,
  splitIntoChildren,
  pickWorkflow,
];
