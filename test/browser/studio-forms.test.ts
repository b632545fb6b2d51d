// Forms name the field that is wrong and lose nothing, and the address holds the view.
import { expect, it } from "vitest";
import { workspace } from "../support/command.js";
import { endpoint } from "../support/endpoint.js";
import { soon } from "../support/mcp.js";
import { studio } from "../support/studio.js";
import { card, go, goalField, newTab, press, reaches, runIn, visit } from "./pages.js";

it("refuses a cap with a comma at its field, even in a folded section, and keeps what was typed", async () => {
  const page = await visit(workspace());
  await go(page, "workflows/agent");
  await goalField(page).fill("Say hello.");
  await page.getByText("Caps", { exact: true }).click();
  await page.getByLabel("Most dollars").fill("0,50");
  await page.getByText("Caps", { exact: true }).click();
  await press(page, "Start the run");
  await page.locator(".field", { hasText: "Most dollars" }).getByText("such as 0.50").waitFor();
  await page.reload();
  expect(await goalField(page).inputValue()).toBe("Say hello.");
  await page.getByLabel("Most dollars").fill("0.50");
  await press(page, "Start the run");
  await page.locator(".figure", { hasText: "Cost" }).getByText("of $0.50").waitFor();
});

it("keeps a chat's cap and model with its thread, and shows a turn that failed", async () => {
  const { baseUrl, requests } = await endpoint(({ prompt }) => (prompt.endsWith("Fail") ? "" : "Noted."));
  const page = await visit(workspace({}, { AWF_BASE_URL: baseUrl }));
  await go(page, "workflows/agent/talk");
  await page.getByText("Caps", { exact: true }).click();
  await page.getByLabel("Most requests").fill("7");
  await page.getByText("Options", { exact: true }).click();
  await page.getByLabel("Model", { exact: true }).fill("gpt-4o");
  await goalField(page).fill("Fail");
  await press(page, "Send");
  await page.locator(".chat").getByText("failed", { exact: true }).waitFor();

  await page.evaluate(
    "Object.keys(localStorage).filter((key) => key.includes('talk')).map((key) => localStorage.removeItem(key))",
  );
  await page.reload();
  expect(await page.getByLabel("Most requests").inputValue()).toBe("7");
  await goalField(page).fill("Again");
  await press(page, "Send");
  await page.locator(".chat").getByText("Noted.").waitFor();
  expect(await page.locator(".user-message").allTextContents()).toEqual(["Fail", "Again"]);
  expect(requests.at(-1)?.body.model).toBe("gpt-4o");
});

it("reads paths on two lines as files, and names the field of a path that is missing", async () => {
  const page = await visit(workspace({ "a.txt": "Apples are red.", "b.txt": "Bananas are yellow." }));
  await go(page, "workflows/map-reduce");
  await goalField(page).fill("Which colours?");
  const items = page.getByLabel("Items", { exact: true });
  await items.fill("missing.txt");
  await press(page, "Start the run");
  await page.locator(".field", { has: items }).getByRole("alert").getByText("missing.txt").waitFor();
  await page.getByLabel("Where they come from").selectOption("typed");
  await items.fill("Cherries are dark.");
  await page.getByLabel("Where they come from").selectOption("");
  expect(await items.inputValue()).toBe("missing.txt");
  await items.fill("a.txt \nb.txt");
  await press(page, "Start the run");
  await card(page, "Output").getByText("Bananas are yellow.").waitFor();
});

it("finds runs by words in any order and case, and keeps the view on reload", async () => {
  const space = workspace();
  for (const goal of ["Invoice from Acme", "Übersicht"]) await space.awf(["run", goal, "-w", "agent"]);
  const page = await visit(space);
  for (const [words, found, other] of [
    ["acme invoice", "Invoice from Acme", "Übersicht"],
    ["übersicht", "Übersicht", "Invoice from Acme"],
  ]) {
    await page.getByLabel("Search goals").fill(words);
    await page.getByRole("link", { name: other }).waitFor({ state: "detached" });
    await page.reload();
    await page.getByRole("link", { name: found }).waitFor();
    expect(await page.locator("tbody tr").count()).toBe(1);
  }
});

