const MB = 1024 * 1024;

/** The limits on reading one document. */
export const DOCUMENT_LIMITS = {
  fileMb: 100,
  /** Pages of a PDF, or slides. */
  pages: 2000,
  /** The XML inside an Office file. */
  unpackedMb: 200,
  textMb: 10,
  memoryMb: 1024,
  seconds: 60,
};

export type DocumentLimits = typeof DOCUMENT_LIMITS;

export function exceedsMb(bytes: number, limitMb: number): boolean {
  return bytes > limitMb * MB;
}
