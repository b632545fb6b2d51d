/** A copy with just those of the keys that the object has. */
export function pick<T extends object, Key extends string>(
  object: T,
  keys: readonly Key[],
): Pick<T, Key & keyof T> {
  const entries = Object.entries(object).filter(([key]) => (keys as readonly string[]).includes(key));
  return Object.fromEntries(entries) as Pick<T, Key & keyof T>;
}

export function mapValues<T, U>(
  object: Readonly<Record<string, T>> | object,
  change: (value: T, key: string) => U,
): Record<string, U> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
}

/** The entries whose keys `names` has too, and then the others. Undefined values are left out. */
export function splitBy(object: object, names: object): [Record<string, unknown>, Record<string, unknown>] {
  const entries = Object.entries(object).filter(([, value]) => value !== undefined);
  const part = (isNamed: boolean): Record<string, unknown> =>
    Object.fromEntries(entries.filter(([key]) => Object.hasOwn(names, key) === isNamed));
  return [part(true), part(false)];
}
