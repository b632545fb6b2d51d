import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { LiveRun } from "./api.js";

/** Shows the server's SVG of a workflow in the page's colours, and highlights a run's route. */
export function Diagram({ svg, run }: { svg: string; run?: LiveRun }): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const unstyled = svg.replace(/<style>.*?<\/style>/s, "");
    const picture = new DOMParser().parseFromString(unstyled, "image/svg+xml").documentElement;
    frame.current?.replaceChildren(picture);
    // The diagram shrinks to fit, but only to 60% so that it stays readable. Beyond that it scrolls.
    frame.current?.style.setProperty("--min-width", `${0.6 * Number(picture.getAttribute("width"))}px`);
    frame.current?.scrollTo((frame.current.scrollWidth - frame.current.clientWidth) / 2, 0);
  }, [svg]);
  useEffect(() => {
    if (run && frame.current) highlightRoute(frame.current, run);
  }, [svg, run]);
  return (
    <div
      ref={frame}
      class={`diagram ${run ? `has-run is-${run.status}` : ""}`}
      role="img"
      aria-label="The workflow's graph"
      tabIndex={0}
    />
  );
}

function highlightRoute(frame: HTMLElement, { edges, at, budgets }: LiveRun): void {
  for (const node of frame.querySelectorAll<SVGElement>("[data-node]")) {
    const name = node.dataset.node;
    const isOnRoute = edges.some(({ from, to }) => from === name || to === name);
    node.classList.toggle("visited", name === "$start" || isOnRoute);
    node.classList.toggle("current", at?.node === name);
  }
  for (const edge of frame.querySelectorAll<SVGElement>("[data-from]")) {
    const { from, to, budget } = edge.dataset;
    const outgoing = edges.filter((hop) => hop.from === from);
    const taken = outgoing.filter((hop) => hop.to === to);
    const isOverruling = taken.some(({ refused }) => refused.length > 0);
    const isRefused = outgoing.some(({ refused }) => refused.includes(to ?? ""));
    edge.classList.toggle("taken", from === "$start" || taken.length > 0);
    edge.classList.toggle("overruling", isOverruling);
    edge.classList.toggle("refused", isRefused);
    const left = budgets.find(({ name }) => name === budget)?.left;
    if (left !== undefined) edge.querySelector(".tag")?.replaceChildren(`${budget}: ${left}`);
  }
}
