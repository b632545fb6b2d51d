/** A text under a line that cites it. Its own lines that start with a bracket are indented, so none reads as one. */
export function cited(source: string, heading: string, text: string): string {
  return `${`[${source}] ${heading}`.trim()}\n${text.replace(/^\[/gm, " [")}`;
}
