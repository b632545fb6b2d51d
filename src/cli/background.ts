/** The process of one detached run on SQLite. It gets the run's id as its argument, and a runtime's options on stdin. */

import { json } from "node:stream/consumers";
import type { RuntimeOptions } from "../api/open.js";
import { openApi } from "../api/open.js";
import { interruption } from "./interruption.js";

const api = openApi((await json(process.stdin)) as RuntimeOptions);
interruption().addEventListener("abort", () => void api.close());
await api.executeDetached(process.argv[2] ?? "").finally(() => api.close());
// A tool may have left a timer or a socket open.
process.exit();
