import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium, firefox } from "playwright-core";

/** Chromium is found on PATH, or named by CHROMIUM. */
export function launchChromium() {
  const executablePath =
    process.env.CHROMIUM ??
    ["chromium", "chromium-browser", "google-chrome"]
      .flatMap((name) => (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name)))
      .find(existsSync);
  if (!executablePath) throw new Error("Install Chromium, or set CHROMIUM to its path.");
  return chromium.launch({ executablePath });
}

/** The Firefox whose path is in FIREFOX, or else Chromium. playwright-core is pinned, since 1.66 sends a command that Firefox 153 lacks. */
export function launchBrowser() {
  const executablePath = process.env.FIREFOX;
  return executablePath ? firefox.launch({ channel: "moz-firefox", executablePath }) : launchChromium();
}
