import type { RunnableConfig } from "@langchain/core/runnables";
import {
  BaseCheckpointSaver,
  type ChannelVersions,
  type Checkpoint,
  type CheckpointListOptions,
  type CheckpointMetadata,
  type CheckpointPendingWrite,
  type CheckpointTuple,
  getCheckpointId,
  maxChannelVersion,
  type PendingWrite,
  TASKS,
  WRITES_IDX_MAP,
} from "@langchain/langgraph-checkpoint";
import type { Database, Lease, Statement } from "../database.js";
import { allOf, sql } from "../sql.js";
import { deleteCheckpoints } from "./runs.js";
import { RunTexts } from "./texts.js";

/** A channel value that tells the checkpointer that the last step only appended `added` to the list. */
export class AppendedList {
  constructor(
    readonly list: readonly unknown[],
    readonly added: readonly unknown[],
  ) {}
}

interface Row {
  run: string;
  ns: string;
  id: string;
  parent: string | null;
  checkpoint: string;
  metadata: string;
}

const PUT_CHECKPOINT = `INSERT INTO checkpoints (run, ns, id, parent, checkpoint, metadata) VALUES (?, ?, ?, ?, ?, ?)
  ON CONFLICT (run, ns, id) DO UPDATE SET checkpoint = excluded.checkpoint, metadata = excluded.metadata`;
const PUT_VALUE = `INSERT INTO channel_values (run, ns, channel, version, appended, value) VALUES (?, ?, ?, ?, ?, ?)
  ON CONFLICT (run, ns, version, channel) DO UPDATE SET appended = excluded.appended, value = excluded.value`;

const KEEP_FIRST_WRITE = sql`DO NOTHING`;
const KEEP_LAST_WRITE = sql`DO UPDATE SET value = excluded.value`;

/**
 * A LangGraph checkpointer that stores only changes: a value is written once however many steps keep it, and
 * for a growing list only the new elements are written. Values are plain JSON, so loading never instantiates
 * a class. Each run is its own LangGraph thread.
 */
export class Checkpointer extends BaseCheckpointSaver {
  readonly #db: Database;
  readonly #lease: Lease | undefined;
  readonly #texts: RunTexts | undefined;
  #lastParent: string | undefined;

  /** `lease` and `texts` are for a checkpointer that serves only their run. */
  constructor(db: Database, { lease, texts }: { lease?: Lease; texts?: RunTexts } = {}) {
    super();
    this.#db = db;
    this.#lease = lease;
    this.#texts = texts;
  }

