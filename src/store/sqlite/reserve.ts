import { randomBytes } from "node:crypto";
import { appendFileSync, statfsSync, statSync, truncateSync } from "node:fs";
import { dirname } from "node:path";

/** SQLite's log grows to about 4 MB. This is enough to move it into the store, and then to log a deletion. */
const MAX_BYTES = 8 * 1024 * 1024;
/** Even reading the store takes some space, for the log's index. */
const BYTES_TO_OPEN = 128 * 1024;

/**
 * A file beside the store that only occupies space. SQLite must write in order to delete, so on a full disk
 * this space is given up for that.
 */
export class Reserve {
  readonly #file: string;

  constructor(store: string) {
    this.#file = `${store}-reserve`;
  }

  /** Grows the file to its full size, or to half of the space that there is. */
  keep(): void {
    this.#resize((held, free) => Math.max(held, Math.min(MAX_BYTES, Math.floor((held + free) / 2))));
  }

  /** Gives up only as much as opening the store takes, so that other writes do not use up the rest. */
  leaveRoomToOpen(): void {
    this.#resize((held, free) => Math.min(held, Math.max(0, held + free - BYTES_TO_OPEN)));
  }

  /** Gives up all of the space, if the disk is nearly full. */
  releaseIfNeeded(): void {
    this.#resize((held, free) => (free < MAX_BYTES ? 0 : held));
  }

  #resize(sizeFor: (heldBytes: number, freeBytes: number) => number): void {
    try {
      const held = statSync(this.#file, { throwIfNoEntry: false })?.size ?? 0;
      const { bavail, bsize } = statfsSync(dirname(this.#file));
      const size = sizeFor(held, bavail * bsize);
      if (size === held) return;
      // The bytes are random, because a file system that compresses would store zeros in no space.
      if (size > held) appendFileSync(this.#file, randomBytes(size - held));
      // This also cuts off what another process has appended at the same time.
      truncateSync(this.#file, size);
    } catch {
      // The store works without its reserve, and reports a disk's faults itself.
    }
  }
}
