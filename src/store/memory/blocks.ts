import { AwfError, choices } from "../../spec/errors.js";
import { plural } from "../../spec/values.js";
import type { Database, Statement } from "../database.js";
import { dropThreadIfEmpty, putThread } from "./threads.js";

/** A text that is in every prompt of its thread. */
export interface Block {
  name: string;
  text: string;
  /** The maximum length of `text`, in characters. */
  limit: number;
}

export const BLOCK_LIMITS = { usual: 2000, most: 20_000, count: 20 };
const STANDARD = ["user_profile", "project_context", "scratchpad"];

export class Blocks {
  constructor(private readonly db: Database) {}

  /** Returns the standard blocks, even if they are empty, and then the others in order of name. */
  async list(thread: string): Promise<Block[]> {
    const sql = 'SELECT name, text, max_length AS "limit" FROM blocks WHERE thread = ? ORDER BY name';
    const stored = await this.db.read<Block>(sql, thread);
    return [
      ...new Map([...STANDARD.map(emptyBlock), ...stored].map((block) => [block.name, block])).values(),
    ];
  }

  set(thread: string, name: string, text: string, limit?: number): Promise<Block> {
    return this.#change(thread, name, () => text, limit);
  }

  /** Appends lines, unless the block already contains them. */
  append(thread: string, name: string, lines: string): Promise<Block> {
    return this.#change(thread, name, (text) =>
      `\n${text}\n`.includes(`\n${lines}\n`) ? text : text ? `${text}\n${lines}` : lines,
    );
  }

  /** Replaces text that occurs exactly once. If `fresh` contains `old`, a repeated call changes nothing. */
  replace(thread: string, name: string, old: string, fresh: string): Promise<Block> {
    return this.#change(thread, name, (text) => {
      const parts = text.split(old);
      if (fresh.includes(old) && text.includes(fresh) && !text.replace(fresh, "").includes(old)) return text;
      if (parts.length === 2) return parts.join(fresh);
      const problem =
        parts.length === 1 ? "does not have that text" : "has that text more than once, so give more of it";
      throw new AwfError("bad_input", `The block ${name} ${problem}. It holds: ${JSON.stringify(text)}`);
    });
  }

  async delete(thread: string, name: string): Promise<void> {
    const deleted = await this.db.write([
      ["DELETE FROM blocks WHERE thread = ? AND name = ?", thread, name],
      dropThreadIfEmpty(thread),
    ]);
    if (deleted > 0) return;
    throw new AwfError("not_found", `The thread "${thread}" has nothing in a block "${name}".`);
  }

  /** Compare-and-swap: retries if the block changed after it was read, so that no concurrent edit is lost. */
  async #change(
    thread: string,
    name: string,
    edit: (text: string) => string,
    newLimit?: number,
  ): Promise<Block> {
    for (;;) {
      const blocks = await this.list(thread);
      const known = blocks.find((block) => block.name === name);
      if (!known && blocks.length >= BLOCK_LIMITS.count)
        throw new AwfError(
          "bad_input",
          `A thread can have ${BLOCK_LIMITS.count} blocks. ${choices(blocks.map((block) => block.name))}`,
        );
      const old = known ?? emptyBlock(name);
      const [text, limit] = [edit(old.text).toWellFormed(), newLimit ?? old.limit];
      if (text.length > limit)
        throw new AwfError(
          "bad_input",
          `The block ${name} would have ${plural(text.length, "character")}, and its limit is ${limit.toLocaleString("en")}. It is unchanged. Shorten it, or use another block.`,
        );
      const write: Statement = [
        `INSERT INTO blocks (thread, name, text, max_length)
         SELECT ?, ?, ?, ? WHERE ? = 1 OR (SELECT COUNT(*) FROM blocks WHERE thread = ? AND name NOT IN (?, ?, ?)) < ?
         ON CONFLICT (thread, name) DO UPDATE SET text = excluded.text, max_length = excluded.max_length WHERE blocks.text = ?`,
        thread,
        name,
        text,
        limit,
        Number(known !== undefined),
        thread,
        ...STANDARD,
        BLOCK_LIMITS.count - STANDARD.length,
        old.text,
      ];
      if (await this.db.write([write, putThread(thread)])) return { name, text, limit };
    }
  }
}

function emptyBlock(name: string): Block {
  return { name, text: "", limit: BLOCK_LIMITS.usual };
}
