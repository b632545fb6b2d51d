/** The markers around a part of a reply. Each list holds the alternative spellings of one marker. */
export interface Markers {
  open: string[];
  close: string[];
}

/** How arguments are written as bare text between tags. */
export interface ParameterTags {
  /** Captures `key`, and `isString` if the model declares the value to be a string. */
  open: RegExp;
  close: RegExp;
}

/** Calls that start with their name. `head` captures it, and `tail` follows the arguments. */
export interface NamedCalls {
  head: RegExp;
  /** Without this, the arguments are one object. */
  parameters?: ParameterTags;
  tail?: RegExp;
}

/**
 * - `json` is `{"name": "look", "arguments": {…}}`, alone or in a list.
 * - `keyed` is `[{"look": {…}}]`.
 * - `python` is `look(at="x")`, alone or in a list.
 */
export type CallSyntax = "json" | "keyed" | "python" | NamedCalls;

/** One or more calls between two markers. Whitespace between the parts is skipped. */
export interface CallFormat {
  open: RegExp;
  syntax: CallSyntax;
  close?: RegExp;
}

export interface MarkupFormat {
  families: string;
  reasoning?: Markers & {
    /** The reply may have only the closing marker, because the chat template opened the block. */
    mayLackOpening?: true;
    /** The markers are ordinary words, so an unclosed block is treated as the answer. */
    isProse?: true;
  };
  answer?: Markers & {
    /** A user could ask for these tags, so they are removed only where they follow reasoning. */
    needsReasoning?: true;
  };
  /** A role marker that may precede any other marker, and is ignored. */
  role?: string;
  call?: CallFormat;
}
