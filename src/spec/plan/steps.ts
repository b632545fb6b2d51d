/** Long work that yields between its steps, so that the caller can let the process do something else meanwhile. */
export type Steps<T> = Generator<void, T, void>;

export function* mapSteps<T, R>(list: readonly T[], change: (element: T) => Steps<R>): Steps<R[]> {
  const results: R[] = [];
  for (const element of list) results.push(yield* change(element));
  return results;
}
