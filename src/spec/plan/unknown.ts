/** Stands in a plan for a value that only the run will know, with its most bytes and, for a list, elements. */
export class Unknown {
  constructor(
    readonly bytes = Infinity,
    readonly length = Infinity,
  ) {}

  /** It renders as next to nothing, so that what is known of a text can be measured. */
  toJSON(): null {
    return null;
  }
}

export function isKnown(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return true;
  return !(value instanceof Unknown) && Object.values(value).every(isKnown);
}

/** The most bytes of a value's unknown parts. Inside JSON, escaping can double a text. */
function unknownBytes(value: unknown): number {
  return (value instanceof Unknown ? 1 : 2) * rawBytes(value);
}

function rawBytes(value: unknown): number {
  if (value instanceof Unknown) return value.bytes;
  if (typeof value !== "object" || value === null) return 0;
  return Object.values(value).reduce<number>((sum, part) => sum + rawBytes(part), 0);
}

export function sumOfUnknown(values: unknown[]): number {
  return values.reduce<number>((sum, value) => sum + unknownBytes(value), 0);
}

/** A value's bounds, with all else forgotten. */
export function boundsOf(value: unknown): Unknown {
  if (value instanceof Unknown) return value;
  const bytes = Buffer.byteLength(JSON.stringify(value) ?? "") + unknownBytes(value);
  return new Unknown(bytes, Array.isArray(value) ? value.length : 0);
}
