/** The process of one detached run on SQLite. It gets the run's id as its argument, and a runtime's options on stdin. */

import { json } from "node:stream/consumers";
import type { RuntimeOptions } from "../api/open.js";
import { openEngine } from "../api/open.js";
import { adopt } from "../runs/workers/worker.js";
import { interruption } from "./interruption.js";

const engine = openEngine((await json(process.stdin)) as RuntimeOptions);
interruption().addEventListener("abort", () => void engine.close());
await adopt(engine, process.argv[2] ?? "").finally(engine.close);
// A tool may have left a timer or a socket open.
process.exit();
