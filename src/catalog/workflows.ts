import { dirname } from "node:path";
import { z } from "zod";
import { listSourceFiles, type SourceFile, sourceFoldersOf, WORKFLOW_FILE } from "../files/source-folders.js";
import { absolutePath, isRealPathInside } from "../files/text.js";
import { isCodeFile, readWorkflowFile, withLineNumbers } from "../files/workflow-file.js";
import { BUILT_IN, type Entry } from "../graphs/catalog.js";
import { parseWorkflowOptions } from "../graphs/goal.js";
import type { Caller } from "../settings/caller.js";
import type { Settings } from "../settings/settings.js";
import { isStranger, LEADS_OUT, TRUST_ADVICE } from "../settings/trust.js";
import { analyzeSpec, type SpecAnalysis, validSpecOrThrow } from "../spec/check/check.js";
import type { Workflow } from "../spec/definition.js";
import { AwfError, choices, messageOf } from "../spec/errors.js";
import { MAX_BUDGET } from "../spec/schema.js";
import type { AnyTool } from "../spec/tool.js";

export interface Listed extends Partial<SourceFile> {
  name: string;
  description: string;
  /** Why it cannot be run. */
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

  list(): Promise<Listed[]> {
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
  async get(given: string): Promise<Entry> {
    return this.#entry(given, this.fileOf(given));
  }

  async build(given: string | Workflow, options: object = {}): Promise<Workflow> {
    return typeof given === "string" ? (await this.get(given)).build(options) : given;
  }

  names(): string[] {
    return [...new Set([...Object.keys(BUILT_IN), ...this.files().map(({ name }) => name)])];
  }

  /** The workflow that a call names, or whose path it gives from the calling file. */
  async callee(name: string, caller: string | undefined): Promise<Entry> {
    const file = WORKFLOW_FILE.test(name)
      ? caller
        ? absolutePath(name, dirname(caller))
        : this.fileOf(name)
      : // A user's workflow can wrap the built-in one whose name it has taken.
        this.files().find(
          (known) => known.name === name && (known.file !== caller || !Object.hasOwn(BUILT_IN, name)),
        )?.file;
    return this.#entry(name, file && this.#ifAllowed(file));
  }

  /** Nothing for a name that no file has. */
  fileOf(given: string): string | undefined {
    if (WORKFLOW_FILE.test(given)) {
      if (this.caller === "operator") return absolutePath(given, this.settings.cwd);
      throw new AwfError("refused", `This server takes a workflow's name, and not a file such as ${given}.`);
    }
    const file = this.files().find(({ name }) => name === given.normalize("NFC"))?.file;
    if (file && isStranger(file, this.settings)) throw new AwfError("untrusted", `${file} ${LEADS_OUT}`);
    return file && this.#ifAllowed(file);
  }

  async #entry(name: string, file: string | undefined): Promise<Entry> {
    if (file) return entryFrom(file);
    if (Object.hasOwn(BUILT_IN, name)) return BUILT_IN[name as keyof typeof BUILT_IN];
    const advice = /[/\\.]/.test(name)
      ? "A workflow's file ends in .yaml, .json, .ts or .js."
      : choices(this.names(), name);
    throw new AwfError("not_found", `There is no workflow "${name}". ${advice}`);
  }

  /** Code that is found by name runs only from the data folder or a trusted one. */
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

export async function examineFile(file: string): Promise<SpecAnalysis & { tools: readonly AnyTool[] }> {
  const { data, tools, problems } = await readWorkflowFile(file);
  return data === undefined ? { problems, tools } : { ...analyzeSpec(data), tools };
}

async function entryFrom(file: string): Promise<Entry> {
  const { tools, ...examined } = await examineFile(file);
  return entryOf({
    spec: validSpecOrThrow({ ...examined, problems: withLineNumbers(examined.problems, file) }),
    tools,
    file,
  });
}

/** The options of a user's workflow are its budgets. */
export function entryOf({ spec, tools, file }: Workflow): Entry {
  const budgets = Object.entries(spec.budgets).map(([name, trips]) => [
    name,
    z.int().min(0).max(MAX_BUDGET).default(trips).describe("The trips of this budget"),
  ]);
  const options = z.strictObject(Object.fromEntries(budgets) as Record<string, z.ZodDefault<z.ZodInt>>);
  return {
    options,
    build: (given) => ({
      spec: { ...spec, budgets: parseWorkflowOptions(spec.name, options, given) },
      tools,
      file,
    }),
  };
}
