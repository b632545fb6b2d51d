/** Small models can loop, repeating the same lines up to their output limit. On a CPU that takes minutes. */

/** A text is looping once its last `length` characters occur in it `times` times. */
const LOOP = { length: 150, times: 5 };
/** How many trailing characters are searched, and how many new ones trigger another search of a stream. */
const SEARCH_LENGTH = 10_000;
const SEARCH_INTERVAL = 300;

export function isRepeating(text: string): boolean {
  // Ignore list numbers, which keep increasing during a loop.
  const end = text.slice(-SEARCH_LENGTH).replace(/^ *\d+[.)] /gm, "");
  return end.length > LOOP.length && end.split(end.slice(-LOOP.length)).length > LOOP.times;
}

/** Returns a listener for the chunks of a streamed reply, which calls `onLoop` if the reply repeats. */
export function watchForLoop(onLoop: () => void): (piece: string) => void {
  let [searched, fresh] = ["", ""];
  return (piece) => {
    fresh += piece;
    if (fresh.length < SEARCH_INTERVAL) return;
    [searched, fresh] = [(searched + fresh).slice(-SEARCH_LENGTH), ""];
    if (isRepeating(searched)) onLoop();
  };
}
