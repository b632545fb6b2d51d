// The conformance suite's fixture tools, written as a user's own workflows.
import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const workflow = (nodes, more = {}) => ({
  state: { out: "string" },
  output: "out",
  start: Object.keys(nodes)[0],
  nodes,
  ...more,
});
const doing = (code, more) => workflow({ go: { code, writes: "out", next: "done" } }, more);
const pause = (ms, next) => ({ code: () => sleep(ms, "Done."), writes: "out", next });
const form = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const [TEXT, YES] = [{ type: "string" }, { type: "boolean" }];
const asking = (nodes, fields, more) =>
  workflow(nodes, { state: { out: "string", ...fields }, output: Object.keys(fields).at(-1), ...more });
const askName = () =>
  asking(
    { user_name: { ask: "What is your name?", writes: "who", next: "done" } },
    { who: form({ name: TEXT }) },
  );
const confirm = () =>
  asking({ confirm: { ask: "Go on?", writes: "reply", next: "done" } }, { reply: form({ ok: YES }) });
const sampling = (more) =>
  workflow(
    { go: { agent: { system: "Answer." }, prompt: "The capital of France?", writes: "out", next: "done" } },
    more,
  );
const failAfter = (ms) => async () => {
  await sleep(ms);
  throw new Error("It has failed, as it should.");
};

export const FIXTURES = {
  test_simple_text: () => doing(() => "Some text."),
  test_error_handling: () => doing(failAfter(0)),
  test_logging_tool: () => doing(() => "Logged."),
  test_tool_with_progress: () => workflow({ a: pause(300, "b"), b: pause(300, "c"), c: pause(300, "done") }),
  test_sampling: () => sampling({ input: { prompt: "string" } }),
  test_elicitation: () =>
    workflow({ go: { ask: "{{message}}", writes: "out", next: "done" } }, { input: { message: "string" } }),
  test_trigger_tool_change: () =>
    doing(async () => {
      writeFileSync(new URL("workflows/not a tool.yaml", import.meta.url), `# ${Math.random()}\n`);
      return sleep(1100, "Changed.");
    }),
  test_streaming_elicitation: askName,
  test_input_required_result_elicitation: askName,
  test_input_required_result_request_state: confirm,
  test_input_required_result_tampered_state: confirm,
  test_input_required_result_multi_round: () =>
    asking(
      {
        step1: { ask: "Your name?", writes: "who", next: "step2" },
        step2: { ask: "Your colour?", writes: "liked", next: "done" },
      },
      { who: form({ name: TEXT }), liked: form({ color: TEXT }) },
    ),
  test_input_required_result_sampling: sampling,
  test_input_required_result_capabilities: sampling,
  greet: () =>
    doing(({ name }) => `Hello, ${name}!`, { input: { name: { type: "string", default: "World" } } }),
  slow_compute: () =>
    doing(({ seconds }, { signal }) => sleep(seconds * 1000, "Computed.", { signal }), {
      input: { seconds: "number", label: { type: "string", default: "" } },
    }),
  failing_job: () => doing(failAfter(1000)),
  confirm_delete: () =>
    asking(
      {
        wait: pause(1000, "confirm"),
        confirm: { ask: "Delete {{filename}}?", writes: "reply", next: "done" },
      },
      { reply: form({ confirm: YES }) },
      { input: { filename: "string" } },
    ),
  multi_input: () =>
    asking(
      {
        wait: pause(1000, "both"),
        both: {
          parallel: { a: { ask: "Your name?", writes: "who" }, b: { ask: "Go on?", writes: "reply" } },
          next: "done",
        },
      },
      { who: form({ name: TEXT }), reply: form({ confirm: YES }) },
    ),
  test_tool_with_task: () =>
    asking(
      { user_name: { ask: "What is your name?", writes: "who", next: "work" }, work: pause(1000, "done") },
      { who: form({ name: TEXT }) },
    ),
};
