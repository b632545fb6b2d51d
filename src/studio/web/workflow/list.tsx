import type { JSX } from "preact";
import { linkTo } from "../address.js";
import { useApi } from "../api.js";
import { Await, Badge, Heading } from "../parts.js";

export function WorkflowsPage(): JSX.Element {
  const workflows = useApi("workflows", {});
  const about = (
    <>
      Choose one to see its graph and its plan, and to run it. <code>awf init</code> starts one of your own.
    </>
  );
  return (
    <>
      <Heading title="Workflows" about={about} />
      <Await of={workflows}>
        {(all) => (
          <ul class="tiles">
            {all
              .toSorted((a, b) => Number(a.source === "built-in") - Number(b.source === "built-in"))
              .map(({ name, description, source, error }) => (
                <li key={name}>
                  <a class="card" href={linkTo("workflows", name)}>
                    <h2>
                      {name} {source !== "built-in" && <span class="badge">yours</span>}{" "}
                      {error && <Badge word="broken" />}
                    </h2>
                    <p class={error ? "fault" : "soft"}>{error ?? description}</p>
                  </a>
                </li>
              ))}
          </ul>
        )}
      </Await>
    </>
  );
}
