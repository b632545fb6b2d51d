import { accessSync, constants, copyFileSync, lstatSync, realpathSync, rmSync } from "node:fs";
import { writeFileAtomic } from "../files/out.js";
import { MB, normalizeText, readRawText, statOf } from "../files/text.js";
import { AwfError, messageOf } from "../spec/errors.js";
import { canonicalJson } from "../spec/values.js";
import type { ConfigFormat, ServerEntry } from "./format.js";

/** Claude Code keeps its history in the same file. */
const MAX_BYTES = 64 * MB;

/** An MCP host's config file. Only awf's own entry is ever changed. */
export class ConfigFile {
  readonly entry: ServerEntry | undefined;
  readonly #original: string;

  constructor(
    readonly file: string,
    private readonly format: ConfigFormat,
  ) {
    this.#original = statOf(file) ? readRawText(file, MAX_BYTES) : "";
    this.entry = this.#orRefuse(() => {
      if (!statOf(file) && isLink(file)) throw new Error("it is a link to nothing");
      return format.read(normalizeText(this.#original)).entry;
    });
  }

  /** Returns the text with awf's entry set or removed. Throws if anything else would change too. */
  textWithEntry(entry: ServerEntry | undefined): string | undefined {
    const { read, write } = this.format;
    const before = normalizeText(this.#original);
    const after = this.#orRefuse(() => {
      const text = write(before, entry);
      if (!readsAs(() => read(text ?? ""), { entry, others: read(before).others }))
        throw new Error("its servers are written in a form that cannot be edited safely");
      return text;
    });
    const bom = this.#original.startsWith("\ufeff") ? "\ufeff" : "";
    return after && bom + after.replaceAll("\n", this.#original.includes("\r\n") ? "\r\n" : "\n");
  }

  /** Writes the file through any symlink, or deletes it. Returns the backup's path if the file existed. */
  async save(text: string | undefined): Promise<string | undefined> {
    const stats = statOf(this.file);
    const backup = stats && `${this.file}.${new Date().toISOString().replace(/\D/g, "")}.bak`;
    this.#orRefuse(() => {
      if (!backup) return;
      accessSync(this.file, constants.W_OK);
      copyFileSync(this.file, backup, constants.COPYFILE_EXCL);
    });
    if (text === undefined) rmSync(this.file);
    else await writeFileAtomic(stats ? realpathSync(this.file) : this.file, text, { mode: stats?.mode });
    return backup;
  }

  #orRefuse<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      throw new AwfError("refused", `${this.file} is left as it is: ${messageOf(error)}.`);
    }
  }
}

function readsAs(read: () => unknown, wanted: unknown): boolean {
  try {
    return canonicalJson(read()) === canonicalJson(wanted);
  } catch {
    return false;
  }
}

function isLink(file: string): boolean {
  return lstatSync(file, { throwIfNoEntry: false })?.isSymbolicLink() === true;
}
