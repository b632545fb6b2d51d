import { extname } from "node:path";

/** The extensions that awf has a reader for, each with its format. */
export const DOCUMENT_FORMATS = {
  ".pdf": "pdf",
  ".docx": "docx",
  ".pptx": "pptx",
  ".xlsx": "xlsx",
  ".xlsm": "xlsx",
  ".html": "html",
  ".htm": "html",
} as const;

export type Format = (typeof DOCUMENT_FORMATS)[keyof typeof DOCUMENT_FORMATS];

export const TEXT_EXTENSIONS = [".md", ".markdown", ".mdx", ".txt", ".text", ".rst"];

/** Office formats that have no reader, each with the one to save it as. */
const SAVE_AS: Record<string, string> = {
  ".doc": ".docx",
  ".odt": ".docx",
  ".pages": ".docx",
  ".xls": ".xlsx",
  ".xlsb": ".xlsx",
  ".ods": ".xlsx",
  ".ppt": ".pptx",
  ".odp": ".pptx",
};

/** Files that systems and Office leave beside documents. They hold nothing of the user's. */
const LITTER = /(^|[/\\])(Thumbs\.db|desktop\.ini|~\$[^/\\]*)$/i;

const MAX_NAMED = 20;

export function extensionOf(file: string): string {
  return extname(file).toLowerCase();
}

export function formatOf(file: string): Format | undefined {
  return (DOCUMENT_FORMATS as Record<string, Format>)[extensionOf(file)];
}

export function isLitter(file: string): boolean {
  return LITTER.test(file);
}

/** Why an Office file in a format without a reader is not read, or nothing for any other file. */
export function otherOfficeFault(file: string): string | undefined {
  const extension = extensionOf(file);
  return SAVE_AS[extension] && `awf does not read ${extension} files. Save it as ${SAVE_AS[extension]}`;
}

/** Names the files that were left out for their kind, in one warning for each extension. */
export function unknownKindWarnings(files: readonly string[]): string[] {
  const byExtension = new Map<string, string[]>();
  for (const file of [...files].sort()) {
    const names = byExtension.get(extensionOf(file)) ?? [];
    byExtension.set(extensionOf(file), names);
    names.push(file);
  }
  return Array.from(byExtension, ([extension, names]) => {
    const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : "";
    const kind = extension ? `${extension} files` : "files with no extension";
    const advice = SAVE_AS[extension] ? ` Save them as ${SAVE_AS[extension]}.` : "";
    return `Skipped ${names.slice(0, MAX_NAMED).join(", ")}${more}: ${kind} are not read here.${advice}`;
  });
}
