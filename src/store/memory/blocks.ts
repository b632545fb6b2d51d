import { AwfError, choices } from "../../spec/errors.js";
import { plural } from "../../spec/values.js";
import type { Database } from "../database.js";
import { paramList, sql } from "../sql.js";
import { dropThreadIfEmpty, putThread } from "./threads.js";

/** A text that is in every prompt of its thread. */
export interface Block {
  name: string;
  text: string;
  /** The maximum length of `text`, in characters. */
  limit: number;
}

type Edit = (text: string) => string;

export const BLOCK_LIMITS = { usual: 2000, most: 20_000, count: 20 };
const STANDARD = ["user_profile", "project_context", "scratchpad"];

export class Blocks {
  constructor(private readonly db: Database) {}

  /** Returns the standard blocks, even if they are empty, and then the others in order of name. */
  async list(thread: string): Promise<Block[]> {
    const query = 'SELECT name, text, max_length AS "limit" FROM blocks WHERE thread = ? ORDER BY name';
    const blocks = [...STANDARD.map(emptyBlock), ...(await this.db.read<Block>(query, thread))];
    return [...new Map(blocks.map((block) => [block.name, block])).values()];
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
    const deletion = sql`DELETE FROM blocks WHERE thread = ${thread} AND name = ${name}`;
    if (await this.db.write([deletion, dropThreadIfEmpty(thread)])) return;
    throw new AwfError("not_found", `The thread "${thread}" has nothing in a block "${name}".`);
  }

  /** Compare-and-swap: retries if the block changed after it was read, so that no concurrent edit is lost. */
  async #change(thread: string, name: string, edit: Edit, newLimit?: number): Promise<Block> {
    for (;;) {
      const blocks = await this.list(thread);
      const known = blocks.find((block) => block.name === name);
      if (!known && blocks.length >= BLOCK_LIMITS.count) {
        const names = blocks.map((block) => block.name);
        throw new AwfError("bad_input", `A thread can have ${BLOCK_LIMITS.count} blocks. ${choices(names)}`);
      }
      const old = known ?? emptyBlock(name);
      const [text, limit] = [edit(old.text).toWellFormed(), newLimit ?? old.limit];
      if (text.length > limit)
        throw new AwfError(
          "bad_input",
          `The block ${name} would have ${plural(text.length, "character")}, and its limit is ${limit.toLocaleString("en")}. It is unchanged. Shorten it, or use another block.`,
        );
      const count = sql`SELECT COUNT(*) FROM blocks WHERE thread = ${thread} AND name NOT IN (${paramList(STANDARD)})`;
      const write = sql`INSERT INTO blocks (thread, name, text, max_length)
        SELECT ${thread}, ${name}, ${text}, ${limit}
        WHERE ${Number(known !== undefined)} = 1 OR (${count}) < ${BLOCK_LIMITS.count - STANDARD.length}
        ON CONFLICT (thread, name) DO UPDATE SET text = excluded.text, max_length = excluded.max_length
        WHERE blocks.text = ${old.text}`;
      if (await this.db.write([write, putThread(thread)])) return { name, text, limit };
    }
  }
}

function emptyBlock(name: string): Block {
  return { name, text: "", limit: BLOCK_LIMITS.usual };
}
