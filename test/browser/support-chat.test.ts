// Drives examples/apps/support-chat.mjs in Chromium.
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { launchChromium } from "../support/browser.js";
import { ROOT, workspace } from "../support/command.js";
import { endpoint } from "../support/endpoint.js";
import { soon } from "../support/mcp.js";

const MARKUP = "<i>very</i> <b>broken</b>";

it("shows what a customer and a model write as text, to the customer and to staff", async () => {
  const { baseUrl } = await endpoint(({ body, prompt }) => {
    if (body.messages.at(-1).role === "tool") return "No such order.";
    return prompt === "Refund"
      ? { content: "Wait.", toolCalls: [{ name: "refund", args: { order: MARKUP } }] }
      : `You said ${prompt}`;
  });
  const example = [join(ROOT, "examples/apps/support-chat.mjs"), "serve", "0"];
  const { output } = workspace({}, { AWF_BASE_URL: baseUrl }).launch(process.execPath, example);
  const address = await soon(() => (/http:\S+(?=\n)/.exec(output.stdout) as string[])[0]);
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const signIn = async (username: string) => {
    const page = await browser.newPage({ httpCredentials: { username, password: `${username}-demo` } });
    await page.goto(address);
    return page;
  };

  const ada = await signIn("ada");
  const say = (text: string) =>
    ada
      .getByLabel("Message")
      .fill(text)
      .then(() => ada.keyboard.press("Enter"));
  const answers = () => ada.locator(".answer").allTextContents();
  await say(MARKUP);
  await soon(async () => expect(await answers()).toEqual([`You said ${MARKUP}`]));
  expect(await ada.locator("i, b").count()).toBe(0);
  await soon(async () => {
    await ada.reload();
    await ada.getByText(`You said ${MARKUP}`).waitFor({ timeout: 1000 });
  });
  expect(await ada.locator("i, b").count()).toBe(0);
  await say("Refund");
  await ada.getByText("has to approve").waitFor();
  expect(await answers()).toEqual([`You said ${MARKUP}`, ""]);

  const staff = await signIn("staff");
  await staff.getByText(`ada: refund {"order":"${MARKUP}"}`).waitFor();
  expect(await staff.locator("i, b").count()).toBe(0);
  await staff.getByRole("button", { name: "Approve" }).click();
  await staff.getByText("Nothing waits").waitFor();
});
