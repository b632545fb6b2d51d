import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { call, type Output, useAction, useApi } from "../api.js";
import { ago, plural } from "../format.js";
import { Await, Badge, Choice, Empty, Form, Heading, Problem, Search, Verbatim } from "../parts.js";

const PAGE = 50;
const SHORT = 240;

export function MemoryPage(): JSX.Element {
  const [chosen, setChosen] = useState<string>();
  const [matching, setMatching] = useState("");
  const [text, setText] = useState("");
  const [limit, setLimit] = useState(PAGE);
  const usual = useApi("defaults", {}).data?.namespace ?? "default";
  const namespace = chosen ?? usual;
  const spaces = useApi("namespaces", {}, { every: 5000 }).data ?? [];
  const facts = useApi("memory", { namespace, matching, limit }, { every: 5000 });
  const { act, error, isBusy } = useAction();
  const add = (): void =>
    act(() =>
      call("addMemory", { namespace, text })
        .then(() => setText(""))
        .then(facts.reload),
    );
  const forget = (id: number): void => act(() => call("forgetMemory", { namespace, id }).then(facts.reload));
  return (
    <>
      <Heading title="Memory" about="The facts that agents remember across threads." />
      <div class="row filters">
        <Search name="Search facts" value={matching} onInput={setMatching} />
        <Choice
          name="Namespace"
          value={namespace}
          onChange={setChosen}
          options={Array.from(
            new Set([usual, namespace, ...spaces.map((space) => space.namespace)]),
            (name) => [name, `Namespace: ${name}`],
          )}
        />
      </div>
      <Problem error={error} />
      <Await of={facts}>
        {(all) =>
          all.length === 0 ? (
            <Empty title={matching ? "No fact matches" : "Nothing is remembered here yet"}>
              {matching
                ? "The search goes by whole words."
                : "Agents store facts as they work, and you can add one below."}
            </Empty>
          ) : (
            <div class="card">
              <ul class="facts">
                {all.map((fact) => (
                  <FactRow key={fact.id} fact={fact} onForget={() => forget(fact.id)} />
                ))}
              </ul>
              {all.length === limit && (
                <div class="pager">
                  <button type="button" onClick={() => setLimit(limit + PAGE)}>
                    Show more
                  </button>
                </div>
              )}
            </div>
          )
        }
      </Await>
      <Form kind="row filters" onSubmit={add}>
        <input
          aria-label="A new fact"
          placeholder="A new fact, in words that stand on their own"
          required
          pattern=".*\S.*"
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
        <button type="submit" aria-disabled={isBusy}>
          Remember
        </button>
      </Form>
    </>
  );
}

function FactRow({ fact, onForget }: { fact: Output<"addMemory">; onForget: () => void }): JSX.Element {
  const [isSure, setSure] = useState(false);
  const { id, text, kind, importance, uses, source, createdAt } = fact;
  return (
    <li>
      <div>
        {text.length <= SHORT ? (
          <p>{text}</p>
        ) : (
          <details>
            <summary>{text.slice(0, SHORT)}…</summary>
            <Verbatim text={text} />
          </details>
        )}
        <small>
          <Badge word={kind} /> #{id} · importance {importance} · {plural(uses, "use")} · from {source} ·{" "}
          {ago(createdAt)}
        </small>
      </div>
      <button
        type="button"
        class={isSure ? "danger" : ""}
        // The second half of a double click is no answer.
        onClick={({ detail }) => (isSure ? detail < 2 && onForget() : setSure(true))}
        onBlur={() => setSure(false)}
      >
        {isSure ? "Forget for good?" : "Forget"}
      </button>
    </li>
  );
}
