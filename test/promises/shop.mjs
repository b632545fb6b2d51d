// The model and the tool of the stored runs. The store's writer and its test share them.
import { z } from "zod";

export const refunding = (paid) => ({
  name: "refund",
  description: "Pays an order back.",
  input: z.object({ cents: z.number() }),
  approval: "required",
  run: ({ cents }) => `Paid ${paid.push(cents) && cents}.`,
});

export function reply({ prompt, tools, messages }) {
  const result = messages.find(({ role }) => role === "tool");
  if (tools.includes("refund"))
    return result?.content ?? { toolCalls: [{ name: "refund", args: { cents: 42 } }] };
  return messages[0].content.includes("one item")
    ? `On ${prompt.split("\n").at(-1)}.`
    : "Tea, jam and crème.";
}

/** Each run's result, and the accounts. Sentences are left out, since their wording is not promised. */
export async function reportsOf(awf) {
  const results = await Promise.all((await awf.runs()).map(({ run }) => awf.show(run)));
  const json = JSON.stringify({ results, accounts: await awf.accounts() });
  return JSON.parse(json, (key, value) => (key === "reason" || key === "warnings" ? undefined : value));
}
