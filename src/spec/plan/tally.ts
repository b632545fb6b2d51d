/** An amount of spending. `usd` is NaN if a model has no price. */
export interface Cost {
  calls: number;
  tokens: number;
  usd: number;
}

const ZERO: Cost = { calls: 0, tokens: 0, usd: 0 };

/** A total cost, with a breakdown by node. */
export class Tally {
  static readonly NONE = new Tally(ZERO);

  constructor(
    readonly cost: Cost,
    readonly byNode: Readonly<Record<string, Cost>> = {},
  ) {}

  plus(other: Tally): Tally {
    return this.combine(other, (a, b) => a + b);
  }

  /** Takes the larger of each figure, so the costs by node can add up to more than the total. */
  max(other: Tally): Tally {
    return this.combine(other, Math.max);
  }

  times(count: number): Tally {
    return count === 0 ? Tally.NONE : this.combine(this, (amount) => amount * count);
  }

  /** Attributes the whole cost to one node. */
  attributedTo(node: string): Tally {
    return this.cost.calls === 0 ? Tally.NONE : new Tally(this.cost, { [node]: this.cost });
  }

  private combine(other: Tally, join: (a: number, b: number) => number): Tally {
    const both = (a = ZERO, b = ZERO): Cost => ({
      calls: join(a.calls, b.calls),
      tokens: join(a.tokens, b.tokens),
      usd: join(a.usd, b.usd),
    });
    const nodes = Object.keys({ ...this.byNode, ...other.byNode });
    const byNode = nodes.map((node) => [node, both(this.byNode[node], other.byNode[node])]);
    return new Tally(both(this.cost, other.cost), Object.fromEntries(byNode));
  }
}
