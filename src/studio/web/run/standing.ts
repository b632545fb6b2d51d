import { useState } from "preact/hooks";
import { useApi } from "../api.js";

/** Even a run that has stopped can be taken on by another process. */
export function useStanding(run: string | undefined): ReturnType<typeof useApi<"progress">> {
  const [isRunning, setRunning] = useState(true);
  const standing = useApi("progress", run === undefined ? undefined : { run }, {
    every: isRunning ? 300 : 1500,
  });
  if (standing.data && isRunning !== (standing.data.status === "running")) setRunning(!isRunning);
  return standing;
}
