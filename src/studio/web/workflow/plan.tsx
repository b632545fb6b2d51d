import type { JSX } from "preact";
import type { RunForm } from "../../start-endpoints.js";
import { type Output, useApi } from "../api.js";
import { type Column, Table } from "../controls/table.js";
import { count, dollars } from "../format.js";
import { Card } from "../parts.js";

const COLUMNS: Column[] = [
  ["Case", "grow"],
  ["Calls", "number"],
  ["Tokens", "number"],
  ["Cost", "number"],
];

/** While the goal is empty, a few words stand in for it. `auto` chooses its workflow by the goal, so it needs the real one. */
export function PlanCard({ form, needsGoal }: { form: RunForm; needsGoal: boolean }): JSX.Element {
  const lacksGoal = needsGoal && !form.args.goal?.trim();
  const isUnknown = lacksGoal && form.workflow === "auto";
  const args = lacksGoal ? { ...form.args, goal: "A goal of a few words" } : form.args;
  const { data: plan, error } = useApi("plan", isUnknown ? undefined : { ...form, args }, { delay: 400 });
  const model = useApi("model", { thread: form.thread, model: form.options.model }, { delay: 400 }).data;
  const row = (name: string, { calls, tokens, usd }: Output<"plan">["typical"]): string[] => [
    name,
    count(calls),
    count(tokens),
    dollars(usd),
  ];
  return (
    <Card
      title="Plan"
      aside={
        <small>
          {model && (model.isOffline ? "offline, so it only selects sentences" : `on ${model.name}`)}
        </small>
      }
    >
      {error || !plan ? (
        <p class="padded soft">
          {isUnknown
            ? "Type a goal to see the plan, since the goal chooses the workflow."
            : (error ?? "Working it out…")}
        </p>
      ) : (
        <>
          <p class="padded">{plan.summary}</p>
          <Table
            name="The plan's figures"
            kind="plan"
            columns={COLUMNS}
            rows={[
              row("At most", plan),
              row("A typical run", plan.typical),
              ...plan.nodes.map((node) => row(`${node.node}, at most`, node)),
            ]}
          />
          {plan.notes.map((note) => (
            <p key={note} class="padded soft">
              {note}
            </p>
          ))}
        </>
      )}
    </Card>
  );
}
