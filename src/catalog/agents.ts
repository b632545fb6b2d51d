import { rmSync } from "node:fs";
import { join } from "node:path";
import { type NamedAgent, parseAgent } from "../files/agent-file.js";
import { writeFileAtomic } from "../files/out.js";
import { PACKAGE_ROOT } from "../files/package.js";
import { listSourceFiles, type SourceFile, sourceFoldersOf } from "../files/source-folders.js";
import { isInside, MB, readText, statOf } from "../files/text.js";
import type { Settings } from "../settings/settings.js";
import { isUntrustedLink, TRUST_ADVICE, UNTRUSTED_LINK } from "../settings/trust.js";
import { describeProblem, type Problem } from "../spec/check/problem.js";
import { AwfError, choices, messageOf } from "../spec/errors.js";

const MARKDOWN = /\.md$/i;
const BUNDLED = { source: "built-in", folder: join(PACKAGE_ROOT, "agents") } as const;

/** An agent and where it comes from. If its file is invalid, `agent` is unset and `problems` says why. */
export interface AgentEntry {
  name: string;
  source: SourceFile["source"] | "code";
  file?: string;
  agent?: NamedAgent;
  problems: Problem[];
}

/** The agents that workflows can name: those passed in code, the project's, the user's, those in `agentFolders`, and those that come with awf. */
export class Agents {
  constructor(
    private readonly settings: Settings,
    private readonly inCode: readonly NamedAgent[],
  ) {}

  all(): AgentEntry[] {
    const files = this.#files().filter((file) => !this.inCode.some(({ name }) => name === file.name));
    const own = this.inCode.map((agent) => ({
      name: agent.name,
      source: "code" as const,
      agent,
      problems: [],
    }));
    return [...own, ...files.map((file) => this.read(file))];
  }

  /** Finds an agent by its file's name or, failing that, by the name in its front matter. */
  find(name: string): AgentEntry {
    const wanted = name.normalize("NFC");
    const isInCode = this.inCode.some((agent) => agent.name === name);
    const file = !isInCode && this.#files().find((known) => known.name === wanted);
    const all = file ? [this.read(file)] : this.all();
    const found =
      all.find((known) => known.name === wanted) ?? all.find(({ agent }) => agent?.name === wanted);
    if (found) return found;
    const names = all.map((known) => known.name);
    const absent = this.settings.agentFolders.find((folder) => !statOf(folder));
    const advice = absent
      ? `The setting agentFolders names ${absent}, which does not exist.`
      : choices(names, name);
    throw new AwfError("not_found", `There is no agent "${name}". ${advice}`);
  }

  get(name: string): AgentEntry & { agent: NamedAgent } {
    const { agent, ...found } = this.find(name);
    if (!agent) throw invalid(found.problems);
    return { ...found, agent };
  }

  read({ name, file, source }: SourceFile): AgentEntry {
    const failure = (code: string, message: string): AgentEntry => ({
      name,
      file,
      source,
      problems: [{ code, path: [], message, file, line: 1 }],
    });
    const { cwd, home } = this.settings;
    const isLocal =
      source === "project" || (source === "agentFolders" && isInside(file, cwd) && !isInside(file, home));
    if (isLocal && isUntrustedLink(file, this.settings)) return failure("untrusted", `It ${UNTRUSTED_LINK}`);
    try {
      const parsed = parseAgent(readText(file, MB), file);
      if (!parsed.agent?.endpoint || !isLocal || this.settings.isTrusted())
        return { name, file, source, ...parsed };
      const risk = "Its api_base or api_key_env would send prompts or a key elsewhere.";
      return failure("untrusted", `${risk} ${TRUST_ADVICE}`);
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
    const files = listSourceFiles([{ source: "home", folder }], MARKDOWN);
    const file = files.find((known) => known.name === name.normalize("NFC"))?.file;
    if (!file) {
      const { source, file: other } = this.find(name);
      const advice = { project: ": add --project", home: ": leave out --project" }[source as string] ?? "";
      throw new AwfError(
        "refused",
        `${folder} has no agent ${name}. That one is ${source === "agentFolders" ? other : source}${advice}.`,
      );
    }
    rmSync(file);
    return { name, file };
  }

  #folder(project: boolean | undefined): string {
    return join(project ? this.settings.cwd : this.settings.home, "agents");
  }

  #files(): SourceFile[] {
    const named = this.settings.agentFolders.map((folder) => ({ source: "agentFolders" as const, folder }));
    return listSourceFiles([...sourceFoldersOf(this.settings, "agents"), ...named, BUNDLED], MARKDOWN);
  }
}

function invalid(problems: Problem[]): AwfError {
  return new AwfError("bad_input", problems.map(describeProblem).join("\n"));
}
