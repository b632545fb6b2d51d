import { describe, expect, it } from "vitest";
import { normalizeReply } from "../../src/models/gateway/normalize-reply.js";
import { MARKUP_FORMATS } from "../../src/models/markup/formats.js";
import { withoutStreamedThinking } from "../../src/models/markup/streaming.js";
import { asking, inOrder } from "../support/asking.js";
import { endpoint } from "../support/endpoint.js";
import { runtime } from "../support/scratch.js";

const properties = {
  at: { type: "string" },
  times: { type: "integer" },
  deep: { type: "boolean" },
  tags: { type: "array" },
  note: { anyOf: [{ type: "string" }, { type: "null" }] },
  code: { $ref: "#/$defs/code" },
};
const parameters = { type: "object", properties, $defs: { code: { enum: ["1", "2"] } } };
const request: any = { tools: [{ name: "look", description: "Looks.", parameters }] };

function clean(reply: string, cutOff = false) {
  const { text, toolCalls } = normalizeReply({ text: reply, toolCalls: [], cutOff }, request);
  return { text, toolCalls };
}

function streamed(reply: string, size: number) {
  let shown = "";
  const write = withoutStreamedThinking((text) => (shown += text));
  for (let index = 0; index < reply.length; index += size) write(reply.slice(index, index + size));
  return shown;
}

const look = { name: "look", args: { at: "7", times: 2 } };
const args = '{"at": "7", "times": 2}';
const json = `{"name": "look", "arguments": ${args}}`;
const python = 'look(at="7", times=2)';
const hermes = `<tool_call>\n${json}\n</tool_call>`;
const qwen = (values: object) =>
  `<tool_call>\n<function=look>\n${Object.entries(values)
    .map(([key, value]) => `<parameter=${key}>\n${value}\n</parameter>\n`)
    .join("")}</function>\n</tool_call>`;
const dsml = (section: string, gap = "") =>
  `<｜DSML｜${section}>\n<｜DSML｜${gap}invoke name="look">
<｜DSML｜${gap}parameter name="at" string="true">7</｜DSML｜${gap}parameter>
<｜DSML｜${gap}parameter name="times" string="false">2</｜DSML｜${gap}parameter>
</｜DSML｜${gap}invoke>\n</｜DSML｜${section}>`;
const analysis = "<|channel|>analysis<|message|>Perhaps 41.<|end|><|start|>assistant";

/**
 * Samples for each row of the table. Every reply in `answers` means "42", and every one in `calls` means `look`.
 * Those in `unopened` mean "42" too, but have no opening mark by which a stream could know their reasoning.
 */
