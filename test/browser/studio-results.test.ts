// Tables, failures, figures, evaluations and citations.
import { readFileSync } from "node:fs";
import { expect, it, onTestFinished } from "vitest";
import { batchServer } from "../support/batch-server.js";
import { workspace } from "../support/command.js";
import { endpoint, never, refusal } from "../support/endpoint.js";
import { soon } from "../support/mcp.js";
import { gate } from "../support/scratch.js";
import { card, go, goalField, press, reaches, runIn, visit } from "./pages.js";

it("takes an uploaded table through a sample and a whole run to a sorted, filtered download", async () => {
  const page = await visit(workspace());
  await go(page, "workflows/extract");
  const buffer = Buffer.from("\uFEFFid;text\r\n9;<b>green tea</b>\r\n10;black tea\r\n3;jam\r\n");
  await page
    .locator('input[type="file"]')
    .first()
    .setInputFiles({ name: "menu (1).csv", mimeType: "text/csv", buffer });
  await soon(async () =>
    expect(await page.getByLabel("Items", { exact: true }).inputValue()).toMatch(/uploads.*menu/),
  );
  await page.getByLabel("Schema").fill("kind: food|drink");
  await page.getByLabel("Sample").fill("2");
  await card(page, "Plan")
    .getByText(/about 2 calls/)
    .waitFor();
  await press(page, "Start the run");
  const output = card(page, "Output");
  await output.getByText(/a sample of 2 of 3 items/).waitFor();
  await press(page, "Run all 3 items");
  await output.getByText("3 rows", { exact: true }).waitFor();
  const whole = page.url();
  await page.goBack();
  await press(page, "Run all 3 items");
  await output.getByText("3 rows", { exact: true }).waitFor();
  expect(page.url()).toBe(whole);
  await page.getByLabel("Filter the rows").fill("TEA");
  await press(page, "id");
  await press(page, "id ↑");
  const rows = ["10black teadrink", "9<b>green tea</b>drink"];
  await soon(async () => expect(await output.locator("tbody tr").allTextContents()).toEqual(rows));
  // Firefox saves the file, but does not tell the test.
  if (process.env.FIREFOX) return;
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download .csv")]);
  expect(readFileSync(await download.path(), "utf8")).toMatch(/10.black tea.*\s+9.<b>green tea.*\s*$/);
});

it("opens a failed item's call from its failure, retries it, and says that it was replaced", async () => {
  let isBroken = true;
  const { baseUrl } = await endpoint(({ prompt }) => (isBroken && prompt.includes("Bananas") ? "" : "Fine."));
  const space = workspace({ "in/a.txt": "Apples", "in/b.txt": "Bananas" }, { AWF_BASE_URL: baseUrl });
  const run = await runIn(space, "run", "Sum up", "-w", "map-reduce", "--items", "in");
  const page = await visit(space);
  await go(page, `runs/${run}?calls=Failed`);
  await card(page, "Timeline").getByText("b.txt").first().waitFor();
  await card(page, "1 failure").getByRole("button", { name: "b.txt" }).click();
  await page.getByRole("dialog").getByText("Bananas").waitFor();
  isBroken = false;
  // The answer to the retry is held back until another dialog is open.
  const otherDialog = gate();
  await page.route("**/api/resume", async (route) => {
    const response = await route.fetch();
    await otherDialog.opened;
    await route.fulfill({ response });
  });
  await page.getByRole("dialog").getByRole("button", { name: "Try all that failed again" }).click();
  await reaches(page, "done");
  await go(page, `runs/${run}`);
  // The list of failed calls stays on the page until the whole list has arrived.
  await card(page, "Timeline").getByRole("row", { name: "a.txt" }).waitFor();
  await card(page, "Timeline").getByRole("row", { name: "b.txt" }).first().getByRole("button").click();
  await page.getByRole("dialog").getByText("A later attempt has replaced").waitFor();
  const answered = page.waitForResponse("**/api/resume");
  otherDialog.open();
  await answered;
  await page.waitForResponse("**/api/progress");
  expect(await page.getByRole("dialog").getByText("A later attempt has replaced").isVisible()).toBe(true);
});

it("tells what is held from what is spent, on the run and on Usage", async () => {
  const { baseUrl, requests } = await endpoint(never);
  const page = await visit(workspace({}, { AWF_BASE_URL: baseUrl, AWF_MODEL: "gpt-4o" }));
  await go(page, "workflows/agent");
  await goalField(page).fill("Wait.");
  await press(page, "Start the run");
  await soon(() => expect(requests).toHaveLength(1));
  await press(page, "Cancel");
  await reaches(page, "cancelled");
  const held = page.getByText(/^\$0\.\d+ more is held/);
  const onRun = await held.textContent();
  await go(page, "usage");
  await card(page, "Tokens by model").waitFor();
  expect(await held.textContent()).toBe(onRun);
});

