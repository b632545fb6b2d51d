/** Entry point of a detached run's process on SQLite. The argument is the run id, and stdin holds the options. */

import { json } from "node:stream/consumers";
import { openApi, type RuntimeOptions } from "../api/open.js";
import { collectGarbageSooner } from "./heap.js";
import { shutdownSignal } from "./signals.js";

collectGarbageSooner();
const api = openApi((await json(process.stdin)) as RuntimeOptions);
shutdownSignal().addEventListener("abort", () => void api.close());
await api.executeDetached(process.argv[2] ?? "").finally(() => api.close());
// A tool may have left a timer or a socket open.
process.exit();
