import { parse } from "../spec/errors.js";
import { type Fields, objectOf, validatorOf } from "../spec/fields.js";
import type { Work } from "../spec/schema.js";
import { fill } from "../spec/template.js";
import { agentExecutor } from "./agent.js";
import { mapExecutor } from "./map.js";
import type { Executor, Services } from "./step.js";

/** The executor for a piece of work. Its result is the value of the one field, or an object with all of them. */
export function executorFor(work: Work, fields: Fields, services: Services): Executor {
  const types = Object.values(fields);
  const type = types.length > 1 ? { ...objectOf(fields), additionalProperties: true } : types[0];
  const execute = uncheckedExecutor(work, fields, services);
  if (!type) return execute;
  const validator = validatorOf(type);
  const what = `does not fit ${Object.keys(fields).join(", ")}`;
  return async (step) => {
    const result = await execute(step);
    const parsed = parse(validator, result, "bad_value", `The result of ${step.node} ${what}`);
    return work.each ? result : parsed;
  };
}

function uncheckedExecutor(work: Work, fields: Fields, services: Services): Executor {
  const { agent, tool, args, each } = work;
  if (typeof agent === "object") return agentExecutor(work, agent, fields, services);
  if (tool !== undefined) {
    return ({ scope, path, isItem }) =>
      services.gate.call(tool, args ? fill(args, scope) : scope, `${path}/1`, { endsStep: !isItem });
  }
  if (each)
    return mapExecutor(
      work,
      executorFor(each, each.returns ? { result: each.returns } : {}, services),
      services,
    );
  return async () => undefined;
}
