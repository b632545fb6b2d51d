import { AwfError, asAwfError } from "../spec/errors.js";
import type { Database, Lease, Statement, WriteOptions } from "./database.js";

export interface QueuedWrite extends WriteOptions {
  statements: Statement[];
  resolve(changes: number): void;
  reject(error: AwfError): void;
}

export const HOLDS_LEASE = "SELECT 1 FROM runs WHERE id = ? AND fence = ?";

export function leaseLost(): AwfError {
  return new AwfError("lease_lost", "Another process has taken this run over.");
}

export class WriteQueue {
  readonly #deferred = new WeakMap<Lease, Statement[]>();
  readonly #waiting: (() => QueuedWrite | undefined)[] = [];

  /** `onDue` is scheduled with `setImmediate` whenever a write enters an empty queue. */
  constructor(private readonly onDue: () => void) {}

  readonly write: Database["write"] = (given, options = {}) => {
    const { lease } = options;
    const deferred = (lease && this.#deferred.get(lease)) ?? [];
    if (lease) this.#deferred.delete(lease);
    return new Promise((resolve, reject) => {
      const length = this.#waiting.push(() => {
        try {
          const statements = [...(typeof given === "function" ? given() : given), ...deferred];
          return { lease, sync: options.sync, exclusive: options.exclusive, statements, resolve, reject };
        } catch (error) {
          reject(asAwfError(error));
        }
      });
      if (length === 1) setImmediate(this.onDue);
    });
  };

  readonly defer: Database["defer"] = (statement, lease) => {
    this.#deferred.set(lease, [...(this.#deferred.get(lease) ?? []), statement]);
  };

  /** Empties the queue. A write whose statements cannot be built is rejected and left out. */
  take(): QueuedWrite[] {
    return this.#waiting.splice(0).flatMap((build) => build() ?? []);
  }
}
