import { AwfError } from "../spec/errors.js";

/** The packages that only some features need, and that the user installs for them. */
const PACKAGES = {
  Postgres: "pg@8 bullmq@6.9",
  Anthropic: "@langchain/anthropic@1",
  "A local search model": "@huggingface/transformers@4",
  A2A: "@a2a-js/sdk@1.3",
  OpenTelemetry:
    "@opentelemetry/api@1.9 @opentelemetry/sdk-trace-base@2 @opentelemetry/resources@2 @opentelemetry/exporter-trace-otlp-http@0.223",
};

/** Returns a `catch` handler for a feature's import, whose error tells the user what to install. */
export function missingPackageHandler(
  feature: keyof typeof PACKAGES,
): (error: NodeJS.ErrnoException) => never {
  return (error) => {
    if (!error.code?.endsWith("MODULE_NOT_FOUND")) throw error;
    const message = `${feature} needs a package that is not installed. Install it in the same project as awf: npm install ${PACKAGES[feature]}`;
    throw new AwfError("bad_setting", message, { cause: error });
  };
}