it("keeps the stars, underscores and line breaks of an output", async () => {
  const { baseUrl } = await endpoint(() => "2*3*4 is in __init__.py\nMain Street 1\n**Bold**");
  const space = workspace({}, { AWF_BASE_URL: baseUrl });
  const run = await runIn(space, "run", "Where?", "-w", "agent");
  const page = await visit(space);
  await go(page, `runs/${run}`);
  expect((await page.locator(".prose").innerText()).trim()).toBe(
    "2*3*4 is in __init__.py\nMain Street 1\nBold",
  );
  await press(page, "Raw");
  await card(page, "Output").getByText("**Bold**").waitFor();
});

it("plots an evaluation's variants, and opens the cases that changed", async () => {
  const { baseUrl } = await endpoint(({ prompt }) => (prompt.includes("Think: crash") ? "bug" : "billing"));
  const space = workspace(
    { "cases.csv": "text,label\ncharge,billing\ncrash,bug" },
    { AWF_BASE_URL: baseUrl },
  );
  const goals = ["--goal", "Guess: {{text}}", "--goal", "Think: {{text}}"];
  const run = await runIn(space, "eval", "cases.csv", "--expect", "label", ...goals);
  const page = await visit(space);
  await go(page, `runs/${run}`);
  await page.locator("summary", { hasText: "goal 1: 0 · goal 2: 1" }).click();
  await card(page, "Output").getByText(/crash/).first().waitFor();
  expect(await page.locator(".plot circle").count()).toBe(2);
  expect(await card(page, "Output").locator("details").count()).toBe(1);
});

it("opens a citation to its passage", async () => {
  const space = workspace({ "docs/lease.md": "The rent is due monthly. The notice period is ninety days." });
  const run = await runIn(space, "run", "What is the notice period?", "--docs", "docs");
  const page = await visit(space);
  await go(page, `runs/${run}`);
  await page.locator(".prose").getByRole("button", { name: "lease.md" }).first().click();
  await page.getByRole("dialog").locator("mark", { hasText: "ninety days" }).waitFor();
});

it("shows a run that waits for a batch, until that ends", async () => {
  const server = await batchServer({ respond: () => "Fine.", endsAtOnce: false });
  onTestFinished(server.close);
  const { provider, baseUrl, apiKey, model } = server.settings("openai");
  const env = { AWF_PROVIDER: provider, AWF_BASE_URL: baseUrl, AWF_API_KEY: apiKey, AWF_MODEL: model };
  const page = await visit(workspace({}, env));
  await go(page, "workflows/agent");
  await goalField(page).fill("Take your time.");
  await page.getByText("Options", { exact: true }).click();
  await page.getByLabel("Batch", { exact: true }).selectOption("true");
  await press(page, "Start the run");
  await card(page, "Waiting for a batch").getByRole("progressbar").waitFor();
  await soon(() => expect(server.open()).toHaveLength(1));
  server.end();
  await card(page, "Output").getByText("Fine.").waitFor();
});

it("shows a run that waits for an endpoint that is down", async () => {
  let answered = 0;
  const { baseUrl } = await endpoint(() =>
    answered++ === 0 ? "A draft." : refusal("Down for repairs", 503),
  );
  const page = await visit(workspace({ "awf.yaml": "outageTimeout: 60" }, { AWF_BASE_URL: baseUrl }));
  await go(page, "workflows/refine");
  await goalField(page).fill("Hello.");
  await press(page, "Start the run");
  await card(page, "Waiting for the endpoint").getByText(/503/).waitFor();
});

it("lists every one of 15 agents on Usage, with a total that adds up", async () => {
  const names = Array.from({ length: 15 }, (_, index) => `helper${index}`);
  const space = workspace(
    Object.fromEntries(
      names.map((name) => [`agents/${name}.md`, `---\nname: ${name}\ndescription: Helps.\n---\nHelp.`]),
    ),
  );
  await runIn(
    space,
    "run",
    "Say hello to all.",
    "-w",
    "pipeline",
    ...names.flatMap((name) => ["--agents", name]),
  );
  const page = await visit(space);
  await go(page, "usage");
  const calls = card(page, "Tokens by agent").locator("td:nth-child(2)");
  await soon(async () => expect(await calls.allTextContents()).toEqual([...Array(15).fill("1"), "15"]));
});
