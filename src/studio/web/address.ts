/** The address holds the view: `#/PAGE/NAME?filter=…`. */
import { useEffect, useState } from "preact/hooks";

const CHANGED = "addresschange";
const RESTORE_MS = 2000;

export function linkTo(...parts: string[]): string {
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}

function read(): { parts: string[]; params: URLSearchParams } {
  const [path = "", query] = location.hash.split("?");
  const parts = path
    .split("/")
    .slice(1)
    .map((part) => new URLSearchParams(`p=${part}`).get("p") ?? "");
  return { parts, params: new URLSearchParams(query) };
}

export function useAddress(): ReturnType<typeof read> {
  const [, setHash] = useState(location.hash);
  useEffect(() => {
    const update = (): void => setHash(location.hash);
    for (const event of ["hashchange", CHANGED]) addEventListener(event, update);
    update();
    return () => {
      for (const event of ["hashchange", CHANGED]) removeEventListener(event, update);
    };
  }, []);
  return read();
}

/** Changes the view in place, so that Back leaves the page. An empty value removes its name. */
export function setParams(changes: Record<string, string | number>): void {
  const { params } = read();
  for (const [name, value] of Object.entries(changes)) {
    if (value === "") params.delete(name);
    else params.set(name, String(value));
  }
  history.replaceState(
    history.state,
    "",
    `${location.hash.split("?")[0] || "#/"}${params.size > 0 ? `?${params}` : ""}`,
  );
  dispatchEvent(new Event(CHANGED));
}

export function useParam(name: string, fallback = ""): string {
  return useAddress().params.get(name) ?? fallback;
}

export function usePage(name = "page"): number {
  return Math.max(1, Number.parseInt(useParam(name), 10) || 1);
}

/** A page's rows arrive after the browser would have restored its position, so the app does that itself. */
export function keepScrollPositions(): void {
  history.scrollRestoration = "manual";
  const save = (): void => history.replaceState({ top: scrollY }, "");
  addEventListener("click", save, { capture: true });
  addEventListener("pagehide", save);
  const restore = (): void => {
    const [top = 0, until] = [history.state?.top, performance.now() + RESTORE_MS];
    const attempt = (): void => {
      scrollTo(0, top);
      if (Math.abs(scrollY - top) > 1 && performance.now() < until) requestAnimationFrame(attempt);
    };
    attempt();
  };
  addEventListener("hashchange", restore);
  restore();
}
