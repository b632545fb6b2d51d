import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { z } from "zod";
import { Documents } from "../memory/documents.js";
import { loadProfile, type Profile } from "../models/profile.js";
import { toSpec } from "../spec/check.js";
import { AwfError, choices, parse } from "../spec/errors.js";
import { type Agent, agentSchema, label, type Spec, toolsOf, worksOf } from "../spec/schema.js";
import { defineTool, type Tool } from "../spec/tool.js";
import { isRecord } from "../spec/values.js";
import type { Workflow } from "../spec/workflow.js";
import { openStore, type Store } from "../store/store.js";
import { batchingTools } from "../tools/batching.js";
import { builtInTools, type Reach } from "../tools/built-in.js";
import { Code } from "./code.js";
import { loadSettings, type SettingOptions, type Settings } from "./settings.js";

export interface RuntimeOptions extends Omit<SettingOptions, "model"> {
  /** Any LangChain chat model, or the name of one at the endpoint. */
  model?: BaseChatModel | string;
  /** Tools that workflows can name. One with the name of a built-in tool replaces it. */
  tools?: readonly Tool[];
  /** Agents that workflows can name. */
  agents?: Readonly<Record<string, Omit<Agent, "name">>>;
}

/** The parts that the operations of one runtime share. */
export class Engine {
  readonly settings: Settings;
  readonly store: Store;
  readonly code = new Code();
  readonly #chat: BaseChatModel | undefined;
  readonly #agents: Readonly<Record<string, Agent>>;
  readonly #tools: readonly Tool[];
  readonly #documents: Documents;
  readonly #underWay = new Map<AbortController, Promise<unknown>>();
  #profile: Promise<Profile> | undefined;
  #closed: Promise<void> | undefined;

  constructor({ model, tools = [], agents = {}, ...options }: RuntimeOptions) {
    if (typeof model === "object" && typeof model._llmType !== "function") {
      throw new AwfError("bad_setting", "The option model takes a LangChain chat model, or a model's name.");
    }
    this.#chat = typeof model === "object" ? model : undefined;
    this.#agents = parse(z.record(label, agentSchema), agents, "bad_setting", "Bad agents");
    this.#tools = tools.map(defineTool);
    this.settings = loadSettings({ ...options, model: typeof model === "object" ? undefined : model });
    this.#documents = new Documents(this.settings.cwd);
    this.store = openStore(this.settings.home);
  }

  profile(): Promise<Profile> {
    this.#profile ??= loadProfile(this.settings, this.#chat);
    return this.#profile;
  }

  /** The built-in tools and the user's, by name. */
  publicTools(reach: Reach): Map<string, Tool> {
    return byName([...builtInTools(this.#documents, this.store.facts, reach), ...this.#tools]);
  }

  /** Every tool that a run's spec may name. */
  runTools(reach: Reach, room: number, own: readonly Tool[] = []): Map<string, Tool> {
    return byName([...batchingTools(room), ...this.publicTools(reach).values(), ...own]);
  }

  /** The spec that a run stores: checked, with its named agents written out, and with every tool at hand. */
  resolve(workflow: Workflow): Spec {
    if (!isRecord(workflow) || !("spec" in workflow)) {
      throw new AwfError(
        "bad_workflow",
        "Expected a workflow, such as supervisor() or the result of defineWorkflow.",
      );
    }
    const spec = structuredClone(toSpec(workflow.spec));
    const fail = (what: string, known: Iterable<string>): never => {
      throw new AwfError(
        "bad_workflow",
        `The workflow "${spec.name}" names ${what}, which is unknown. ${choices(known)}`,
      );
    };
    for (const work of Object.values(spec.nodes).flatMap(worksOf)) {
      if (typeof work.agent !== "string") continue;
      if (!Object.hasOwn(this.#agents, work.agent))
        fail(`the agent "${work.agent}"`, Object.keys(this.#agents));
      work.agent = { name: work.agent, ...(this.#agents[work.agent] as Agent) };
    }
    this.code.keep(workflow);
    const known = this.runTools(this.settings, 0, workflow.tools);
    for (const name of toolsOf(spec)) {
      if (!known.has(name)) fail(`the tool "${name}"`, this.publicTools(this.settings).keys());
    }
    return toSpec(spec);
  }

  /** Runs work that `close` must stop and wait for. */
  async track<T>(work: (stop: AbortController) => Promise<T>): Promise<T> {
    if (this.#closed) throw new AwfError("refused", "This runtime is closed. Create another.");
    const stop = new AbortController();
    const done = work(stop);
    this.#underWay.set(stop, done);
    return done.finally(() => this.#underWay.delete(stop));
  }

  close(): Promise<void> {
    this.#closed ??= (async () => {
      for (const stop of this.#underWay.keys()) stop.abort(new AwfError("closed", "Its runtime was closed."));
      await Promise.allSettled(this.#underWay.values());
      this.#documents.close();
      await this.store.db.close();
    })();
    return this.#closed;
  }
}

function byName(tools: Tool[]): Map<string, Tool> {
  return new Map(tools.map((tool) => [tool.name, tool]));
}
