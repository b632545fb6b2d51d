import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { call, type Output, useAction, useApi } from "../api.js";
import { ago, plural } from "../format.js";
import { Alert, Await, Badge, Button, Choice, Empty, Form, Heading, TextInput, Verbatim } from "../parts.js";

const PAGE_SIZE = 50;
const PREVIEW_LENGTH = 240;

export function MemoryPage(): JSX.Element {
  const [chosen, setChosen] = useState<string>();
  const [matching, setMatching] = useState("");
  const [text, setText] = useState("");
  const [limit, setLimit] = useState(PAGE_SIZE);
  const defaultNamespace = useApi("defaults", {}).data?.namespace ?? "default";
  const namespace = chosen ?? defaultNamespace;
  const spaces = useApi("namespaces", {}, { every: 5000 }).data ?? [];
  const names = new Set([defaultNamespace, namespace, ...spaces.map((space) => space.namespace)]);
  const facts = useApi("memory", { namespace, matching, limit }, { every: 5000 });
  const { act, error, isBusy } = useAction();
  const add = async (): Promise<void> => {
    await call("addMemory", { namespace, text });
    setText("");
    facts.reload();
  };
  const forget = (id: number): void => act(() => call("forgetMemory", { namespace, id }).then(facts.reload));
  return (
    <>
      <Heading title="Memory" about="The facts that agents remember across threads." />
      <div class="row filters">
        <TextInput isSearch name="Search facts" value={matching} onChange={setMatching} />
        <Choice
          name="Namespace"
          value={namespace}
          onChange={setChosen}
          options={[...names]}
          label={(name) => `Namespace: ${name}`}
        />
      </div>
      <Alert error={error} />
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
                  <Button onClick={() => setLimit(limit + PAGE_SIZE)}>Show more</Button>
                </div>
              )}
            </div>
          )
        }
      </Await>
      <Form kind="row filters" onSubmit={() => act(add)}>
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
  const [isConfirming, setConfirming] = useState(false);
  const { id, text, kind, importance, uses, source, createdAt } = fact;
  return (
    <li>
      <div>
        {text.length <= PREVIEW_LENGTH ? (
          <p>{text}</p>
        ) : (
          <details>
            <summary>{text.slice(0, PREVIEW_LENGTH)}…</summary>
            <Verbatim text={text} />
          </details>
        )}
        <small>
          <Badge word={kind} /> #{id} · importance {importance} · {plural(uses, "use")} · from {source} ·{" "}
          {ago(createdAt)}
        </small>
      </div>
      <Button
        class={isConfirming ? "danger" : ""}
        // The second click of a double click does not count as confirmation.
        onClick={({ detail }) => (isConfirming ? detail < 2 && onForget() : setConfirming(true))}
        onBlur={() => setConfirming(false)}
      >
        {isConfirming ? "Forget for good?" : "Forget"}
      </Button>
    </li>
  );
}
