/** An amount of spending. `usd` is NaN if a model has no price. */
export interface Cost {
  calls: number;
  tokens: number;
  usd: number;
  /** The part of `tokens` that is replies, and its price. */
  outputTokens: number;
  outputUsd: number;
}

const ZERO: Cost = { calls: 0, tokens: 0, usd: 0, outputTokens: 0, outputUsd: 0 };

/** A total cost, with a breakdown by node. */
export class Tally {
  static readonly NONE = new Tally(ZERO);
  #byNode: Record<string, Cost> | undefined;

  constructor(
    readonly cost: Cost,
    private readonly nodes: ReadonlyMap<string, Cost> = new Map(),
    /** How many of the requests must follow one another, as far as `inRounds` has said so. */
    readonly rounds = 0,
  ) {}

  get byNode(): Readonly<Record<string, Cost>> {
    return (this.#byNode ??= Object.fromEntries(this.nodes));
  }

  plus(other: Tally): Tally {
    return this.combine(other, (a, b) => a + b, this.rounds + other.rounds);
  }

  /** Adds work that happens at the same time. */
  beside(other: Tally): Tally {
    return this.combine(other, (a, b) => a + b);
  }

  inRounds(rounds: number): Tally {
    return new Tally(this.cost, this.nodes, rounds);
  }

  /** Takes the larger of each figure, so the costs by node can add up to more than the total. */
  max(other: Tally): Tally {
    return this.combine(other, Math.max);
  }

  /** The copies happen at the same time. */
  times(count: number): Tally {
    return count === 0 ? Tally.NONE : this.combine(this, (amount) => amount * count);
  }

  /** Attributes the whole cost to one node. */
  attributedTo(node: string): Tally {
    return this.cost.calls === 0
      ? Tally.NONE
      : new Tally(this.cost, new Map([[node, this.cost]]), this.rounds);
  }

  private combine(
    other: Tally,
    join: (a: number, b: number) => number,
    rounds = Math.max(this.rounds, other.rounds),
  ): Tally {
    const both = (a = ZERO, b = ZERO): Cost => ({
      calls: join(a.calls, b.calls),
      tokens: join(a.tokens, b.tokens),
      usd: join(a.usd, b.usd),
      outputTokens: join(a.outputTokens, b.outputTokens),
      outputUsd: join(a.outputUsd, b.outputUsd),
    });
    // A long path adds one node at a time, so only the nodes of the smaller tally are worked out again.
    const [larger, smaller] = this.nodes.size < other.nodes.size ? [other, this] : [this, other];
    const byNode = new Map(larger.nodes);
    for (const [node, cost] of smaller.nodes) byNode.set(node, both(byNode.get(node), cost));
    return new Tally(both(this.cost, other.cost), byNode, rounds);
  }
}
