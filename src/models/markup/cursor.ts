/** Matches at `index` with the flag `y`, or anywhere from there on with the flag `g`. */
function exec(pattern: RegExp, flag: "y" | "g", text: string, index: number): RegExpExecArray | undefined {
  const copy = new RegExp(pattern, flag);
  copy.lastIndex = index;
  return copy.exec(text) ?? undefined;
}

/** Returns a pattern that matches any of these strings literally. */
export function anyOf(texts: string[]): RegExp {
  return new RegExp(texts.map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"));
}

const SPACE = /\s*/;

/** A position in a text that is read from left to right. The flags of a pattern are ignored. */
export class Cursor {
  constructor(
    readonly text: string,
    public index = 0,
  ) {}

  skipSpace(): void {
    this.advancePast(exec(SPACE, "y", this.text, this.index));
  }

  /** Skips whitespace, and returns the match if the pattern comes next. */
  peek(pattern: RegExp): RegExpExecArray | undefined {
    this.skipSpace();
    return exec(pattern, "y", this.text, this.index);
  }

  /** Like `peek`, but also moves past the match. */
  take(pattern: RegExp): RegExpExecArray | undefined {
    return this.advancePast(this.peek(pattern));
  }

  /** Searches ahead, and moves past the next match. */
  find(pattern: RegExp): RegExpExecArray | undefined {
    return this.advancePast(exec(pattern, "g", this.text, this.index));
  }

  /** Returns the text up to the next match, and moves past the match. */
  upTo(pattern: RegExp): string | undefined {
    const start = this.index;
    const match = this.find(pattern);
    return match && this.text.slice(start, match.index);
  }

  /** Skips whitespace first. */
  atEnd(): boolean {
    this.skipSpace();
    return this.index === this.text.length;
  }

  private advancePast(match: RegExpExecArray | undefined): RegExpExecArray | undefined {
    if (match) this.index = match.index + match[0].length;
    return match;
  }
}
