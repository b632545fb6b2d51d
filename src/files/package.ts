import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

export const PACKAGE_ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const VERSION: string = createRequire(import.meta.url)("../../package.json").version;
