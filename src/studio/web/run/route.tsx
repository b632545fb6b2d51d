import type { JSX } from "preact";
import type { LiveRun } from "../api.js";
import { count, plural } from "../format.js";
import { Badge, Button, Card } from "../parts.js";

export function RouteCard({ run, onFork }: { run: LiveRun; onFork: (step: string) => void }): JSX.Element {
  const { steps, stepCount, at, activity, status } = run;
  const fork = (step: string): JSX.Element => (
    <Button class="quiet" aria-label={`Fork from ${step}`} onClick={() => onFork(step)}>
      Fork
    </Button>
  );
  const { done = 0, failed = 0, total } = activity?.items ?? {};
  const truncation = stepCount > steps.length ? `the last ${steps.length} of ` : "";
  return (
    <Card title="Route" aside={<small>{truncation + plural(stepCount, "step")}</small>}>
      <div class="newest-last" role="group" aria-label="Steps" tabIndex={0}>
        <ol class="route">
          {steps.map(({ step, from, to, why, overridden, error }) => (
            <li key={step} class={error ? "is-failed" : overridden ? "is-overruling" : ""}>
              <div>
                <b>{from}</b> <span class="soft">→</span> {to}
                {why && <small>{why}</small>}
                {overridden && <small class="refusal">Refused the proposal “{overridden}”</small>}
                {error && <small class="fault">{error}</small>}
              </div>
              {fork(step)}
            </li>
          ))}
          {at && (
            <li class="is-current">
              <div>
                <b>{activity?.node.startsWith(`${at.node}/`) ? activity.node : at.node}</b>{" "}
                <Badge word={status} />
                {activity?.outage && <small class="refusal">{activity.outage.message}</small>}
                {total !== undefined && (
                  <>
                    <progress aria-label="Items" value={done + failed} max={total} />
                    <small>
                      {count(done)} of {count(total)} done{failed > 0 && `, ${count(failed)} failed`}
                    </small>
                  </>
                )}
              </div>
              {fork(at.step)}
            </li>
          )}
        </ol>
      </div>
    </Card>
  );
}