const SAMPLES: Record<string, { answers?: string[]; unopened?: string[]; calls?: string[] }> = {
  "DeepSeek, Qwen 3, GLM, Kimi K2, MiniMax, Nemotron, OLMo 3, SmolLM3, LFM2 and others": {
    answers: ["<think>\nPerhaps 41.\n</think>\n\n42", "<think></think>42"],
    unopened: ["Perhaps 41.\n</think>\n\n42", "</think>42"],
  },
  "Models that are prompted to reason": { answers: ["<thinking>Perhaps 41.</thinking>\n42"] },
  "EXAONE Deep": {
    answers: ["<thought>Perhaps 41.</thought>42"],
    unopened: ["Perhaps 41.\n</thought>\n\n42"],
  },
  "Magistral, Ministral 3": { answers: ["[THINK]Perhaps 41.[/THINK]42"] },
  "Kimi, with triangles": { answers: ["◁think▷Perhaps 41.◁/think▷42"] },
  "Granite 3.3, Ernie 4.5": {
    answers: ["<think>Perhaps 41.</think><response>42</response>"],
    unopened: ["Perhaps 41.\n</think>\n\n<response>\n42\n</response>\n"],
  },
  "Granite 3.2": { answers: ["Here is my thought process:\nPerhaps 41.\nHere is my response:\n42"] },
  "Qwen 2.5 and 3, Hermes, Granite 4, SmolLM2, Ernie 4.5, and the prompt of tools-as-text.ts": {
    calls: [hermes, `<tool_call>[\n${json}\n]</tool_call>`, `<tool_call>${json}`],
  },
  "Qwen3-Coder, Qwen 3.5, Nemotron 3": {
    calls: [qwen(look.args), qwen(look.args).replace("<tool_call>\n", ""), `<think>Hmm.\n${qwen(look.args)}`],
  },
  "Llama 3.1, with function tags": { calls: [`<function=look>${args}</function>`] },
  "GLM 4.5 and later": {
    calls: ["\n", ""].map((gap) =>
      [
        "<tool_call>look",
        "<arg_key>at</arg_key>",
        "<arg_value>7</arg_value>",
        "<arg_key>times</arg_key>",
        "<arg_value>2</arg_value>",
        "</tool_call>",
      ].join(gap),
    ),
  },
  "Seed-OSS": {
    answers: ["<seed:think>Perhaps 41.</seed:think>42"],
    calls: [
      "<seed:tool_call>\n<function=look>\n<parameter=at>7</parameter>\n<parameter=times>2</parameter>\n</function>\n</seed:tool_call>",
    ],
  },
  "MiniMax M2": {
    calls: [
      '<minimax:tool_call>\n<invoke name="look">\n<parameter name="at">7</parameter>\n<parameter name="times">2</parameter>\n</invoke>\n</minimax:tool_call>',
    ],
  },
  "DeepSeek R1, V3 and V3.1": {
    calls: [`function<｜tool▁sep｜>look\n\`\`\`json\n${args}\n\`\`\``, `look<｜tool▁sep｜>${args}`].map(
      (call) => `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>${call}<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
    ),
  },
  "DeepSeek V3.2 and later (DSML)": {
    calls: [dsml("function_calls"), dsml("tool_calls"), dsml(" calls", " ")],
  },
  "Kimi K2": {
    calls: [
      `<|tool_calls_section_begin|><|tool_call_begin|>functions.look:0<|tool_call_argument_begin|>${args}<|tool_call_end|><|tool_calls_section_end|>`,
    ],
  },
  "Mistral Nemo": { calls: [`[TOOL_CALLS][{"name": "look", "arguments": ${args}, "id": "a1b2c3d4e"}]`] },
  "Mistral Small 3.2, Magistral, Devstral, Ministral 3": {
    calls: [`[TOOL_CALLS]look[ARGS]${args}`, `[TOOL_CALLS]look[CALL_ID]a1b2c3d4e[ARGS]${args}`],
  },
  "Llama 3, with JSON": { calls: [`<|python_tag|>{"name": "look", "parameters": ${args}}<|eom_id|>`] },
  "Llama 3 and 4, with Python": {
    calls: ['<|python_tag|>look.call(at="7", times=2)', `<|python_start|>[${python}]<|python_end|>`],
  },
  "Gemma 3": { calls: [python, `print(${python})`].map((call) => `\`\`\`tool_code\n${call}\n\`\`\``) },
  "Gemma 4": {
    answers: ["<|channel>thought\nPerhaps 41.\n<channel|>42"],
    calls: ['<|tool_call>call:look{at:<|"|>7<|"|>,times:2}<tool_call|>'],
  },
  FunctionGemma: {
    calls: ["<start_function_call>call:look{at:<escape>7<escape>,times:2}<end_function_call>"],
  },
  "gpt-oss (Harmony)": {
    answers: [
      `${analysis}<|channel|>final<|message|>42<|return|>`,
      `${analysis}<|channel|>final <|constrain|>json<|message|>42`,
      "<|channel|>final<|message|>42",
    ],
    calls: [
      `${analysis}<|channel|>commentary to=functions.look <|constrain|>json<|message|>${args}<|call|>`,
      `${analysis} to=functions.look<|channel|>commentary json<|message|>${args}`,
    ],
  },
  "gpt-oss, where the server has dropped the special tokens": {
    unopened: ["analysisPerhaps 41.assistantfinal42"],
    calls: [`analysisWe need to look.assistantcommentary to=functions.look json${args}`],
  },
  "Granite 3, Phi-4-mini": {
    calls: [
      `<|tool_call|>[${json}]`,
      `<|tool_call|>[${json}]<|/tool_call|>`,
      `<|tool_call|>[{"function": "look", "arguments": ${args}}]`,
    ],
  },
  "Phi-4-mini, with functools": { calls: [`functools[${json}]`] },
  "Command R7B, Command A": {
    answers: [
      "<|START_THINKING|>Perhaps 41.<|END_THINKING|><|START_RESPONSE|>42<|END_RESPONSE|>",
      "<|START_RESPONSE|>42<|END_RESPONSE|>",
    ],
    unopened: ["Perhaps 41.<|END_THINKING|><|START_TEXT|>42<|END_TEXT|>"],
    calls: [
      `<|START_THINKING|>I will look.<|END_THINKING|><|START_ACTION|>[\n    {"tool_call_id": "0", "tool_name": "look", "parameters": ${args}}\n]<|END_ACTION|>`,
    ],
  },
  "Command R and R+": {
    calls: [
      `Action: \`\`\`json\n[\n    {\n        "tool_name": "look",\n        "parameters": ${args}\n    }\n]\n\`\`\``,
    ],
  },
  "Hunyuan A13B": {
    answers: ["<think>\nPerhaps 41.\n</think>\n<answer>\n42\n</answer>"],
    calls: [`<think>\n\n</think>\n<answer>\n<tool_calls>[${json}]</tool_calls>\n</answer>`],
  },
  "Nemotron Nano 2": { calls: [`<TOOLCALL>[${json}]</TOOLCALL>`] },
  LFM2: { calls: [`<|tool_call_start|>[${python}]<|tool_call_end|>`] },
  "OLMo 3": { calls: [`<function_calls>${python}</function_calls>`] },
  Apertus: {
    answers: ["<|inner_prefix|>Perhaps 41.<|inner_suffix|>42"],
    calls: [`<|inner_prefix|>I will look.<|tools_prefix|>[{"look": ${args}}]<|tools_suffix|>`],
  },
};

