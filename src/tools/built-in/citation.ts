/** Puts a citation line above a text, and indents any line of the text that could pass for a citation. */
export function withCitation(source: string, heading: string, text: string): string {
  return `${`[${source}] ${heading}`.trim()}\n${text.replace(/^\[/gm, " [")}`;
}
