import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { PAGE_SIZE } from "../../limits.js";
import { setParams, usePage, useParam } from "../address.js";
import { call, type Output, useApi } from "../api.js";
import { Action, useTask } from "../controls/action.js";
import { SchemaFields } from "../controls/fields.js";
import { Form } from "../controls/form.js";
import { Pager, usePageOf } from "../controls/table.js";
import { ago, plural, timeOf } from "../format.js";
import { Alert, Await, Badge, Card, Choice, Empty, Heading, TextInput, Verbatim } from "../parts.js";
import { useDraft } from "../storage.js";

const PREVIEW_LENGTH = 240;
const NEW_FACT = {
  text: { type: "string", title: "A new fact", description: "In words that stand on their own" },
} as const;

type Fact = Output<"addMemory">;

export function MemoryPage(): JSX.Element {
  const usual = useApi("defaultNamespace", {}).data ?? "default";
  const [namespace, matching, page] = [useParam("namespace", usual), useParam("matching"), usePage()];
  const spaces = useApi("namespaces", {}, { every: 5000 }).data ?? [];
  const names = new Set([usual, namespace, ...spaces.map((space) => space.namespace)]);
  const facts = useApi("memory", { namespace, matching, limit: page * PAGE_SIZE + 1 });
  const shown = usePageOf(facts.data ?? []);
  const [draft, setDraft] = useDraft<Record<string, string>>(["fact"], {});
  const task = useTask();
  const add = async (): Promise<void> => {
    await call("addMemory", { namespace, text: draft.text ?? "" });
    setDraft({});
    facts.reload();
  };
  return (
    <>
      <Heading title="Memory" about="The facts that agents remember across threads." />
      <div class="row filters">
        <TextInput
          isSearch
          name="Search facts"
          value={matching}
          onChange={(text) => setParams({ matching: text, page: "" })}
        />
        <Choice
          name="Namespace"
          value={namespace}
          onChange={(name) => setParams({ namespace: name, page: "" })}
          options={[...names]}
          label={(name) => `Namespace: ${name}`}
        />
      </div>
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
                {shown.map((fact) => (
                  <FactRow key={`${namespace} ${fact.id}`} fact={fact} namespace={namespace} />
                ))}
              </ul>
              <Pager hasMore={all.length > page * PAGE_SIZE} />
            </div>
          )
        }
      </Await>
      <Card title="Add a fact">
        <Form task={task} onSubmit={add} names={["text"]} footer={<Action task={task}>Remember</Action>}>
          <SchemaFields fields={NEW_FACT} values={draft} onChange={setDraft} />
        </Form>
      </Card>
    </>
  );
}

/** A fact that is forgotten keeps its row, so that the next one does not move under the pointer. */
function FactRow({ fact, namespace }: { fact: Fact; namespace: string }): JSX.Element {
  const { id, text, kind, importance, uses, source, createdAt } = fact;
  const [forgottenAt, setForgottenAt] = useState<number>();
  const task = useTask();
  const forget = (): Promise<void> =>
    call("forgetMemory", { namespace, id }).then(() => setForgottenAt(Date.now()));
  return (
    <li class={forgottenAt ? "is-forgotten" : ""}>
      <div>
        {text.length <= PREVIEW_LENGTH ? (
          <p>{text}</p>
        ) : (
          <details>
            <summary>{text.slice(0, PREVIEW_LENGTH)}…</summary>
            <Verbatim text={text} />
          </details>
        )}
        <small role="status">
          <Badge word={kind} />{" "}
          {forgottenAt
            ? `You had it forgotten at ${timeOf(forgottenAt)}.`
            : `#${id} · importance ${importance} · ${plural(uses, "use")} · from ${source} · ${ago(createdAt)}`}
        </small>
        <Alert error={task.error?.message} />
      </div>
      <Action task={task} work={forget} confirm="Forget for good?" isSpent={forgottenAt !== undefined}>
        Forget
      </Action>
    </li>
  );
}