const samples = (kind: "answers" | "unopened" | "calls") =>
  Object.entries(SAMPLES).flatMap(([families, all]) =>
    (all[kind] ?? []).map((reply) => ({ families, reply })),
  );

describe("each family's form", () => {
  it("has a sample", () => {
    expect(Object.keys(SAMPLES)).toEqual(MARKUP_FORMATS.map(({ families }) => families));
  });

  it.each([...samples("answers"), ...samples("unopened")])("gives the answer of $families", ({ reply }) => {
    expect(clean(reply)).toEqual({ text: "42", toolCalls: [] });
  });

  it.each(samples("answers"))("streams the answer of $families", ({ reply }) => {
    for (const size of [1, 3, 1000]) expect(streamed(reply, size), `in pieces of ${size}`).toBe("42");
  });

  it.each(samples("calls"))("gives the call of $families", ({ reply }) => {
    expect(clean(reply)).toEqual({ text: "", toolCalls: [look] });
  });

  it.each(samples("calls"))("gives bad arguments for a call of $families that breaks off", ({ reply }) => {
    expect(clean(reply.slice(0, reply.lastIndexOf("times") + 3)).toolCalls).toEqual([
      { name: "look", args: expect.any(String) },
    ]);
  });

  it.each(samples("calls").filter(({ reply }) => !/```|^analysis/.test(reply)))(
    "leaves a call of $families in a code fence as text",
    ({ reply }) => {
      const text = `Write:\n\`\`\`\n${reply}\n\`\`\``;
      expect(clean(text)).toEqual({ text, toolCalls: [] });
    },
  );
});

