/** Small models fall into loops, and then write the same lines until their output limit. On a CPU that takes minutes. */

/** A text is taken for a loop once its last so many characters stand in it so many times. */
const LOOP = { length: 150, times: 5 };
/** How much of a text's end is searched, and after how many new characters a stream is searched again. */
const SEARCHED = 10_000;
const INTERVAL = 300;

export function isRepeating(text: string): boolean {
  // A loop in a numbered list counts on.
  const end = text.slice(-SEARCHED).replace(/^ *\d+[.)] /gm, "");
  return end.length > LOOP.length && end.split(end.slice(-LOOP.length)).length > LOOP.times;
}

/** Takes the pieces of a streamed reply, and calls `onLoop` if it starts to repeat itself. */
export function watchForLoop(onLoop: () => void): (piece: string) => void {
  let [searched, fresh] = ["", ""];
  return (piece) => {
    fresh += piece;
    if (fresh.length < INTERVAL) return;
    [searched, fresh] = [(searched + fresh).slice(-SEARCHED), ""];
    if (isRepeating(searched)) onLoop();
  };
}
