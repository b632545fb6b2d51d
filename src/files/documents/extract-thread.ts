/** The thread of the extraction process that reads documents. Each format's library loads on first use. */
import { readFileSync } from "node:fs";
import { parentPort, workerData } from "node:worker_threads";
import { type Extracted, type Extraction, textOf, Unreadable } from "./extracted.js";
import { type Format, formatOf } from "./kinds.js";
import { type DocumentLimits, exceedsMb } from "./limits.js";

const limits: DocumentLimits = workerData;

const FORMATS: Record<Format, (data: Buffer) => Promise<Extracted>> = {
  pdf: async (data) => (await import("./formats/pdf.js")).readPdf(data, limits),
  docx: async (data) => (await import("./formats/docx.js")).readDocx(data, limits),
  pptx: async (data) => (await import("./formats/pptx.js")).readPptx(data, limits),
  xlsx: async (data) => (await import("./formats/xlsx.js")).readXlsx(data, limits),
  html: async (data) => (await import("./formats/html.js")).readHtml(data),
};

async function extract(file: string): Promise<Extraction> {
  const format = formatOf(file) as Format;
  try {
    const document = await FORMATS[format](readFileSync(file));
    if (!exceedsMb(Buffer.byteLength(textOf(document)), limits.textMb)) return { document };
    return { fault: `its text is larger than the limit of ${limits.textMb} MB` };
  } catch (error) {
    const { message, syscall } = error as NodeJS.ErrnoException;
    if (error instanceof Unreadable) return { fault: message };
    if (syscall) return { fault: message, isTransient: true };
    const detail = String(message).slice(0, 100).replace(/\.$/, "");
    return { fault: `it is damaged, or not really ${format.toUpperCase()} (${detail})` };
  }
}

parentPort?.on("message", (file: string) => void extract(file).then((done) => parentPort?.postMessage(done)));
