// After tsc: bundles the command into dist/bin, so that it starts without reading thousands of files, the readers of
// documents into dist/readers, and the studio's app into dist/web.
import { chmodSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { writeManifest } from "../dist/mcp/manifest.js";

// As deep as the folders of dist, so that paths from import.meta.url hold in both.
const OUT = "dist/bin";

/** A third of what the server would read before its first answer is never used: zod's translations, and a validator that awf replaces. */
const withoutUnused = {
  name: "without-unused",
  setup(hooks) {
    const unused = { path: "unused", namespace: "unused" };
    hooks.onResolve({ filter: /locales\/index\.js$/ }, ({ importer }) =>
      /[/\\]zod[/\\]/.test(importer) ? unused : undefined,
    );
    hooks.onResolve({ filter: /ajv-provider\.js$/ }, ({ importer }) =>
      /server[/\\]index\.js$/.test(importer) ? unused : undefined,
    );
    hooks.onResolve({ filter: /ajvProvider-[\w-]+\.mjs$/ }, () => unused);
    hooks.onLoad({ filter: /./, namespace: "unused" }, () => ({
      contents: "export class AjvJsonSchemaValidator {}; export { AjvJsonSchemaValidator as n };",
    }));
  },
};

const banner = {
  js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
};

await writeManifest();
rmSync(OUT, { recursive: true, force: true });
const { peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const { metafile } = await build({
  entryPoints: { awf: "dist/cli/main.js", background: "dist/cli/background.js", library: "dist/index.js" },
  outdir: OUT,
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  minifyWhitespace: true,
  minifySyntax: true,
  legalComments: "none",
  metafile: true,
  plugins: [withoutUnused],
  // Native code, packages that load their own files, and the optional packages.
  external: ["better-sqlite3", "sqlite-vec", "jiti", "open", "pino", ...Object.keys(peerDependencies)],
  // Its default build requires its own files in a way that no bundler can follow.
  alias: { "jsonc-parser": "jsonc-parser/lib/esm/main.js" },
  define: { BUNDLED_LIBRARY: '"./library.js"' },
  banner,
});
chmodSync(join(OUT, "awf.js"), 0o755);

// The library and the command both start this program. Bundled, it is a tenth of the size of its packages.
const READERS = "dist/readers";
rmSync(READERS, { recursive: true, force: true });
const readers = await build({
  entryPoints: ["process", "thread"].map((name) => `dist/files/documents/extract-${name}.js`),
  outdir: READERS,
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  minifyWhitespace: true,
  minifySyntax: true,
  legalComments: "none",
  metafile: true,
  banner,
});
cpSync("node_modules/pdfjs-dist/cmaps", join(READERS, "cmaps"), { recursive: true });

const web = await build({
  entryPoints: [
    { in: "src/studio/web/main.tsx", out: "app" },
    { in: "src/studio/web/styles/all.css", out: "app" },
    ...["index.html", "icon.svg"].map((file) => ({
      in: `src/studio/web/${file}`,
      out: file.replace(/\..*/, ""),
    })),
  ],
  loader: { ".html": "copy", ".svg": "copy" },
  outdir: "dist/web",
  bundle: true,
  minify: true,
  format: "esm",
  legalComments: "none",
  metafile: true,
});

const packages = new Set(
  Object.keys({ ...metafile.inputs, ...readers.metafile.inputs, ...web.metafile.inputs }).flatMap(
    (file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? [],
  ),
);
const notices = [...packages].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const texts = readdirSync(folder)
    .filter((file) => /^(licen[cs]e|notice)/i.test(file))
    .map((file) => readFileSync(join(folder, file), "utf8"));
  return [`${name} ${version} (${license})`, ...texts].join("\n\n");
});
writeFileSync(join(OUT, "THIRD-PARTY-LICENSES.txt"), notices.join(`\n${"-".repeat(80)}\n`));
