import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { finished } from "node:stream/promises";
import { PACKAGE_ROOT } from "../../files/package.js";
import type { Settings } from "../../settings/settings.js";
import { AwfError } from "../../spec/errors.js";
import type { AnyTool } from "../../spec/tool.js";
import type { Run } from "../../store/runs/run.js";
import type { Workers } from "./hand-over.js";

const PROGRAM = join(PACKAGE_ROOT, "dist/bin/background.js");

/** On SQLite, each detached run gets a process of its own, with this runtime's options. */
export class Background implements Workers {
  constructor(
    private readonly settings: Settings,
    private readonly options: Record<string, unknown> & { tools?: readonly (AnyTool | string)[] },
  ) {}

  async check(inlineTools: readonly string[]): Promise<void> {
    const { model, tools = [], readers = {} } = this.options;
    const [extension] = Object.keys(readers as object);
    const [tool] = [...inlineTools, ...tools.flatMap((one) => (typeof one === "string" ? [] : [one.name]))];
    if (!tool && !extension && typeof model !== "object") return;
    const other = extension ? `the reader for ${extension}` : "this model";
    throw new AwfError(
      "refused",
      `On SQLite a detached run is executed by a new process, which would not have ${tool ? `the tool ${tool}` : other}, because that is code in this process. ` +
        "Put it in a file and name that file, or use Postgres and call work() in a process that has it.",
    );
  }

  /** The options go through a pipe, since they may hold a key. */
  async notify({ id }: Pick<Run, "id">): Promise<void> {
    const { cwd } = this.settings;
    const child = spawn(process.execPath, [PROGRAM, id], {
      cwd,
      detached: true,
      windowsHide: true,
      stdio: ["pipe", "ignore", "ignore"],
    });
    await once(child, "spawn");
    child.unref();
    await finished(child.stdin.end(JSON.stringify({ ...this.options, cwd })));
  }

  async close(): Promise<void> {}
}
