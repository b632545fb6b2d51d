// Drives the built studio in a real browser.
import type { Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";
import { launchBrowser } from "../support/browser.js";
import type { workspace } from "../support/command.js";
import { studio } from "../support/studio.js";

/** A test fails if its page throws, or asks any other host for anything. */
export async function newTab(origin: string, options = {}) {
  const browser = await launchBrowser();
  const page = await browser.newPage(options);
  const faults: string[] = [];
  page.setDefaultTimeout(20_000);
  page.on("pageerror", ({ message }) => faults.push(message));
  page.on("request", (request) => request.url().includes(origin) || faults.push(request.url()));
  page.on("console", (message) => /Content.Security/.test(message.text()) && faults.push(message.text()));
  onTestFinished(async () => {
    await browser.close();
    expect(faults).toEqual([]);
  });
  return page;
}

export async function visit(space: ReturnType<typeof workspace>, options = {}) {
  const { url, origin } = await studio(space);
  const page = await newTab(origin, options);
  await page.goto(url);
  await page.getByRole("heading", { name: "Runs", exact: true }).waitFor();
  return page;
}

export const go = (page: Page, path: string) =>
  page.evaluate(`location.hash = ${JSON.stringify(`#/${path}`)}`);
export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
export const press = (page: Page, name: string) => button(page, name).click();
/** The search box of the page that is being left also has "goal" in its label. */
export const goalField = (page: Page) => page.getByLabel(/^Goal/);
export const reaches = (page: Page, status: string) => page.getByRole("status").getByText(status).waitFor();
export const card = (page: Page, name: string) => page.getByRole("region", { name, exact: true });

/** Runs the command, and returns the id of its run. */
export async function runIn(space: ReturnType<typeof workspace>, ...args: string[]): Promise<string> {
  const { stdout, stderr } = await space.awf([...args, "--json"]);
  const { run } = JSON.parse(stdout || "{}");
  if (!run) throw new Error(stdout + stderr);
  return run;
}