it("says what to do about an old address, and works with storage blocked and from a path", async () => {
  const { url, origin, token } = await studio(workspace());
  const page = await newTab(origin);
  await page.goto(`${origin}/#token=old`);
  await page.getByText(/address that/).waitFor();
  await page.goto(url);
  await page.getByText("No runs yet").waitFor();
  await page.goto(`${origin}/jobs`);
  await page.getByText("No jobs yet").waitFor();
  await page.goto(`${origin}/#token=old`);
  await page.getByText("No runs yet").waitFor();

  const blocked = await newTab(origin);
  await blocked.addInitScript(
    `Object.defineProperty(window, "localStorage", { get() { throw new Error("Blocked"); } })`,
  );
  await blocked.goto(`${origin}/#token=${token}`);
  await blocked.getByText("No runs yet").waitFor();
  await go(blocked, "workflows/agent");
  await goalField(blocked).fill("Hello there.");
  await press(blocked, "Start the run");
  await reaches(blocked, "done");
});

it("takes documents that are dropped on a form", async () => {
  const page = await visit(workspace());
  await go(page, "workflows/map-reduce");
  await goalField(page).fill("Which colours?");
  await page.evaluate(`{
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File(["Apples are red."], "a.md"));
    dataTransfer.items.add(new File(["Bananas are yellow."], "b.md"));
    document.querySelector(".drop").dispatchEvent(new DragEvent("drop", { dataTransfer, cancelable: true }));
  }`);
  await soon(async () =>
    expect(await page.getByLabel("Items", { exact: true }).inputValue()).toContain("uploads"),
  );
  await press(page, "Start the run");
  await card(page, "Output").getByText("Bananas are yellow.").waitFor();
});

it("continues the thread of a workflow that is not named as its file is, in its namespace, with a list of numbers", async () => {
  const file =
    "name: other\ninput: { goal: string, sizes: { type: array, items: { type: number }, default: [] } }\nstate: { a: string }\noutput: a\n" +
    'start: one\nnodes:\n  one: { agent: writer, prompt: "{{goal}} {{sizes}}", writes: a, next: done }';
  const { baseUrl, requests } = await endpoint(() => "Noted.");
  const space = workspace({ "workflows/sizing.yaml": file }, { AWF_BASE_URL: baseUrl });
  const run = await runIn(space, "run", "First", "-w", "sizing", "--thread", "talk", "--namespace", "acme");
  const page = await visit(space);
  await go(page, `runs/${run}`);
  await page.getByRole("link", { name: "talk" }).click();
  await page.getByRole("link", { name: "Continue with sizing" }).click();
  await goalField(page).fill("Second");
  await page.getByText("Options", { exact: true }).click();
  await page.getByLabel("Sizes").fill("[1, 2]");
  await press(page, "Send");
  await page.locator(".chat").getByText("Noted.").nth(1).waitFor();
  expect(requests[1].prompt).toMatch(/Second\W+1\W+2/);
});

it("keeps a namespace on reload, a fork's edits after Esc, and the place in a list after Back", async () => {
  const space = workspace();
  await space.awf(["memory", "add", "The dog is Biscuit.", "--namespace", "acme"]);
  const run = await runIn(space, "run", "Should we build it?", "-w", "hive");
  const page = await visit(space, { viewport: { width: 400, height: 500 } });
  await go(page, "memory");
  await page.getByLabel("Namespace").selectOption("acme");
  await page.reload();
  await page.getByText("The dog is Biscuit.").waitFor();

  await go(page, `runs/${run}`);
  await press(page, "Fork from chair#1");
  await page.getByLabel("reports", { exact: true }).fill("MINE");
  await page.keyboard.press("Escape");
  await press(page, "Fork from chair#1");
  expect(await page.getByLabel("reports", { exact: true }).inputValue()).toBe("MINE");

  await go(page, "workflows");
  const last = page.getByRole("link", { name: /^auto/ });
  await last.scrollIntoViewIfNeeded();
  await last.click();
  await card(page, "Plan").getByText("Type a goal to see the plan").waitFor();
  await page.goBack();
  await last.waitFor();
  await soon(async () => expect(await page.evaluate("scrollY")).toBeGreaterThan(500));
});
