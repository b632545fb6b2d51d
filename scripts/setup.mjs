// Installs what is missing and builds, so that `npm run demo` and `npm test` work on a fresh clone.
import { execSync } from "node:child_process";
import { existsSync } from "node:fs";

const isInstalled = existsSync("node_modules/.package-lock.json");
// An install builds too, through the prepare script.
execSync(isInstalled ? "npm run --silent build" : "npm ci --include=dev", { stdio: ["ignore", 2, 2] });
