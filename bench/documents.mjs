// What it costs to index a folder of mixed documents. Each size is measured in a process of its own.
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { column, docx, paragraph, pdf, pptx, xlsx } from "../test/files/make-documents.mjs";

const SELF = fileURLToPath(import.meta.url);
const run = promisify(execFile);

export async function indexDocuments(size) {
  return JSON.parse((await run(process.execPath, [SELF, String(size)])).stdout);
}

/** Each file has about 1,200 words. */
function writeDocuments(folder, size) {
  let seed = 1;
  const random = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
  const times = (length, make) => Array.from({ length }, make);
  const words = (count) => times(count, () => `w${Math.floor(100 * 300 ** random())}`).join(" ");
  const formats = Object.entries({
    pdf: () => pdf(times(3, () => column(times(40, () => words(10))))),
    docx: () => docx(times(12, () => paragraph(words(3), "Heading1") + paragraph(words(97))).join("")),
    pptx: () => pptx(times(12, () => ({ title: words(3), text: words(60), notes: words(37) }))),
    xlsx: () => xlsx({ Data: times(120, () => times(5, () => words(2))) }),
    html: () => times(12, () => `<h2>${words(3)}</h2><p>${words(97)}</p>`).join(""),
  });
  mkdirSync(folder);
  for (let index = 0; index < size; index++) {
    const [extension, make] = formats[index % formats.length];
    writeFileSync(join(folder, `${index}.${extension}`), make());
  }
}

/** The memory of this process's children, in MB. */
async function childMemory() {
  const { stdout } = await run("ps", ["-A", "-o", "ppid=,rss="]);
  const rows = stdout.split("\n").map((line) => line.trim().split(/\s+/).map(Number));
  return Math.max(0, ...rows.flatMap(([parent, kb]) => (parent === process.pid ? [(kb * 1024) / 1e6] : [])));
}

async function measure(size) {
  const { createRuntime } = await import("../dist/index.js");
  const home = mkdtempSync(join(tmpdir(), "awf-bench-"));
  const awf = createRuntime({ home, cwd: home, env: {} });
  const timed = async (expected) => {
    const before = performance.now();
    const { read } = await awf.addDocs("docs");
    if (read !== expected) throw new Error(`It read ${read} of ${expected}.`);
    return (performance.now() - before) / 1000;
  };
  writeDocuments(join(home, "docs"), size);
  const samples = [];
  const sampler = setInterval(() => samples.push(childMemory()), 500);
  try {
    const seconds = await timed(size);
    const reader = Math.max(...(await Promise.all([...samples, childMemory()])));
    const [again, [{ passages }]] = [await timed(0), await awf.docs()];
    return { seconds, again, passages, reader, own: (process.resourceUsage().maxRSS * 1024) / 1e6 };
  } finally {
    clearInterval(sampler);
    await awf.close();
    rmSync(home, { recursive: true });
  }
}

if (process.argv[1] === SELF) console.log(JSON.stringify(await measure(Number(process.argv[2]))));
