import type { Markers, MarkupFormat, NamedCalls } from "./types.js";

const pair = (open: string, close: string): Markers => ({ open: [open], close: [close] });
const tag = (name: string): Markers => pair(`<${name}>`, `</${name}>`);

const FUNCTION_TAGS: NamedCalls = {
  head: /<function=([\w.-]+)>/,
  parameters: { open: /<parameter=(?<key>[^<>\n]+)>\n?/, close: /\n?<\/parameter>/ },
  tail: /<\/function>/,
};
const GEMMA_CALL: NamedCalls = { head: /call:([\w.-]+)/ };

/**
 * The markup that open models leave in a reply's text when the server does not parse it. A new format needs a
 * row here and a sample in test/models/reply-marks.test.ts. Rows that share an opening marker are tried in order.
 */
export const MARKUP_FORMATS: MarkupFormat[] = [
  {
    families: "DeepSeek, Qwen 3, GLM, Kimi K2, MiniMax, Nemotron, OLMo 3, SmolLM3, LFM2 and others",
    reasoning: { ...tag("think"), mayLackOpening: true },
  },
  { families: "Models that are prompted to reason", reasoning: tag("thinking") },
  { families: "EXAONE Deep", reasoning: { ...tag("thought"), mayLackOpening: true } },
  { families: "Magistral, Ministral 3", reasoning: pair("[THINK]", "[/THINK]") },
  { families: "Kimi, with triangles", reasoning: pair("◁think▷", "◁/think▷") },
  { families: "Granite 3.3, Ernie 4.5", answer: { ...tag("response"), needsReasoning: true } },
  {
    families: "Granite 3.2",
    reasoning: {
      open: ["Here is my thought process:", "Here's my thought process:"],
      close: ["Here is my response:", "Here's my response:"],
      isProse: true,
    },
  },
  {
    families: "Qwen 2.5 and 3, Hermes, Granite 4, SmolLM2, Ernie 4.5, and the prompt of tools-as-text.ts",
    call: { open: /<tool_call>/, syntax: "json", close: /<\/tool_call>/ },
  },
  {
    families: "Qwen3-Coder, Qwen 3.5, Nemotron 3",
    // These models sometimes leave out the first tag.
    call: { open: /<tool_call>|(?=<function=)/, syntax: FUNCTION_TAGS, close: /<\/tool_call>/ },
  },
  {
    families: "Llama 3.1, with function tags",
    call: {
      open: /<tool_call>|(?=<function=)/,
      syntax: { head: FUNCTION_TAGS.head, tail: /<\/function>|$/ },
      close: /<\/tool_call>/,
    },
  },
  {
    families: "GLM 4.5 and later",
    call: {
      open: /<tool_call>/,
      syntax: {
        head: /(\w[\w.-]*)(?=\s*(?:<arg_key>|<\/tool_call>))/,
        parameters: { open: /<arg_key>(?<key>[^<>\n]+)<\/arg_key>\s*<arg_value>/, close: /<\/arg_value>/ },
        tail: /(?=<\/tool_call>)|$/,
      },
      close: /<\/tool_call>/,
    },
  },
  {
    families: "Seed-OSS",
    reasoning: { ...tag("seed:think"), mayLackOpening: true },
    call: { open: /<seed:tool_call>/, syntax: FUNCTION_TAGS, close: /<\/seed:tool_call>/ },
  },
  {
    families: "MiniMax M2",
    call: {
      open: /<minimax:tool_call>/,
      syntax: {
        head: /<invoke name="([\w.-]+)">/,
        parameters: { open: /<parameter name="(?<key>[^"<\n]+)">/, close: /<\/parameter>/ },
        tail: /<\/invoke>/,
      },
      close: /<\/minimax:tool_call>/,
    },
  },
  {
    families: "DeepSeek R1, V3 and V3.1",
    call: {
      open: /<｜tool▁calls▁begin｜>/,
      syntax: {
        // Before V3.1, the name follows the separator and the arguments are in a code fence.
        head: /<｜tool▁call▁begin｜>(?:function<｜tool▁sep｜>)?([\w.-]+)\s*(?:```json|<｜tool▁sep｜>)/,
        tail: /(?:```\s*)?<｜tool▁call▁end｜>/,
      },
      close: /<｜tool▁calls▁end｜>/,
    },
  },
  {
    families: "DeepSeek V3.2 and later (DSML)",
    call: {
      open: /<｜DSML｜(?:function_|tool_| )calls>/,
      syntax: {
        head: /<｜DSML｜ ?invoke name="([\w.-]+)">/,
        parameters: {
          open: /<｜DSML｜ ?parameter name="(?<key>[^"<\n]+)"(?: string="(?:(?<isString>true)|false)")?>/,
          close: /<\/｜DSML｜ ?parameter>/,
        },
        tail: /<\/｜DSML｜ ?invoke>/,
      },
      close: /<\/｜DSML｜(?:function_|tool_| )calls>/,
    },
  },
  {
    families: "Kimi K2",
    call: {
      open: /<\|tool_calls_section_begin\|>/,
      syntax: {
        head: /<\|tool_call_begin\|>\s*(?:functions\.)?([\w.-]+):\d+\s*<\|tool_call_argument_begin\|>/,
        tail: /<\|tool_call_end\|>/,
      },
      close: /<\|tool_calls_section_end\|>/,
    },
  },
  { families: "Mistral Nemo", call: { open: /\[TOOL_CALLS\]/, syntax: "json" } },
  {
    families: "Mistral Small 3.2, Magistral, Devstral, Ministral 3",
    call: { open: /\[TOOL_CALLS\]/, syntax: { head: /([\w.-]+)(?:\[CALL_ID\]\w+)?(?:\[ARGS\]|(?=\{))/ } },
  },
  {
    families: "Llama 3, with JSON",
    call: { open: /<\|python_tag\|>/, syntax: "json", close: /<\|eom_id\|>/ },
  },
  {
    families: "Llama 3 and 4, with Python",
    call: { open: /<\|python_(?:tag|start)\|>/, syntax: "python", close: /<\|(?:eom_id|python_end)\|>/ },
  },
  { families: "Gemma 3", call: { open: /```tool_code\n/, syntax: "python", close: /```/ } },
  {
    families: "Gemma 4",
    reasoning: { ...pair("<|channel>", "<channel|>"), mayLackOpening: true },
    call: { open: /<\|tool_call>/, syntax: GEMMA_CALL, close: /<tool_call\|>(?:<\|tool_response>)?/ },
  },
  {
    families: "FunctionGemma",
    call: { open: /<start_function_call>/, syntax: GEMMA_CALL, close: /<end_function_call>/ },
  },
  {
    families: "gpt-oss (Harmony)",
    role: "<|start|>assistant",
    reasoning: {
      open: ["<|channel|>analysis<|message|>", "<|channel|>commentary<|message|>"],
      close: ["<|end|>"],
    },
    answer: {
      open: ["", " <|constrain|>json", " <|constrain|>JSON"].map(
        (type) => `<|channel|>final${type}<|message|>`,
      ),
      close: ["<|return|>", "<|end|>"],
    },
    call: {
      // The recipient comes before or after the channel, and the type of the arguments is optional.
      open: /(?:<\|start\|>assistant ?)?(?:<\|channel\|>\w+ )?to=functions\./,
      syntax: { head: /([\w.-]+)(?:<\|channel\|>\w+)? ?(?:<\|constrain\|>)?(?:json|code)?<\|message\|>/ },
      close: /<\|call\|>/,
    },
  },
  {
    families: "gpt-oss, where the server has dropped the special tokens",
    reasoning: { open: [], close: ["assistantfinal", "assistantcommentary"], mayLackOpening: true },
    call: {
      open: /(?:assistantcommentary )?to=functions\./,
      syntax: { head: /([\w.-]+) ?(?:json|code)?(?=\{)/ },
    },
  },
  {
    families: "Granite 3, Phi-4-mini",
    call: { open: /<\|tool_call\|>/, syntax: "json", close: /<\|\/tool_call\|>/ },
  },
  { families: "Phi-4-mini, with functools", call: { open: /functools(?=\[\s*\{)/, syntax: "json" } },
  {
    families: "Command R7B, Command A",
    reasoning: { ...pair("<|START_THINKING|>", "<|END_THINKING|>"), mayLackOpening: true },
    answer: { open: ["<|START_RESPONSE|>", "<|START_TEXT|>"], close: ["<|END_RESPONSE|>", "<|END_TEXT|>"] },
    call: { open: /<\|START_ACTION\|>/, syntax: "json", close: /<\|END_ACTION\|>/ },
  },
  {
    families: "Command R and R+",
    call: { open: /Action:\s```json(?=\s*\[\s*\{\s*"tool_name")/, syntax: "json", close: /```/ },
  },
  {
    families: "Hunyuan A13B",
    answer: { ...tag("answer"), needsReasoning: true },
    call: { open: /<tool_calls>/, syntax: "json", close: /<\/tool_calls>/ },
  },
  { families: "Nemotron Nano 2", call: { open: /<TOOLCALL>/, syntax: "json", close: /<\/TOOLCALL>/ } },
  {
    families: "LFM2",
    call: { open: /<\|tool_call_start\|>/, syntax: "python", close: /<\|tool_call_end\|>/ },
  },
  { families: "OLMo 3", call: { open: /<function_calls>/, syntax: "python", close: /<\/function_calls>/ } },
  {
    families: "Apertus",
    reasoning: pair("<|inner_prefix|>", "<|inner_suffix|>"),
    call: { open: /<\|tools_prefix\|>/, syntax: "keyed", close: /<\|tools_suffix\|>/ },
  },
];
