/** What the page remembers. A browser can block its storage, and then this lasts until the page is reloaded. */
import { useState } from "preact/hooks";

const unsaved = new Map<string, string>();

export function recall(key: string): string | undefined {
  try {
    return unsaved.get(key) ?? localStorage.getItem(key) ?? undefined;
  } catch {
    return undefined;
  }
}

export function remember(key: string, value: string): void {
  try {
    localStorage.setItem(key, value);
    unsaved.delete(key);
  } catch {
    unsaved.set(key, value);
  }
}

const draftKey = (name: string[]): string => `draft ${JSON.stringify(name)}`;

export function copyDraft(from: string[], to: string[]): void {
  remember(draftKey(to), recall(draftKey(from)) ?? "{}");
}

/** State that outlives its page, so that nothing typed is lost to a reload, the Back button or Esc. */
export function useDraft<T extends object>(name: string[], initial: T): [T, (draft: T) => void] {
  const key = draftKey(name);
  const [draft, setDraft] = useState<T>(() => ({ ...initial, ...JSON.parse(recall(key) ?? "{}") }));
  return [
    draft,
    (next) => {
      remember(key, JSON.stringify(next));
      setDraft(next);
    },
  ];
}
