import { randomUUID } from "node:crypto";
import { AIMessageChunk } from "@langchain/core/messages";
import type { CallConfig } from "../../compiler/internals.js";
import type { Emit } from "../../spec/run/events.js";
import type { Observer } from "../observer.js";

/**
 * Makes LangGraph's `messages` mode carry a run's `text` events, which is what a chat client shows. With
 * `configurable: { messages: "all" }`, the mode keeps LangGraph's own meaning: every model's raw reply.
 */
export function withTextMessages(observer: Observer, { configurable, version }: CallConfig): Observer {
  const { stream, onEvent } = observer;
  // Only `streamEvents` sets a version. It reports every model, in a format of its own.
  if (!stream || version !== undefined) return observer;
  const streamText = stream.modes.includes("custom");
  if (!stream.modes.includes("messages") || configurable?.messages === "all")
    return { ...observer, streamText };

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
