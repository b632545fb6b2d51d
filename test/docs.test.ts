import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { globSync } from "tinyglobby";
import { beforeAll, describe, expect, it } from "vitest";
import { parse } from "yaml";
import { reference } from "../scripts/reference.mjs";
import { surface } from "../scripts/surface.mjs";
import { flagOf } from "../src/cli/flags.js";
import { parseSource } from "../src/settings/sources.js";
import { ROOT } from "./support/command.js";
import { PAGES, snippets } from "./support/manual.js";

const read = (file) => readFileSync(join(ROOT, file), "utf8");
const MANUAL = PAGES.flatMap((page) => /^docs\/(.*)/.exec(page)?.[1] ?? []);
let now;
beforeAll(async () => void (now = await surface()));

describe("the manual", () => {
  it("has the reference that npm run generate writes, every setting, and every page in its contents", () => {
    expect(read("docs/reference/api.md")).toBe(reference(now));
    expect(
      Object.keys(now.settings).filter((name) => !read("docs/reference/settings.md").includes(`\`${name}\``)),
    ).toEqual([]);
    expect(MANUAL.filter((page) => !read("docs/README.md").includes(`(${page})`))).toEqual(["README.md"]);
  });

  it("has no two pages of one name, since MCP addresses and citations leave the folder out", () => {
    expect(new Set(MANUAL.map((page) => basename(page))).size).toBe(MANUAL.length);
  });

  it("lists every example", () => {
    const examples = globSync("*/*", { cwd: join(ROOT, "examples") });
    expect(examples.length).toBeGreaterThan(15);
    expect(examples.filter((file) => !read("examples/README.md").includes(`(${file})`))).toEqual([]);
  });

  it("has no link that leads nowhere", () => {
    const anchors = (file) =>
      Array.from(read(file).matchAll(/^#+ (.+)/gm), ([, title]) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, "")
          .replaceAll(" ", "-"),
      );
    const links = PAGES.flatMap((page) =>
      Array.from(read(page).matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]+))?\)/g), ([, to, anchor]) => ({
        page,
        file: to ? join(dirname(page), to) : page,
        anchor,
      })),
    );
    expect(links.length).toBeGreaterThan(100);
    expect(
      links.filter(
        ({ file, anchor }) => !existsSync(join(ROOT, file)) || (anchor && !anchors(file).includes(anchor)),
      ),
    ).toEqual([]);
  });

  it("names only source files that there are", () => {
    const files = read("docs/project/architecture.md").match(/(?<=`)(?!test\/)[\w-]+\/[\w/-]+\.ts(?=`)/g);
    expect(files.length).toBeGreaterThan(30);
    const isThere = (file) => existsSync(join(ROOT, "src", file.replace(/^src\//, "")));
    expect(files.filter((file) => !isThere(file))).toEqual(["src/graphs/slogan.ts"]);
  });

  it("names only commands and flags that there are", () => {
    const ofWorkflows = now.workflows.flatMap(({ fields }) => Object.keys(fields).map(flagOf));
    const lines = [
      ...snippets("sh").flatMap(
        ({ text }) =>
          text
            .replaceAll("\\\n", "")
            .replace(/ # .*/g, "")
            .match(/(?<=^|[( ])awf [a-z][^#\n]*/gm) ?? [],
      ),
      ...PAGES.flatMap((page) => read(page).match(/(?<=`)awf [a-z][^`\n]*(?=`)/g) ?? []),
    ];
    const isRight = (line) => {
      const [, first, second] = line.split(/[ )]+/);
      const family = now.commands.filter(({ words }) => words[0] === first);
      const named = family.filter(({ words }) => words[1] === second);
      const options = [
        ...now.flags,
        ...(named.length > 0 ? named : family).flatMap(({ command }) => command.options),
      ];
      const known = [
        "--help",
        ...options.map(({ long }) => long),
        ...(["run", "plan", "jobs"].includes(first) ? ofWorkflows : []),
      ];
      return (
        family.length > 0 && (line.match(/(?<= )--[a-z-]+/g) ?? []).every((flag) => known.includes(flag))
      );
    };
    expect(lines.length).toBeGreaterThan(100);
    expect(lines.filter((line) => !isRight(line))).toEqual([]);
  });

  it("shows settings that are taken", () => {
    const shown = snippets("yaml")
      .map(({ text }) => parse(text))
      .filter((data) => Object.keys(data ?? {}).some((key) => key in now.settings));
    expect(shown.length).toBeGreaterThan(7);
    for (const data of shown)
      expect(Object.keys(parseSource(data, "/", String).values)).toEqual(Object.keys(data));
  });
});
