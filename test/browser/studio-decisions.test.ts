// One gesture makes one decision, on the thing that was seen.
import { expect, it } from "vitest";
import { nextOf } from "../support/acting.js";
import { workspace } from "../support/command.js";
import { endpoint } from "../support/endpoint.js";
import { studio } from "../support/studio.js";
import { button, card, go, newTab, press, reaches, runIn, visit } from "./pages.js";

async function threeCallsWaiting(settings = "") {
  const calls = ["1+1", "2+2", "3+3"].map((expression): [string, object] => ["calculator", { expression }]);
  const { baseUrl } = await endpoint(({ body }) => nextOf([calls], body.messages));
  const space = workspace(
    { "awf.yaml": `permissions: { ask: [calculator] }\n${settings}` },
    { AWF_BASE_URL: baseUrl },
  );
  const run = await runIn(space, "run", "Add", "-w", "agent", "--tools", "calculator");
  const waiting = async () => JSON.parse((await space.awf(["show", run, "--json"])).stdout).waiting.length;
  return { space, run, waiting };
}

it("decides one call for a double click or a held key, and keeps its card and the focus", async () => {
  const { space, run, waiting } = await threeCallsWaiting();
  const page = await visit(space);
  await go(page, `runs/${run}`);
  await button(page, "Approve").first().dblclick({ delay: 80 });
  await page
    .locator(".request")
    .first()
    .getByText(/^Approved by .+ at /)
    .waitFor();
  expect(await waiting()).toBe(2);

  await button(page, "Approve").nth(1).focus();
  for (let repeat = 0; repeat < 20; repeat++) await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");
  await page
    .locator(".request")
    .nth(1)
    .getByText(/^Approved by/)
    .waitFor();
  expect(await page.evaluate("document.activeElement.textContent")).toBe("Approve");

  await button(page, "Approve").nth(2).focus();
  await page.keyboard.press("Control+Enter");
  expect(await page.getByText(/^Denied/).count()).toBe(0);
  await page.reload();
  await card(page, "Decisions")
    .getByText(/^Approved by/)
    .nth(1)
    .waitFor();
});

it("shows a decision that was made in another tab", async () => {
  const { space, run } = await threeCallsWaiting();
  const { url, origin } = await studio(space);
  const [one, other] = [await newTab(origin), await newTab(origin)];
  for (const page of [one, other]) {
    await page.goto(url);
    await page.getByRole("link", { name: "Add", exact: true }).click();
    await button(page, "Deny").first().waitFor();
  }
  await one.getByLabel("A reason to deny it").first().fill("Too dear");
  await button(one, "Deny").first().click();
  await other.getByText(/^Denied by .+ at .+: Too dear/).waitFor();
  expect(await button(other, "Approve").first().getAttribute("aria-disabled")).toBe("true");
  expect(other.url()).toContain(run);
});

it("pauses a job once for a double click, and links a job to the run that holds it up", async () => {
  const { space } = await threeCallsWaiting();
  await space.awf(["jobs", "add", "sums", "Add", "-w", "agent", "--tools", "calculator", "--every", "1s"]);
  space.start(["worker"]);
  const page = await visit(space);
  await go(page, "jobs");
  await reaches(page, "blocked");
  await page.getByRole("link", { name: "Its last run" }).waitFor();
  await button(page, "Pause").dblclick({ delay: 150 });
  await page.locator('button[aria-busy="false"]', { hasText: "Resume" }).waitFor();
  await reaches(page, "paused");
});

it("does not forget a fact for a held key", async () => {
  const space = workspace();
  await space.awf(["memory", "add", "The dog is Biscuit."]);
  const page = await visit(space);
  await go(page, "memory");
  await button(page, "Forget").focus();
  for (let repeat = 0; repeat < 10; repeat++) await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");
  expect((await space.awf(["memory", "list"])).stdout).toContain("Biscuit");
  await press(page, "Forget for good?");
  await page.getByText("You had it forgotten").waitFor();
});

it("does not offer to approve a call whose request has expired", async () => {
  const { space, run } = await threeCallsWaiting("approvalTimeout: 1");
  const page = await visit(space);
  await go(page, `runs/${run}`);
  await page.getByText("It has expired").first().waitFor();
  await button(page, "Resume").waitFor();
  await page.waitForTimeout(700);
  expect(await page.locator('.request button[aria-disabled="false"]').count()).toBe(0);
});

it("shows a job whose runs fail as failing", async () => {
  const { baseUrl } = await endpoint(() => "");
  const space = workspace({}, { AWF_BASE_URL: baseUrl });
  await space.awf(["jobs", "add", "digest", "Sum up", "-w", "agent", "--every", "1s"]);
  space.start(["worker"]);
  const page = await visit(space);
  await go(page, "jobs");
  await reaches(page, "failing");
  expect(await page.getByRole("link", { name: /^Started/ }).count()).toBeGreaterThan(0);
});
