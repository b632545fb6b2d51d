const TOOLS: Record<string, string> = { resume: "run_resume", cancel: "run_cancel", show: "run_wait" };
const COMMAND = /"?awf (resume|cancel|show) ([\da-f]{12})((?: --[a-z-]+(?: [A-Z]+\b)?)*)"?/g;

/** Names tools where a message names commands. A model with a shell would run those, past the server's ceilings. */
export function inToolTerms(message: string): string {
  return message
    .replace(COMMAND, (_, verb: string, run: string, flags: string) => {
      const retryFailed = flags.includes("--retry-failed") || undefined;
      return `${TOOLS[verb]} ${JSON.stringify({ run, retryFailed })}`;
    })
    .replace(/with: awf runs$/, "with run_list.");
}
