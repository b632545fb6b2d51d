/** Converts the catalog to an A2A agent card, and a run to an A2A task. */

import { AgentCard, Task, TaskState } from "@a2a-js/sdk";
import type { Api } from "../../api/api.js";
import { workflowSignature } from "../../api/arguments.js";
import { VERSION } from "../../files/package.js";
import { isStalled } from "../../runs/verdict.js";
import { isUnfinished, type Result, type Status, type Verdict } from "../../spec/run/result.js";
import type { Run } from "../../store/runs/run.js";
import { partOf } from "../../tools/remote/a2a-parts.js";
import { messageFor, textField } from "../message.js";

/** Only `done` counts as completed. An incomplete run is a failed task, with the work so far as its artifact. */
const STATES: Record<Status, TaskState> = {
  running: TaskState.TASK_STATE_WORKING,
  done: TaskState.TASK_STATE_COMPLETED,
  partial: TaskState.TASK_STATE_FAILED,
  exhausted: TaskState.TASK_STATE_FAILED,
  failed: TaskState.TASK_STATE_FAILED,
  cancelled: TaskState.TASK_STATE_CANCELED,
  waiting: TaskState.TASK_STATE_INPUT_REQUIRED,
  interrupted: TaskState.TASK_STATE_INPUT_REQUIRED,
};

export function stateOf({ status, code }: Verdict): TaskState {
  return code === "queued" ? TaskState.TASK_STATE_SUBMITTED : STATES[status];
}

export function isWorking(result: Result): boolean {
  return result.status === "running" || isStalled(result);
}

export function taskOf(result: Result, { updatedAt, activity }: Run): Task {
  const { output, route: _route, ...awf } = result;
  const { run: id, thread: contextId } = result;
  const text = isWorking(result)
    ? activity && (activity.outage?.message ?? `At ${activity.node}`)
    : messageFor(result);
  const message = text && {
    messageId: `${id}-${updatedAt}`,
    taskId: id,
    contextId,
    role: "ROLE_AGENT",
    parts: [partOf(text)],
  };
  const hasArtifact = output !== null && !isUnfinished(result);
  return Task.fromJSON({
    id,
    contextId,
    status: {
      state: isStalled(result) ? STATES.running : stateOf(result),
      message: message || undefined,
      timestamp: new Date(updatedAt).toISOString(),
    },
    artifacts: hasArtifact ? [{ artifactId: "output", name: "output", parts: [partOf(output)] }] : [],
    metadata: { awf },
  });
}

export async function cardOf(api: Api, published: readonly string[], url: string): Promise<AgentCard> {
  const skills = await Promise.all(
    published.map(async (id) => {
      const entry = await api.workflows.get(id);
      const { description, required } = workflowSignature(entry);
      const data = required.filter((field) => field !== textField(entry));
      const needs = data.length > 0 ? ` It needs data with: ${data.join(", ")}.` : "";
      return { id, name: id, description: `${description || id}${needs}`, tags: ["workflow"] };
    }),
  );
  const modes = ["text/plain", "application/json"];
  const interfaceOf = (protocolVersion: string): object => ({
    url,
    protocolBinding: "JSONRPC",
    protocolVersion,
  });
  return AgentCard.fromJSON({
    name: "awf",
    description: `Runs workflows. A message's metadata.skill chooses one, and by default it is ${published[0]}.`,
    version: VERSION,
    supportedInterfaces: ["1.0", "0.3"].map(interfaceOf),
    capabilities: { streaming: true, pushNotifications: false },
    defaultInputModes: modes,
    defaultOutputModes: modes,
    skills,
    ...(api.settings.serverToken && {
      securitySchemes: { token: { httpAuthSecurityScheme: { scheme: "Bearer" } } },
      securityRequirements: [{ schemes: { token: { list: [] } } }],
    }),
  });
}
