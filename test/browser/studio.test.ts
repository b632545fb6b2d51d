import { expect, it } from "vitest";
import { nextOf } from "../support/acting.js";
import { workspace } from "../support/command.js";
import { endpoint } from "../support/endpoint.js";
import { slowEndpoint, soon } from "../support/mcp.js";
import { gate } from "../support/scratch.js";
import { card, goalField, press, reaches, visit } from "./pages.js";

it("starts a hive run, lights its route as it goes, shows its calls, and forks it", async () => {
  const critic = gate();
  const { baseUrl, requests } = await endpoint(async ({ body, prompt }) => {
    if (body.response_format)
      return JSON.stringify({
        findings: [{ severity: "high", text: `Mind ${/MINE|report/.exec(prompt)?.[0]}.`, departments: [] }],
        disagreements: [],
      });
    if (!/department in a review/.test(body.messages[0].content)) await critic.opened;
    return "A report.";
  });
  const page = await visit(workspace({}, { AWF_BASE_URL: baseUrl }));
  await page.getByText("No runs yet").waitFor();
  expect(page.url()).not.toContain("token");
  await page.getByRole("link", { name: "New run" }).click();
  await page.getByRole("link", { name: /^hive/ }).click();
  await card(page, "Plan")
    .getByRole("row", { name: /^At most 15/ })
    .waitFor();
  await goalField(page).fill("Should we build it?");
  await page.getByText("Caps", { exact: true }).click();
  await page.getByLabel("Most requests").fill("20");
  await page.keyboard.press("Control+Enter");

  await page.locator('.current[data-node="critic"]').waitFor();
  expect(await page.locator('.taken[data-to="critic"] .tag').textContent()).toBe("waves: 0");
  expect(await page.locator('.taken[data-to="chair"]').count()).toBe(0);
  critic.open();
  await reaches(page, "done");
  await card(page, "Output").getByText("Mind report.").waitFor();
  expect(await page.locator(".figure", { hasText: "Requests" }).textContent()).toMatch(/14 of 20/);
  await card(page, "Timeline").getByRole("button", { name: "Revenue" }).first().click();
  await page
    .getByRole("dialog")
    .getByText(/Goal: Should we build it\?/)
    .waitFor();
  await page.keyboard.press("Escape");

  await press(page, "Fork from chair#1");
  await page.getByLabel("reports", { exact: true }).fill("MINE");
  await press(page, "Start the fork");
  await card(page, "Output").getByText("Mind MINE.").waitFor();
  expect(requests).toHaveLength(15);
});

it("approves and denies the calls of runs that another process started", async () => {
  const { baseUrl } = await endpoint(({ body }) =>
    nextOf([[["calculator", { expression: "6*7" }]]], body.messages),
  );
  const space = workspace({ "awf.yaml": "permissions: { ask: [calculator] }" }, { AWF_BASE_URL: baseUrl });
  const page = await visit(space);
  for (const [verdict, output] of [
    ["Approve", "42"],
    ["Deny", "was denied"],
  ]) {
    await page.getByRole("navigation").getByText("Runs").click();
    expect((await space.awf(["run", `${verdict} this`, "-w", "agent", "--tools", "calculator"])).code).toBe(
      4,
    );
    await page.getByRole("link", { name: `${verdict} this` }).click();
    await page.getByText('"expression": "6*7"').waitFor();
    await press(page, verdict);
    await reaches(page, "done");
    await card(page, "Output").getByText(output).waitFor();
  }
});

it("cancels, resumes and answers in place", async () => {
  const server = await slowEndpoint();
  const asking =
    "name: asking\ninput: { goal: string }\nstate: { a: string, b: string }\noutput: b\nstart: one\nnodes:\n" +
    '  one: { agent: writer, prompt: "{{goal}}", writes: a, next: two }\n  two: { ask: "Which colour?", writes: b, next: done }';
  const page = await visit(workspace({ "workflows/asking.yaml": asking }, server.env));
  await page.getByRole("navigation").getByText("Workflows").click();
  await page.getByRole("link", { name: /^asking/ }).click();
  await goalField(page).fill("slow");
  await press(page, "Start the run");
  await press(page, "Cancel");
  await reaches(page, "cancelled");
  server.open();
  await press(page, "Resume");
  await press(page, "Continue");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await page.getByLabel("Your answer").fill("Teal");
  await press(page, "Answer");
  await card(page, "Output").getByText("Teal").waitFor();
});