  async put(
    config: RunnableConfig,
    { channel_values: values, ...checkpoint }: Checkpoint,
    metadata: CheckpointMetadata,
    changed: ChannelVersions,
  ): Promise<RunnableConfig> {
    const { run, ns, id: parent } = addressOf(config);
    const texts = this.#textsOf(run);
    const stored = [JSON.stringify(checkpoint), JSON.stringify(metadata)];
    const statements: Statement[] = [[PUT_CHECKPOINT, run, ns, checkpoint.id, parent || null, ...stored]];
    for (const [channel, version] of Object.entries(changed)) {
      const value = values[channel];
      if (value === undefined) continue;
      const isAppended = value instanceof AppendedList;
      const json = texts.encode(isAppended ? value.added : value);
      statements.push([PUT_VALUE, run, ns, channel, version, Number(isAppended), json]);
    }
    this.#lastParent = parent;
    await texts.write(statements, { lease: this.#lease });
    return configOf(run, ns, checkpoint.id);
  }

  async putWrites(
    config: RunnableConfig,
    writes: PendingWrite[],
    task: string,
    taskPath = "",
  ): Promise<void> {
    const { run, ns, id } = addressOf(config);
    if (!id) throw new Error("Pending writes need a checkpoint_id.");
    const rows = (): Statement[] =>
      writes.map(([channel, value], index) => {
        const special = WRITES_IDX_MAP[channel];
        const json = JSON.stringify(value) ?? "null";
        return sql`INSERT INTO pending_writes (run, ns, checkpoint, task_path, task, seq, channel, value)
          VALUES (${run}, ${ns}, ${id}, ${taskPath}, ${task}, ${special ?? index}, ${channel}, ${json})
          ON CONFLICT (run, ns, checkpoint, task, seq) ${special === undefined ? KEEP_FIRST_WRITE : KEEP_LAST_WRITE}`;
      });
    // Skip these writes if the checkpoint that includes them is in the same transaction, as it usually is.
    this.#lastParent = undefined;
    await this.#db.write(() => (this.#lastParent === id ? [] : rows()), { lease: this.#lease });
  }

  async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    if (config.configurable?.thread_id === undefined) return undefined;
    const { run, ns, id } = addressOf(config);
    for await (const tuple of this.list(configOf(run, ns, id), { limit: 1 })) return tuple;
    return undefined;
  }

  async *list(config: RunnableConfig, options: CheckpointListOptions = {}): AsyncGenerator<CheckpointTuple> {
    const { before, filter = {}, limit = Number.MAX_SAFE_INTEGER } = options;
    const where = allOf(
      ["run = ?", config.configurable?.thread_id],
      ["ns = ?", config.configurable?.checkpoint_ns],
      ["id = ?", getCheckpointId(config) || undefined],
      ["id < ?", (before && getCheckpointId(before)) || undefined],
    );
    const wanted = Object.entries(filter);
    const maxRows = wanted.length > 0 ? Number.MAX_SAFE_INTEGER : limit;
    const query = sql`SELECT * FROM checkpoints WHERE ${where} ORDER BY id DESC LIMIT ${maxRows}`;
    const rows = await this.#db.read<Row>(...query);
    const matches = ({ metadata }: Row): boolean =>
      wanted.every(([key, value]) => JSON.stringify(JSON.parse(metadata)[key]) === JSON.stringify(value));
    for (const row of rows.filter(matches).slice(0, limit)) yield await this.#tuple(row);
  }

  /** Reads the latest values of some channels, without loading the others, which can be large. */
  async latest(run: string, channels: string[]): Promise<Record<string, unknown>> {
    const query = "SELECT checkpoint FROM checkpoints WHERE run = ? AND ns = '' ORDER BY id DESC LIMIT 1";
    const [row] = await this.#db.read<Row>(query, run);
    const { channel_versions: versions = {} }: Partial<Checkpoint> = JSON.parse(row?.checkpoint ?? "{}");
    const values: Record<string, unknown> = {};
    const texts = this.#textsOf(run);
    for (const [channel, version] of Object.entries(versions))
      if (channels.includes(channel)) values[channel] = await this.#value(texts, "", channel, version);
    return values;
  }

  async lastConfig(run: string, ns: string): Promise<RunnableConfig | undefined> {
    const query = "SELECT id FROM checkpoints WHERE run = ? AND ns = ? ORDER BY id DESC LIMIT 1";
    const [row] = await this.#db.read<Row>(query, run, ns);
    return row && configOf(run, ns, row.id);
  }

  /** Deletes the checkpoints of a subgraph, and of those inside it. */
  async deleteNamespace(config: RunnableConfig): Promise<void> {
    const { run, ns } = addressOf(config);
    const [any] = await this.#db.read("SELECT 1 FROM checkpoints WHERE run = ? AND ns = ? LIMIT 1", run, ns);
    if (any) await this.#db.write(deleteCheckpoints(run, ns), { lease: this.#lease });
  }

  /** Whether a run has the checkpoint that a config names, or any in its namespace if it names none. */
  async has(run: string, config: RunnableConfig): Promise<boolean> {
    const where = allOf(
      ["run = ?", run],
      ["ns = ?", config.configurable?.checkpoint_ns ?? ""],
      ["id = ?", getCheckpointId(config) || undefined],
    );
    return (await this.#db.read(...sql`SELECT 1 FROM checkpoints WHERE ${where} LIMIT 1`)).length > 0;
  }

  async deleteThread(run: string): Promise<void> {
    await this.#db.write(deleteCheckpoints(run), { lease: this.#lease });
  }

  async #tuple({ run, ns, id, parent, ...row }: Row): Promise<CheckpointTuple> {
    const checkpoint: Checkpoint = { ...JSON.parse(row.checkpoint), channel_values: {} };
    const { channel_values: values, channel_versions: versions } = checkpoint;
    const texts = this.#textsOf(run);
    for (const [channel, version] of Object.entries(versions)) {
      const value = await this.#value(texts, ns, channel, version);
      if (value !== undefined) values[channel] = value;
    }
    if (checkpoint.v < 4 && parent) {
      // Before format 4, LangGraph kept a step's sends among its parent's writes.
      const sends = (await this.#writes(run, ns, parent)).filter(([, channel]) => channel === TASKS);
      values[TASKS] = sends.map(([, , send]) => send);
      versions[TASKS] = maxChannelVersion(1, ...Object.values(versions));
    }
    return {
      config: configOf(run, ns, id),
      checkpoint,
      metadata: JSON.parse(row.metadata),
      pendingWrites: await this.#writes(run, ns, id),
      ...(parent && { parentConfig: configOf(run, ns, parent) }),
    };
  }

  async #value(texts: RunTexts, ns: string, channel: string, version: string | number): Promise<unknown> {
    type Stored = { appended: number; value: string };
    const select = sql`SELECT appended, value FROM channel_values WHERE run = ${texts.run} AND ns = ${ns} AND channel = ${channel}`;
    const [stored] = await this.#db.read<Stored>(...sql`${select} AND version = ${version}`);
    if (!stored?.appended) return stored && texts.decode(stored.value);
    // A run's history never forks, so a list is its last full value plus everything appended after that.
    const rows = await this.#db.read<Stored>(...sql`${select} AND version <= ${version} ORDER BY version`);
    const lastFull = rows.findLastIndex(({ appended }) => !appended);
    const parts: unknown[] = [];
    for (const { value } of rows.slice(lastFull)) parts.push(await texts.decode(value));
    return parts.flat();
  }

  #textsOf(run: string): RunTexts {
    return this.#texts ?? new RunTexts(this.#db, run);
  }

  async #writes(run: string, ns: string, id: string): Promise<CheckpointPendingWrite[]> {
    const query = `SELECT task, channel, value FROM pending_writes WHERE run = ? AND ns = ? AND checkpoint = ?
      ORDER BY task_path, task, seq`;
    const rows = await this.#db.read<{ task: string; channel: string; value: string }>(query, run, ns, id);
    return rows.map(({ task, channel, value }) => [task, channel, JSON.parse(value)]);
  }
}

function addressOf(config: RunnableConfig): { run: string; ns: string; id: string } {
  const { thread_id: run, checkpoint_ns: ns = "" } = config.configurable ?? {};
  if (run === undefined) throw new Error("A checkpoint needs a thread_id.");
  return { run, ns, id: getCheckpointId(config) };
}

function configOf(run: string, ns: string, id: string): RunnableConfig {
  return { configurable: { thread_id: run, checkpoint_ns: ns, checkpoint_id: id } };
}
