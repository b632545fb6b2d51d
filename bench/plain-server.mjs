// The least that serves a LangGraph workflow with a model over MCP, as the SDKs' own guides build it.
import { END, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ChatOpenAI } from "@langchain/openai";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const graph = new StateGraph(MessagesAnnotation)
  .addNode("work", async ({ messages }) => ({ messages: [await new ChatOpenAI().invoke(messages)] }))
  .addEdge(START, "work")
  .addEdge("work", END)
  .compile();

const server = new McpServer({ name: "plain", version: "1" });
server.registerTool("ask", { inputSchema: { goal: z.string() } }, async ({ goal }) => {
  const { messages } = await graph.invoke({ messages: [goal] });
  return { content: [{ type: "text", text: messages.at(-1).text }] };
});
await server.connect(new StdioServerTransport());
