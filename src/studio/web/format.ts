import { formatUsd } from "../../spec/values.js";

export { plural } from "../../spec/values.js";

export function dollars(usd: number | null): string {
  return usd === null ? "no price" : formatUsd(usd);
}

export function count(amount: number): string {
  return amount.toLocaleString("en");
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 5_400_000 ? `${Math.round(ms / 60_000)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

export function ago(at: number): string {
  const minutes = Math.floor((Date.now() - at) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 1440) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(at).toLocaleDateString("en", { dateStyle: "medium" });
}

/** Turns `maxSteps` into "Max steps". */
export function labelOf(name: string): string {
  return name
    .replace(/(?<=[a-z\d])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)
    .replaceAll("_", " ")
    .replace(/^./, (first) => first.toUpperCase());
}

export function timeOf(at: number, timeZone?: string): string {
  return new Date(at).toLocaleString("en", { dateStyle: "medium", timeStyle: "medium", timeZone });
}

/** Returns a string unchanged, and anything else as indented JSON. */
export function pretty(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}
