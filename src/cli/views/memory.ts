import { statusLine } from "../../api/result-text.js";
import type { RefreshResult } from "../../memory/file-index.js";
import { oneLine, plural } from "../../spec/values.js";
import type { Block } from "../../store/memory/blocks.js";
import type { Fact } from "../../store/memory/facts.js";
import { passagesText } from "../../tools/built-in/knowledge.js";
import { blockSizeText } from "../../tools/built-in/thread.js";
import { countText, list, note, print, timeOf } from "../terminal/output.js";
import { runView } from "./result.js";
import type { Views } from "./view.js";

function showFacts(facts: Fact[], whenEmpty: string): void {
  list(facts, whenEmpty, ({ id, createdAt, kind, importance, uses, source, text }) => [
    `#${id}`,
    timeOf(createdAt),
    kind,
    `importance ${importance}`,
    plural(uses, "use"),
    oneLine(source, 24),
    oneLine(text, 90),
  ]);
}

function showRefreshed({ files, read, removed, skipped }: RefreshResult): void {
  const changes = [
    read > 0 && `Indexed ${plural(read, "new or changed file")}.`,
    removed > 0 && `Removed ${plural(removed, "file")} from the index.`,
  ].filter(Boolean);
  print(`${changes.join(" ") || "Nothing has changed."} The index has ${plural(files, "file")}.`);
  for (const reason of skipped) note(reason, "yellow");
}

function blockText(block: Block): string {
  return `${blockSizeText(block)}\n${block.text.replace(/^(?=.)/gm, "  ")}`.trimEnd();
}

const showBlock = (block: Block): void => print(blockSizeText(block));

export const MEMORY_VIEWS = {
  memory: {
    command: "memory list",
    show(facts, { limit = 20, kind, matching }) {
      const noFacts = 'No facts are stored. Add one with: awf memory add "…"';
      showFacts(facts, (kind ?? matching) ? "No stored fact matches." : noFacts);
      if (facts.length === limit) note(`These are the first ${limit}. --limit N lists more.`);
    },
  },
  recallMemory: {
    command: "memory recall",
    show(facts) {
      if (facts.length === 0) return note("No stored fact matches.");
      print(facts.map(({ id, text }) => `[memory #${id}]\n${text}`).join("\n\n"));
    },
  },
  addMemory: { command: "memory add", show: ({ id }) => print(`Stored as memory #${id}.`) },
  forgetMemory: {
    command: "memory forget",
    show: ({ id, text }) => print(`Forgot #${id}: ${oneLine(text, 90)}`),
  },
  clearMemory: {
    command: "memory clear",
    show: (facts, { dryRun }) =>
      dryRun
        ? showFacts(facts, "No fact would be deleted.")
        : print(`Forgot ${plural(facts.length, "fact")}.`),
  },
  dedupMemory: {
    command: "memory dedup",
    show: (groups, { dryRun }) =>
      list(groups, "There are no duplicate facts.", ({ kept, merged }) => [
        `${dryRun ? "Would merge" : "Merged"} ${merged.map(({ id }) => `#${id}`).join(", ")} into #${kept.id}:`,
        oneLine(kept.text, 90),
      ]),
  },
  consolidateMemory: {
    command: "memory consolidate",
    executesRun: true,
    show({ thread, turns, facts, result }) {
      if (!result) return note("The thread has no new turns.");
      if (facts.length > 0) showFacts(facts, "");
      note(`${plural(facts.length, "fact")} from ${plural(turns, "turn")} · ${statusLine(result)}`);
      for (const { item, message } of result.failures) note(`  ${item}: ${message}`, "yellow");
      if (result.status !== "done" && turns === 0)
        note(`${result.reason} Continue with: awf memory consolidate ${thread}`, "yellow");
    },
    exitCode: ({ result }) => (result ? runView.exitCode(result) : 0),
  },
  namespaces: {
    command: "memory namespaces",
    show: (all) =>
      list(all, "No facts are stored.", ({ namespace, facts }) => [namespace, plural(facts, "fact")]),
  },
  docs: {
    command: "docs list",
    show: (sources) =>
      list(sources, "No documents have been added. Add some with: awf docs add FOLDER", (source) => [
        source.path,
        plural(source.files, "file"),
        plural(source.passages, "passage"),
        source.embedded > 0 ? `${countText(source.embedded)} embedded` : "",
      ]),
  },
  addDocs: {
    command: "docs add",
    show(added) {
      showRefreshed(added);
      if (added.embedded > 0) print(`${plural(added.embedded, "passage")} embedded.`);
    },
  },
  downloadSearchModels: {
    command: "docs download",
    show: (models) =>
      print(
        models
          .map(({ model, folder, isNew }) => `${model} is ${isNew ? "now" : "already"} in ${folder}.`)
          .join("\n"),
      ),
  },
  removeDocs: { command: "docs remove", show: showRefreshed },
  searchDocs: {
    command: "docs search",
    show: (found) => print(passagesText(found, plural(found.files, "file"))),
  },
  history: {
    command: "threads history",
    show(turns) {
      if (turns.length === 0) return note("It has no such turns.");
      const texts = turns.map(
        ({ turn, at, run, asked, answered }) =>
          `Turn ${turn} · ${timeOf(at)} · run ${run}\n> ${asked.replaceAll("\n", "\n> ")}\n${answered}`,
      );
      print(texts.join("\n\n"));
    },
  },
  blocks: { command: "blocks list", show: (blocks) => print(blocks.map(blockText).join("\n")) },
  setBlock: { command: "blocks set", show: showBlock },
  appendBlock: { command: "blocks append", show: showBlock },
  replaceInBlock: { command: "blocks replace", show: showBlock },
  deleteBlock: { command: "blocks delete", show: ({ name }) => print(`Deleted the block ${name}.`) },
} satisfies Partial<Views>;
