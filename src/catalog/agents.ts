import { rmSync } from "node:fs";
import { join } from "node:path";
import { type NamedAgent, parseAgent } from "../files/agent-file.js";
import { writeFileAtomic } from "../files/out.js";
import { PACKAGE_ROOT } from "../files/package.js";
import {
  listSourceFiles,
  type SourceFile,
  type SourceFolder,
  sourceFoldersOf,
} from "../files/source-folders.js";
import { MB, readText, statOf } from "../files/text.js";
import type { Settings } from "../settings/settings.js";
import { isStranger, LEADS_OUT, TRUST_ADVICE } from "../settings/trust.js";
import type { Problem } from "../spec/check/problem.js";
import { describeProblem } from "../spec/check/problem.js";
import { AwfError, choices, messageOf } from "../spec/errors.js";

const MARKDOWN = /\.md$/i;
const BUNDLED: SourceFolder = {
  source: "built-in",
  folder: join(PACKAGE_ROOT, "agents"),
};

/** An agent and where it comes from, or else what is wrong with its file. */
export interface Found {
  name: string;
  source: SourceFolder["source"] | "code";
  file?: string;
  agent?: NamedAgent;
  problems: Problem[];
}

/** The agents that workflows can name: those passed in code, the project's, the user's, and those that come with awf. */
export class Agents {
  constructor(
    private readonly settings: Settings,
    private readonly inCode: readonly NamedAgent[],
  ) {}

  all(): Found[] {
    const own = this.inCode.map(
      (agent): Found => ({ name: agent.name, source: "code", agent, problems: [] }),
    );
    const files = this.#files().filter((file) => !own.some(({ name }) => name === file.name));
    return [...own, ...files.map((file) => this.read(file))];
  }

  /** By its file's name or, failing that, by the name that it gives itself. */
  find(name: string): Found {
    const wanted = name.normalize("NFC");
    const file =
      this.inCode.every((agent) => agent.name !== name) &&
      this.#files().find((known) => known.name === wanted);
    const all = file ? [this.read(file)] : this.all();
    const found =
      all.find((known) => known.name === wanted) ?? all.find(({ agent }) => agent?.name === wanted);
    if (found) return found;
    const names = all.map((known) => known.name);
    throw new AwfError("not_found", `There is no agent "${name}". ${choices(names, name)}`);
  }

  get(name: string): Found & { agent: NamedAgent } {
    const { agent, ...found } = this.find(name);
    if (!agent) throw invalid(found.problems);
    return { ...found, agent };
  }

  read({ name, file, source }: SourceFile): Found {
    const failure = (code: string, message: string): Found => ({
      name,
      file,
      source,
      problems: [{ code, path: [], message, file, line: 1 }],
    });
    if (source === "project" && isStranger(file, this.settings))
      return failure("untrusted", `It ${LEADS_OUT}`);
    try {
      const parsed = parseAgent(readText(file, MB), file);
      if (!parsed.agent?.endpoint || source !== "project" || this.settings.isTrusted())
        return { name, file, source, ...parsed };
      return failure(
        "untrusted",
        `Its api_base or api_key_env would send prompts or a key elsewhere. ${TRUST_ADVICE}`,
      );
    } catch (error) {
      return failure("bad_agent", messageOf(error));
    }
  }

  async save(
    name: string,
    text: string,
    { project, overwrite }: { project?: boolean; overwrite?: boolean },
  ): Promise<{ name: string; file: string; hiddenBy?: string }> {
    const file = join(this.#folder(project), `${name}.md`);
    const { problems } = parseAgent(text, file);
    if (problems.length > 0)
      throw invalid(problems.map((problem) => ({ ...problem, file: `the agent ${name}` })));
    if (statOf(file) && !overwrite)
      throw new AwfError("refused", `${file} exists. To replace it, add --overwrite.`);
    await writeFileAtomic(file, text.replace(/\n?$/, "\n"));
    const first = this.find(name).file;
    return { name, file, hiddenBy: first === file ? undefined : first };
  }

  delete(name: string, project: boolean | undefined): { name: string; file: string } {
    const folder = this.#folder(project);
    const file = listSourceFiles([{ source: "home", folder }], MARKDOWN).find(
      (known) => known.name === name.normalize("NFC"),
    )?.file;
    if (!file) {
      const { source } = this.find(name);
      const advice = { project: "add --project", home: "leave out --project" }[source as string];
      throw new AwfError(
        "refused",
        `${folder} has no agent ${name}. That one is ${source}${advice ? `: ${advice}` : ""}.`,
      );
    }
    rmSync(file);
    return { name, file };
  }

  #folder(project: boolean | undefined): string {
    return join(project ? this.settings.cwd : this.settings.home, "agents");
  }

  #files(): SourceFile[] {
    return listSourceFiles([...sourceFoldersOf(this.settings, "agents"), BUNDLED], MARKDOWN);
  }
}

function invalid(problems: Problem[]): AwfError {
  return new AwfError("bad_input", problems.map(describeProblem).join("\n"));
}
