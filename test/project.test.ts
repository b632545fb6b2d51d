import { readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { describe, expect, it } from "vitest";
import { ROOT } from "./support/command.js";

const SURFACES = ["library", "cli", "mcp", "server", "studio", "install"];
const LAYERS = [
  ["spec"],
  ["graphs"],
  ["store", "files", "draw", "net"],
  ["models", "tools", "memory", "telemetry"],
  ["nodes"],
  ["settings"],
  ["catalog"],
  ["compiler"],
  ["runs"],
  ["operations"],
  ["api"],
  SURFACES,
];
const MAX_FILES = 20;

const filesIn = (folder) =>
  readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" }).filter((file) =>
    /\.\w+$/.test(file),
  );
const folderOf = (file) => file.split("/")[0];

/** Every import of the source: static, dynamic or of types alone. */
const imports = filesIn("src")
  .filter((file) => /\/.*\.tsx?$/.test(file))
  .flatMap((file) => {
    const text = readFileSync(join(ROOT, "src", file), "utf8");
    return Array.from(
      text.matchAll(/(?:^(?:im|ex)port (type )?[^;"]*from |import\()"([^"]+)"/gm),
      ([statement, isType, to]) => ({
        file,
        to: to.startsWith(".") ? posix.join(file, "..", to) : to,
        isOwn: to.startsWith("."),
        isType: isType !== undefined,
        isDynamic: statement.startsWith("import("),
      }),
    );
  });
const own = imports.filter(({ isOwn }) => isOwn);

/** Returns the cycles among edges from `file` to `to`, each as a path of files. */
function cyclesAmong(edges) {
  const moduleOf = (file) => file.replace(/\.(tsx?|js)$/, "");
  const cycles: string[] = [];
  const finished = new Set();
  const visit = (module, trail) => {
    if (trail.includes(module))
      return cycles.push([...trail.slice(trail.indexOf(module)), module].join(" → "));
    if (finished.has(module)) return;
    for (const { file, to } of edges) if (moduleOf(file) === module) visit(moduleOf(to), [...trail, module]);
    finished.add(module);
  };
  for (const { file } of edges) visit(moduleOf(file), []);
  return cycles;
}

describe("the source", () => {
  it("imports only downwards", () => {
    const layerOf = (file) => LAYERS.findIndex((names) => names.includes(folderOf(file)));
    expect(own.length).toBeGreaterThan(1000);
    expect(own.filter(({ file, to }) => layerOf(to) < 0 || layerOf(to) > layerOf(file))).toEqual([]);
  });

  it("has no import cycle, not through a dynamic import or a type either", () => {
    expect(
      cyclesAmong([
        { file: "a.ts", to: "b.js" },
        { file: "b.ts", to: "a.js" },
      ]),
    ).toEqual(["a → b → a"]);
    expect(cyclesAmong(own)).toEqual([]);
  });

  it("keeps the store out of every surface", () => {
    const ofSurfaces = own.filter(({ file }) => SURFACES.includes(folderOf(file)));
    expect(ofSurfaces.length).toBeGreaterThan(200);
    // A surface may name the types of what an operation returns.
    expect(ofSurfaces.filter(({ to, isType }) => folderOf(to) === "store" && !isType)).toEqual([]);
    expect(
      ofSurfaces.filter(({ to }) => /^(store\/(store|database)|runs\/dependencies)\.js/.test(to)),
    ).toEqual([]);
  });

  it("lets awf serve list its tools before it loads LangChain or the runtime", () => {
    const loaded = new Set([
      "cli/main.js",
      "cli/commands/serve.js",
      "mcp/stdio.js",
      "mcp/protocol-2025/server.js",
      "mcp/protocol-2026/transports.js",
    ]);
    const eager = imports.filter(({ isType, isDynamic }) => !isType && !isDynamic);
    for (const module of loaded)
      for (const { file, to } of eager) if (file.replace(/ts$/, "js") === module) loaded.add(to);
    expect(loaded).toContain("mcp/handlers.js");
    expect([...loaded].filter((module) => /^(@langchain|hono|api\/(api|open)\.)/.test(module))).toEqual([]);
  });

  it("has no built-in workflow in the compiler", () => {
    const compiler = /^(nodes\/|compiler\/|runs\/(execute|verdict)\.)/;
    expect(imports.filter(({ file }) => compiler.test(file)).length).toBeGreaterThan(50);
    expect(imports.filter(({ file, to }) => compiler.test(file) && to.startsWith("graphs/"))).toEqual([]);
  });

  it("keeps LangChain and I/O out of the spec, and the each MCP SDK in its own adapter", () => {
    const SDK_FOLDERS = { sdk: "mcp/protocol-2025/", server: "mcp/protocol-2026/", client: "tools/mcp/" };
    const outside = imports.filter(({ isOwn }) => !isOwn);
    // A code node's signature names LangChain's types, which loads nothing.
    const ofSpec = outside.filter(
      ({ file, isType }) => /^(spec|graphs)\//.test(file) && !(isType && file === "spec/definition.ts"),
    );
    expect(new Set(ofSpec.map(({ to }) => to))).toEqual(
      new Set(["zod", "leven", "re2js", "node:module", "node:util", "node:vm"]),
    );
    expect(
      outside.filter(
        ({ file, to }) =>
          to.startsWith("@modelcontextprotocol") && !file.startsWith(SDK_FOLDERS[to.split("/")[1]] ?? "?"),
      ),
    ).toEqual([]);
  });
});

it.each(["src", "test"])(`no folder of %s has more than ${MAX_FILES} files`, (root) => {
  const folders = filesIn(root).map((file) => posix.dirname(file));
  const sizeOf = (folder) => folders.filter((other) => other === folder).length;
  expect([...new Set(folders)].filter((folder) => sizeOf(folder) > MAX_FILES)).toEqual([]);
});
