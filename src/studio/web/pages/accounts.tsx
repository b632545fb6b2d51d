import type { JSX } from "preact";
import { type Output, useApi } from "../api.js";
import { Pager, usePageOf } from "../controls/table.js";
import { count, dollars, timeOf } from "../format.js";
import { Await, Card, Empty, Figure, Heading } from "../parts.js";

const LIMITS = [
  ["maxUsd", "usd", "Dollars", dollars],
  ["maxCalls", "calls", "Requests", count],
  ["maxTokens", "tokens", "Tokens", count],
] as const;
const PERIODS = { day: "Each day", month: "Each month", total: "In total" };

export function AccountsPage(): JSX.Element {
  const accounts = useApi("accounts", {}, { every: 2000 });
  const shown = usePageOf(accounts.data ?? []);
  return (
    <>
      <Heading title="Accounts" about="Limits on what many runs spend together." />
      <Await of={accounts}>
        {(all) =>
          all.length === 0 ? (
            <Empty title="No accounts yet">
              Add one with <code>awf accounts set NAME --max-usd 5 --per month</code>.
            </Empty>
          ) : (
            <>
              {shown.map((account) => (
                <AccountCard key={account.name} account={account} />
              ))}
              <Pager rows={all.length} />
            </>
          )
        }
      </Await>
    </>
  );
}

function AccountCard({ account }: { account: Output<"accounts">[number] }): JSX.Element {
  const { name, per, limits, spent, held, resetsAt } = account;
  return (
    <Card
      title={name}
      aside={
        <small>
          {PERIODS[per]}
          {resetsAt !== null && `, next from ${timeOf(resetsAt)}`}
        </small>
      }
    >
      <div class="figures padded">
        {LIMITS.map(([cap, key, label, format]) => {
          const [limit, reserved] = [limits[cap], key === "calls" ? 0 : held[key]];
          return (
            <Figure
              key={key}
              name={label}
              value={format(spent[key])}
              of={limit === undefined ? "no limit" : `of ${format(limit)}`}
              share={limit === undefined ? undefined : spent[key] / limit}
              notes={[reserved > 0 && `${format(reserved)} of it is held`]}
            />
          );
        })}
      </div>
    </Card>
  );
}
