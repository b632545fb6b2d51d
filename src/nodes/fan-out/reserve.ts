import type { Gateway } from "../../models/gateway/gateway.js";
import type { HoldBack } from "../../store/runs/ledger.js";

/** The results that a map has so far. */
export interface Harvest {
  count: number;
  bytes: number;
}

/** The bytes that instructions add to a request, and that a label adds to a result. */
const OVERHEAD = { request: 1024, result: 100 };

/**
 * What a map leaves of each cap: its `share`, or what it would take to reduce its results as a tree if that is more.
 * The estimate uses the token counts seen so far, since upper bounds would leave most of a cap unspent.
 */
export function holdBackFor(share: number, harvest: Harvest, { parts, totals }: Gateway): HoldBack {
  const { maxCalls = 0, maxTokens = 0, maxUsd = 0 } = parts.ledger.caps;
  const { promptBytes, price } = parts.profile;

  return (inFlight) => {
    const resultBytes = harvest.bytes / (harvest.count || 1) + OVERHEAD.result;
    const tree = treeOver(harvest.count + inFlight + 1, resultBytes, promptBytes - OVERHEAD.request);
    const tokensPerByte = totals.calls > 0 ? totals.inputTokens / totals.promptBytes : 1;
    // The last request must still fit at its upper bound, and with room for a reply twice the usual length.
    const input = Math.ceil(
      tree.bytes * tokensPerByte + Math.min(tree.bytes, promptBytes) * Math.max(0, 1 - tokensPerByte),
    );
    const output = Math.ceil(((tree.calls + 1) * totals.outputTokens) / (totals.calls || 1));
    return {
      maxCalls: Math.max(Math.floor(share * maxCalls), tree.calls),
      maxTokens: Math.max(share * maxTokens, input + output),
      maxUsd: maxUsd && Math.max(share * maxUsd, price(input, output) ?? 0),
    };
  };
}

/** The requests and prompt bytes of a tree whose groups are half full, as they are on average. */
function treeOver(count: number, size: number, room: number): { calls: number; bytes: number } {
  const isRoot = count * size <= room || count === 1;
  const calls = isRoot ? 1 : Math.ceil(count / Math.max(2, room / size / 2));
  const above = isRoot ? { calls: 0, bytes: 0 } : treeOver(calls, size, room);
  return { calls: calls + above.calls, bytes: count * size + calls * OVERHEAD.request + above.bytes };
}
