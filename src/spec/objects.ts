/** A copy with just those of the keys that the object has. */
export function pick<T extends object, Key extends string>(
  object: T,
  keys: readonly Key[],
): Pick<T, Key & keyof T> {
  const entries = Object.entries(object).filter(([key]) => (keys as readonly string[]).includes(key));
  return Object.fromEntries(entries) as Pick<T, Key & keyof T>;
}

/**
 * `{ ...base, ...more }`, for code that runs for every call. On Node 20, a literal that starts with a spread and adds
 * keys gets new hidden classes each time. That is slow, and only a full garbage collection frees them.
 */
export function extend<Base extends object, More extends object>(
  base: Base,
  more: More,
): Omit<Base, keyof More> & More {
  return Object.assign({}, base, more);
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

export function addTo<Key, Value>(lists: Map<Key, Value[]>, key: Key, value: Value): void {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}
