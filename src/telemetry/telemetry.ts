import type { ObservedRun, RunObserver, TelemetrySink } from "./observer.js";
import { redactor } from "./redact.js";
import type { TelemetrySettings } from "./settings.js";

/** The logs and traces of one runtime. Their libraries are loaded only when they are needed. */
export class Telemetry {
  #sinks: Promise<TelemetrySink[]> | undefined;

  constructor(private readonly settings: TelemetrySettings) {}

  /** Call this before a run starts: it throws if a file cannot be written or a package is missing. */
  open(): Promise<TelemetrySink[]> {
    this.#sinks ??= this.#open();
    return this.#sinks;
  }

  /** Returns undefined if no sink is listening, so that the run has no overhead. */
  async watch(run: ObservedRun): Promise<RunObserver | undefined> {
    const watches = (await this.open()).flatMap((sink) => sink.watch(run) ?? []);
    if (watches.length < 2) return watches[0];
    return {
      probe(act) {
        const all = watches.map(({ probe }) => probe(act));
        return { ...Object.assign({}, ...all), end: (ending) => all.forEach((one) => one.end(ending)) };
      },
      onEvent: (event) => watches.forEach(({ onEvent }) => onEvent?.(event)),
      end: (result) => watches.forEach(({ end }) => end(result)),
    };
  }

  async close(): Promise<void> {
    const sinks = await this.#sinks?.catch(() => []);
    await Promise.all((sinks ?? []).map((sink) => sink.close()));
  }

  async #open(): Promise<TelemetrySink[]> {
    const { settings } = this;
    const { logLevel, logFormat, logFile, logBodies } = settings;
    const level = logLevel ?? ((logFormat ?? logFile ?? logBodies) ? "info" : "silent");
    const redact = redactor(settings.secrets);
    const traces = await (await import("./traces.js")).openTraces(settings, redact);
    const sinks = traces ? [traces] : [];
    if (level === "silent") return sinks;
    return [...sinks, (await import("./log.js")).openLog({ ...settings, logLevel: level }, redact)];
  }
}