describe("an answer that mentions a mark", () => {
  it.each([
    "Revenue fell. DeepSeek ends its reasoning with </think> and then answers.",
    "Revenue fell. DeepSeek ends its reasoning with `</think>` and then answers.",
    "It ends with </think>. Then it answers.",
    "It ends with </think>\nThen it answers.",
    'The tag "</think>" (or **</think>**, or <code></think></code>) ends it.',
    "Revenue fell. </think> is a tag.",
    "The closing tag is:\n</think>\nIt ends the reasoning.",
    "Tags:\n- </think>\n1. </thought>\n> </think>\nThat is all.",
    "模型用</think>结束推理。",
    "It writes this.\n<think>\nHmm.\n</think>\nThen it answers.",
    'It sent {"text": "Hmm.</think>ok"} to us.',
    "Like this.\n~~~\nHmm.\n</think>\n~~~\nSee?",
    "<think> and </think> are the marks.",
    "<think> is the opening mark.",
    "It writes its reasoning...</think> and then answers.",
    "For example, <think> some text.\n</think>\nThen the answer.",
    "A call has the form <tool_call>...</tool_call>",
    "Granite writes Here is my response: before it answers.",
    "<response><status>ok</status></response>",
    "<tool_call> is the tag that opens a call.",
    "<function=look> opens a call.",
    "A call starts with <tool_call> and ends with </tool_call>",
    `You write <tool_call>${json}</tool_call> to call it.`,
    `{"example": ${JSON.stringify(hermes)}}`,
    "[look(s)](https://example.com)",
    "[other(at=1)]",
    `[${python}] is how Llama calls it.`,
  ])("is whole, streamed or not: %j", (text) => {
    expect(clean(text)).toEqual({ text, toolCalls: [] });
    expect(streamed(text, 1)).toBe(text);
  });

  it.each([
    { reply: "Hmm.</think>End with </think>\n</think>\nOK", text: "End with </think>\n</think>\nOK" },
    { reply: "They ask what </think> does.\n</think>\n42", text: "42" },
    { reply: 'It is 5" long</think>{"answer": 4}', text: '{"answer": 4}' },
    { reply: "<think>Hmm.</think><answer>4</answer>, I think.", text: "<answer>4</answer>, I think." },
    { reply: "Here's my thought process:\nAdd them.", text: "Here's my thought process:\nAdd them." },
  ])("loses only its reasoning: $reply", ({ reply, text }) => {
    expect(clean(reply).text).toBe(text);
  });

  it("keeps a wrapper's closing mark that more text follows", () => {
    const reply = "<think>Hmm.</think><response>End with </response> and stop.</response>";
    const text = "End with </response> and stop.";
    expect({ whole: clean(reply).text, streamed: streamed(reply, 1) }).toEqual({
      whole: text,
      streamed: text,
    });
  });
});

describe("reasoning that is never closed", () => {
  it.each([
    { reply: "<think>Perhaps 41", cutOff: false },
    { reply: "<think> perhaps it is 41", cutOff: true },
    { reply: `<think>I could write\n${hermes}\nbut`, cutOff: false },
  ])("is neither an answer nor a call: $reply", ({ reply, cutOff }) => {
    expect(clean(reply, cutOff)).toEqual({ text: "", toolCalls: [] });
  });
});

describe("a written call", () => {
  it.each([
    { reply: `[${python}]`, text: "", count: 1 },
    { reply: `[${python}, ${python}]`, text: "", count: 2 },
    { reply: `${json}; ${json}`, text: "", count: 2 },
    { reply: `Let me see. ${hermes}${hermes}`, text: "Let me see.", count: 2 },
    { reply: `I use <tool_call> tags.\n${hermes}`, text: "I use <tool_call> tags.", count: 1 },
    { reply: `Wait.[TOOL_CALLS]look[ARGS]${args}[TOOL_CALLS]look[ARGS]${args}`, text: "Wait.", count: 2 },
    { reply: `<function_calls>${python}\n${python}</function_calls>`, text: "", count: 2 },
    { reply: `Hmm.\n</think>\n<response>\nWait.\n</response>\n${hermes}`, text: "Wait.", count: 1 },
    { reply: `Perhaps\n${hermes}\n</think>\n42`, text: "42", count: 0 },
  ])("is found $count times in $reply", ({ reply, text, count }) => {
    expect(clean(reply)).toEqual({ text, toolCalls: Array(count).fill(look) });
  });

  it.each([
    { given: { at: '{"a": 1}', tags: '["a", 1]' }, args: { at: '{"a": 1}', tags: ["a", 1] } },
    { given: { at: "null", note: "null" }, args: { at: "null", note: null } },
    { given: { note: "12", code: "1", other: "3" }, args: { note: "12", code: "1", other: 3 } },
    { given: { deep: "True", times: "2 or 3" }, args: { deep: true, times: "2 or 3" } },
    { given: { at: "  Hmm.\n</think>\n<b>\n" }, args: { at: "  Hmm.\n</think>\n<b>\n" } },
  ])("takes the types of $given from the schema", ({ given, args }) => {
    expect(clean(qwen(given)).toolCalls).toEqual([{ name: "look", args }]);
  });

  it("has Python's literals", () => {
    const reply = String.raw`[look(at='it\'s (a), \d\n\u00e9', deep=False, tags=[-1.5, {'a': None}], note="""a"b""")]`;
    expect(clean(reply).toolCalls[0].args).toEqual({
      at: "it's (a), \\d\né",
      deep: false,
      tags: [-1.5, { a: null }],
      note: 'a"b',
    });
  });

  it("may have marks and code fences in its arguments", () => {
    const call = { name: "look", args: { at: "``` Hmm.</think></tool_call><tool_call>" } };
    const text = `<tool_call>${JSON.stringify({ name: "look", arguments: call.args })}</tool_call>`;
    expect(clean(`${text}\n${text}`).toolCalls).toEqual([call, call]);
  });

  it.each([
    '[look("7")]',
    'Let me see:[TOOL_CALLS]look[ARGS]{"at": ',
    '{"name": "look", "parameters": {"at": ',
    'Let me see: <tool_call>{"name": "look", "arguments": {"at": }}</tool_call>',
    qwen(look.args).replace("</parameter>", ""),
    `<tool_call>{"name": "look", "arguments": ${"[".repeat(5000)}`,
  ])("has bad arguments if it cannot be read (%#)", (reply) => {
    expect(clean(reply).toolCalls).toEqual([{ name: "look", args: expect.any(String) }]);
  });

  it("that cannot be read does not spoil its neighbours", () => {
    const bad = '<tool_call>{"name": "look", "arguments": {"at": "7}}</tool_call>';
    expect(clean(`${hermes}\n${bad}\n${hermes}`).toolCalls).toEqual([
      look,
      { name: "look", args: bad },
      look,
    ]);
  });
});

