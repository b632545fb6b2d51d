import { StateUpdate } from "../spec/data/update.js";
import { fanOut } from "./fan-out/fan-out.js";
import { type Executor, type ExecutorDeps, newProgress } from "./step.js";

/** Runs the branches concurrently. Each sees the state as it was before any of them started. */
export function parallelExecutor({ work, services, inner }: ExecutorDeps<"parallel">): Executor {
  const branches = Object.entries(work.parallel).map(([name, branch]) => ({
    name,
    branch,
    execute: inner(branch),
  }));
  const items = branches.map(({ name }) => ({ name }));

  return (step) =>
    fanOut({ work, services, step }, items, (index) => {
      const { name, branch, execute } = branches[index] as (typeof branches)[number];
      const within = [...step.within, step.node];
      const own = { ...step, node: name, path: `${step.path}/${name}`, within, progress: newProgress() };
      const run = async (): Promise<unknown> => {
        const value = await execute(own);
        Object.assign(step.progress.writes, new StateUpdate({}).store(branch, value).writes);
        return value;
      };
      return { name: branch.agent?.name ?? name, step: own, run };
    });
}
