import { randomUUID } from "node:crypto";
import { AIMessageChunk } from "@langchain/core/messages";
import type { CallConfig } from "../../compiler/internals.js";
import type { Emit } from "../../spec/run/events.js";
import type { Observer } from "../observer.js";

/** Gives a graph's stream the run's `text` events: in the mode `custom`, and if asked in place of the raw replies in `messages`. */
export function withTextMessages(
  observer: Observer,
  { version }: CallConfig,
  messages: "raw" | "text" = "raw",
): Observer {
  const { stream, onEvent } = observer;
  if (!stream) return observer;
  // That version of `streamEvents` has a format of its own for messages.
  if (messages === "raw" || !stream.modes.includes("messages") || version === "v3")
    return { ...observer, streamText: stream.modes.includes("custom") };

  let id: string | undefined;
  let node: string | undefined;
  const forward: Emit = (event) => {
    if (event.type === "node") [node] = event.node.split("/");
    if (event.type === "text") {
      const { kind, agent, text, replaces } = event;
      // No message can be taken back, so a text that replaces another is a message of its own.
      if (id === undefined || replaces || kind === "question") id = `text-${randomUUID()}`;
      const message = new AIMessageChunk({ id, name: agent, content: text });
      const metadata = { langgraph_node: node, agent, kind, replaces };
      if (text) stream.onChunk([[], "messages", [message, metadata]]);
    }
    return onEvent?.(event);
  };
  const modes = stream.modes.filter((mode) => mode !== "messages");
  return { ...observer, streamText: true, onEvent: forward, stream: { ...stream, modes } };
}