describe.each([{ stream: false }, { stream: true }])("a run, with stream $stream", ({ stream }) => {
  it.each([
    {
      family: "EXAONE Deep",
      call: hermes.replace(', "times": 2', ""),
      answer: "<thought>Perhaps 41.</thought>42",
    },
    { family: "Qwen 3.5", call: qwen({ at: 7 }), answer: "<think>\nPerhaps 41.\n</think>\n\n42" },
    {
      family: "gpt-oss",
      call: `${analysis}<|channel|>commentary to=functions.look <|constrain|>json<|message|>{"at":"7"}`,
      answer: `${analysis}<|channel|>final<|message|>42<|return|>`,
    },
  ])("calls the tool of $family and gives its answer", async ({ call, answer }) => {
    const { baseUrl, requests } = await endpoint(inOrder(call, answer));
    const workflow = asking({ tools: true });
    const { output } = await runtime({ baseUrl, stream }).run(workflow, { goal: "hello" });
    expect({ output, calls: workflow.calls, stream: requests[0].body.stream ?? false }).toEqual({
      output: "42",
      calls: [{ at: "7" }],
      stream,
    });
  });
});

describe("the marks in an endpoint's reply", () => {
  async function ask(respond) {
    const { baseUrl } = await endpoint(respond);
    const workflow = asking({ tools: true });
    return { ...(await runtime({ baseUrl }).run(workflow, { goal: "hello" })), calls: workflow.calls };
  }

  const call = '<tool_call>{"name":"look","arguments":{}}</tool_call>';

  it.each([
    ["End it with `</think>`, like this."],
    ["Like this:\n```\n</think>\n```\nSee?"],
    ['{"tag": "</think>"}'],
    [`Write:\n\n    ${call}`],
    [`Write:\n\`\`\`\n${call}\n\`\`\``],
    ["The <tool_call> tag opens a call."],
  ])("are only quoted in %j", async (text) => {
    expect(await ask(() => text)).toMatchObject({ output: text, calls: [] });
  });

  it.each([["Hmm.</think>ok"], ["<think>a</think>\n<think>b</think>ok"], ["[THINK]a[/THINK]ok"]])(
    "end the thinking in %j",
    async (text) => {
      expect((await ask(() => text)).output).toBe("ok");
    },
  );

  it.each([[`Let me see. ${call}`], [`\`\`\`xml\n${call}\n\`\`\``]])("make a call of %j", async (text) => {
    expect(await ask(inOrder(text, "ok"))).toMatchObject({ output: "ok", calls: [{}] });
  });
});
