import { readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { describe, expect, it } from "vitest";
import { ROOT } from "./support/command.js";

const LAYERS = [
  ["spec"],
  ["graphs"],
  ["store", "files", "draw", "net"],
  ["models", "tools", "memory", "telemetry"],
  ["nodes"],
  ["settings", "catalog", "compiler", "runs", "operations", "api", "library"],
  ["cli", "mcp", "server", "install", "studio"],
];

const imports = readdirSync(join(ROOT, "src"), { recursive: true, encoding: "utf8" })
  .filter((file) => /\/.*\.tsx?$/.test(file))
  .flatMap((file) => {
    const targets = readFileSync(join(ROOT, "src", file), "utf8").matchAll(/(?:from |import\()"([^"]+)"/g);
    return Array.from(targets, ([, to]) => ({
      file,
      to: to.startsWith(".") ? posix.join(file, "..", to) : to,
      isOwn: to.startsWith("."),
    }));
  });

describe("the source", () => {
  it("imports only downwards", () => {
    const layerOf = (file) => LAYERS.findIndex((names) => names.includes(file.split("/")[0]));
    const own = imports.filter(({ isOwn }) => isOwn);
    expect(own.length).toBeGreaterThan(100);
    expect(own.filter(({ file, to }) => layerOf(to) < 0 || layerOf(to) > layerOf(file))).toEqual([]);
  });

  it("has no built-in workflow in the compiler", () => {
    const compiler = /^(nodes\/|compiler\/|runs\/(execute|verdict)\.)/;
    expect(imports.filter(({ file }) => compiler.test(file)).length).toBeGreaterThan(50);
    expect(imports.filter(({ file, to }) => compiler.test(file) && to.startsWith("graphs/"))).toEqual([]);
  });

  it("keeps LangChain and I/O out of the spec, and the MCP SDK in the server and the connection", () => {
    const outside = imports.filter(({ isOwn }) => !isOwn);
    expect(new Set(outside.filter(({ file }) => /^(spec|graphs)\//.test(file)).map(({ to }) => to))).toEqual(
      new Set(["zod", "leven", "node:util"]),
    );
    expect(
      outside.filter(
        ({ file, to }) =>
          to.startsWith("@modelcontextprotocol") && !/^(mcp\/|tools\/remote\/mcp-connection)/.test(file),
      ),
    ).toEqual([]);
  });
});
