/** A plan's placeholder for a run-time value, with upper bounds on its bytes and, for a list, its length. */
export class Unknown {
  constructor(
    readonly bytes = Infinity,
    readonly length = Infinity,
  ) {}

  /** Renders as `null`, so that the known part of a text can be measured. */
  toJSON(): null {
    return null;
  }
}

export function isKnown(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return true;
  return !(value instanceof Unknown) && Object.values(value).every(isKnown);
}

/** An upper bound on the bytes of a value's unknown parts. JSON escaping can double a nested text. */
function unknownBytes(value: unknown): number {
  return (value instanceof Unknown ? 1 : 2) * rawBytes(value);
}

function rawBytes(value: unknown): number {
  if (value instanceof Unknown) return value.bytes;
  if (typeof value !== "object" || value === null) return 0;
  return Object.values(value).reduce<number>((sum, part) => sum + rawBytes(part), 0);
}

export function totalUnknownBytes(values: unknown[]): number {
  return values.reduce<number>((sum, value) => sum + unknownBytes(value), 0);
}

export function boundsOf(value: unknown): Unknown {
  if (value instanceof Unknown) return value;
  const bytes = Buffer.byteLength(JSON.stringify(value) ?? "") + unknownBytes(value);
  return new Unknown(bytes, Array.isArray(value) ? value.length : 0);
}