it("shows markup from a model, a user and memory as text, on every page", async () => {
  const markup = `<img src=x onerror="window.hit=1"><script>window.hit=1</script><iframe src="https://evil.example"></iframe><svg onload="window.hit=1">`;
  const reply = `**Bold** ${markup}\n\n${markup}\n\n[click](javascript:window.hit=1) [act](#/memory) ![pixel](https://evil.example/p.png) [fine](https://example.com/)`;
  const { baseUrl } = await endpoint(() => reply);
  const space = workspace({}, { AWF_BASE_URL: baseUrl });
  await space.awf(["memory", "add", markup]);
  await space.awf(["run", markup, "-w", "agent", "--thread", markup]);
  const page = await visit(space);
  const isInert = async (place: string) => {
    await page.locator(place).getByText("<script>window.hit=1</script>").first().waitFor();
    expect(await page.locator("main :is(img, script, iframe, [onload], [onerror])").count()).toBe(0);
    expect(await page.evaluate("window.hit")).toBeUndefined();
  };
  await isInert("table");
  await page.locator("table a").first().click();
  await isInert(".prose");
  expect(await page.locator(".prose strong").textContent()).toBe("Bold");
  expect(await page.locator(".prose [href]:not([href^=https])").count()).toBe(0);
  await press(page, "assistant");
  await isInert("dialog");
  await page.keyboard.press("Escape");
  await page.getByRole("link", { name: markup }).click();
  await isInert(".chat .prose");
  await page.getByRole("navigation").getByText("Memory").click();
  await isInert(".facts");
  await press(page, "Forget");
  await press(page, "Forget for good?");
  await page.getByText("You had it forgotten").waitFor();
  await page.reload();
  await page.getByText("Nothing is remembered").waitFor();
});

it("continues a thread as a chat on a narrow screen, and charts what it spent", async () => {
  const page = await visit(workspace(), { viewport: { width: 380, height: 700 } });
  await page.getByRole("navigation").getByText("Workflows").click();
  await page.getByRole("link", { name: /^agent/ }).click();
  await press(page, "New chat");
  await card(page, "Chat").waitFor();
  for (const [index, goal] of ["My dog is Biscuit.", "Which dog?"].entries()) {
    await goalField(page).fill(goal);
    await press(page, "Send");
    await page.locator(".prose").nth(index).getByText("Biscuit").waitFor();
  }
  await page.getByRole("link", { name: "See the run" }).first().click();
  await reaches(page, "done");
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBeLessThanOrEqual(380);
  await page.getByRole("navigation").getByText("Usage").click();
  await card(page, "Tokens by agent").getByText("assistant").waitFor();
});

it("shows a run of 10,000 items a page at a time", async () => {
  const space = workspace({
    "items.txt": Array.from({ length: 10_000 }, (_, n) => `Item number ${n} is here.`).join("\n"),
  });
  const page = await visit(space);
  const { ended } = space.start(["run", "Count", "-w", "map-reduce", "--items", "items.txt"]);
  await page.getByRole("link", { name: "Count", exact: true }).click();
  expect((await ended).code).toBe(0);
  await reaches(page, "done");
  await card(page, "Timeline")
    .getByText(/^1 of 2\d\d$/)
    .waitFor();
  // The number of pages may still be the one from a poll during the run.
  await soon(async () => {
    await card(page, "Timeline").getByRole("button", { name: "Last page" }).dispatchEvent("click");
    expect(await page.locator(".timeline .step").last().textContent()).not.toMatch(/^map/);
  });
  expect(await page.locator("*").count()).toBeLessThan(2000);
});
