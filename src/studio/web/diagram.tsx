import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Output } from "./api.js";

/** The server's picture of a workflow, in the page's own colours, and with a run's route lit. */
export function Diagram({ svg, run }: { svg: string; run?: Output<"progress"> }): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const { documentElement: picture } = new DOMParser().parseFromString(
      svg.replace(/<style>.*?<\/style>/s, ""),
      "image/svg+xml",
    );
    frame.current?.replaceChildren(picture);
    // It shrinks to fit only while it can still be read, and then scrolls.
    frame.current?.style.setProperty("--least", `${0.6 * Number(picture.getAttribute("width"))}px`);
    frame.current?.scrollTo((frame.current.scrollWidth - frame.current.clientWidth) / 2, 0);
  }, [svg]);
  useEffect(() => {
    if (run && frame.current) light(frame.current, run);
  }, [svg, run]);
  return <div ref={frame} class={`diagram ${run ? `has-run is-${run.status}` : ""}`} tabIndex={0} />;
}

function light(frame: HTMLElement, { edges, at, budgets }: Output<"progress">): void {
  for (const node of frame.querySelectorAll<SVGElement>("[data-node]")) {
    const name = node.dataset.node;
    node.classList.toggle(
      "visited",
      name === "$start" || edges.some(({ from, to }) => from === name || to === name),
    );
    node.classList.toggle("current", at?.node === name);
  }
  for (const edge of frame.querySelectorAll<SVGElement>("[data-from]")) {
    const { from, to, budget } = edge.dataset;
    const own = edges.filter((taken) => taken.from === from);
    edge.classList.toggle("taken", from === "$start" || own.some((taken) => taken.to === to));
    edge.classList.toggle(
      "overruling",
      own.some((taken) => taken.to === to && taken.refused.length > 0),
    );
    edge.classList.toggle(
      "refused",
      own.some(({ refused }) => refused.includes(to ?? "")),
    );
    const left = budgets.find(({ name }) => name === budget)?.left;
    if (left !== undefined) edge.querySelector(".tag")?.replaceChildren(`${budget}: ${left}`);
  }
}
