import { dirname } from "node:path";
import { z } from "zod";
import { listSourceFiles, type SourceFile, sourceFoldersOf, WORKFLOW_FILE } from "../files/source-folders.js";
import { absolutePath, isRealPathInside } from "../files/text.js";
import { isCodeFile, readWorkflowFile, withLineNumbers } from "../files/workflow-file.js";
import { BUILT_IN, CALLABLE, type CatalogEntry } from "../graphs/all.js";
import { parseWorkflowOptions } from "../graphs/goal.js";
import type { Caller } from "../settings/caller.js";
import type { Settings } from "../settings/settings.js";
import { isUntrustedLink, TRUST_ADVICE, UNTRUSTED_LINK } from "../settings/trust.js";
import { analyzeSpec, type SpecAnalysis, validSpecOrThrow } from "../spec/check/check.js";
import type { Workflow } from "../spec/definition.js";
import { AwfError, choices, messageOf } from "../spec/errors.js";
import { MAX_BUDGET } from "../spec/schema.js";
import type { AnyTool } from "../spec/tool.js";

export interface ListedWorkflow extends Partial<SourceFile> {
  name: string;
  description: string;
  /** Why the workflow cannot be run. */
  error?: string;
}

/** The workflows that can be named: the project's, the user's and the built-in ones, in that order. */
export class Workflows {
  constructor(
    private readonly settings: Settings,
    private readonly caller: Caller["kind"] = "operator",
  ) {}

  files(): SourceFile[] {
    return listSourceFiles(sourceFoldersOf(this.settings, "workflows"), WORKFLOW_FILE);
  }

  list(): Promise<ListedWorkflow[]> {
    const files = this.files();
    const builtIn = Object.keys(BUILT_IN).filter((name) => !files.some((file) => file.name === name));
    const all = [...builtIn.map((name) => ({ name, source: "built-in" as const })), ...files];
    return Promise.all(
      all.map((known) =>
        this.get(known.name).then(
          (entry) => ({ ...known, description: entry.build({}).spec.description }),
          (error: unknown) => ({ ...known, description: "", error: messageOf(error) }),
        ),
      ),
    );
  }

  /** The workflow with this name, or in the file at this path. */
  async get(given: string): Promise<CatalogEntry> {
    return this.#entry(given, this.fileOf(given));
  }

  async build(given: string | Workflow, options: object = {}): Promise<Workflow> {
    return typeof given === "string" ? (await this.get(given)).build(options) : given;
  }

  names(): string[] {
    return [...new Set([...Object.keys(BUILT_IN), ...this.files().map(({ name }) => name)])];
  }

  /** The workflow that a `call` node refers to, by its name or by a path relative to the calling file. */
  async callee(name: string, caller: string | undefined): Promise<CatalogEntry> {
    if (WORKFLOW_FILE.test(name)) {
      const file = caller ? absolutePath(name, dirname(caller)) : this.fileOf(name);
      return this.#entry(name, file && this.#ifAllowed(file));
    }
    const file = this.files().find((known) => known.name === name)?.file;
    // A user's workflow can wrap the built-in one whose name it has taken.
    if ((!file || file === caller) && Object.hasOwn(CALLABLE, name)) return CALLABLE[name] as CatalogEntry;
    return this.#entry(name, file && this.#ifAllowed(file));
  }

  /** The file for a workflow's name or path. Returns `undefined` for a name that no file has. */
  fileOf(given: string): string | undefined {
    if (WORKFLOW_FILE.test(given)) {
      if (this.caller === "operator") return absolutePath(given, this.settings.cwd);
      throw new AwfError("refused", `This server takes a workflow's name, and not a file such as ${given}.`);
    }
    const file = this.files().find(({ name }) => name === given.normalize("NFC"))?.file;
    if (file && isUntrustedLink(file, this.settings))
      throw new AwfError("untrusted", `${file} ${UNTRUSTED_LINK}`);
    return file && this.#ifAllowed(file);
  }

  async #entry(name: string, file: string | undefined): Promise<CatalogEntry> {
    if (file) return entryFrom(file);
    if (Object.hasOwn(BUILT_IN, name)) return BUILT_IN[name as keyof typeof BUILT_IN];
    const advice = /[/\\.]/.test(name)
      ? "A workflow's file ends in .yaml, .json, .ts or .js."
      : choices(this.names(), name);
    throw new AwfError("not_found", `There is no workflow "${name}". ${advice}`);
  }

  /** A module that is found by name may run only from the data folder or a trusted launch folder. */
  #ifAllowed(file: string): string {
    const { home, cwd, isTrusted } = this.settings;
    if (!isCodeFile(file) || isRealPathInside(file, [home]) || (isRealPathInside(file, [cwd]) && isTrusted()))
      return file;
    throw new AwfError(
      "untrusted",
      `${file} is code, which runs only if you name its file or trust its folder. ${TRUST_ADVICE}`,
    );
  }
}

export async function analyzeFile(file: string): Promise<SpecAnalysis & { tools: readonly AnyTool[] }> {
  const { data, tools, problems } = await readWorkflowFile(file);
  return data === undefined ? { problems, tools } : { ...analyzeSpec(data), tools };
}

async function entryFrom(file: string): Promise<CatalogEntry> {
  const { tools, ...analysis } = await analyzeFile(file);
  const spec = validSpecOrThrow({ ...analysis, problems: withLineNumbers(analysis.problems, file) });
  return entryOf({ spec, tools, file });
}

/** The options of a user's workflow are its budgets. */
export function entryOf({ spec, tools, file }: Workflow): CatalogEntry {
  const fields = Object.entries(spec.budgets).map(([name, trips]) => [
    name,
    z
      .int()
      .min(0)
      .max(MAX_BUDGET)
      .default(trips)
      .describe("How many times the routes that spend this budget may be taken"),
  ]);
  const options = z.strictObject(Object.fromEntries(fields) as Record<string, z.ZodDefault<z.ZodInt>>);
  const build = (given: object): Workflow => {
    const budgets = parseWorkflowOptions(spec.name, options, given);
    return { spec: { ...spec, budgets }, tools, file };
  };
  return { options, build };
}
