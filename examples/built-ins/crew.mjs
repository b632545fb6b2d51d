// Two agents with roles do two tasks in order.
// It runs offline unless an endpoint is configured.
import { crew } from "awf";

const newsroom = crew({
  agents: [
    { role: "analyst", goal: "Know what matters about {topic}", backstory: "You distrust round numbers." },
    { role: "editor", goal: "Publish what a busy reader will finish" },
  ],
  tasks: [
    { description: "Study {topic}.", expectedOutput: "Five facts", agent: "analyst" },
    { description: "Write a post on {topic}.", expectedOutput: "200 words of Markdown", agent: "editor" },
  ],
});

const { output, status, provider } = await newsroom.kickoff({ topic: "green tea" });
console.log(`${output}\n\n${status} on ${provider}`);
