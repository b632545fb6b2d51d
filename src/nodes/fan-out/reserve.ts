import type { Gateway } from "../../models/gateway/gateway.js";
import type { HoldBack } from "../../store/runs/ledger.js";

/** The number and total size of a map's results so far. */
export interface ResultTotals {
  count: number;
  bytes: number;
}

/** The bytes that instructions add to a request, and that a label adds to a result. */
const OVERHEAD = { request: 1024, result: 100 };

/**
 * Returns how much of each cap a map leaves for later nodes: `share` of it, or the cost of reducing the results
 * as a tree if that is more. It uses the token counts so far, since upper bounds would leave most of a cap unspent.
 */
export function holdBackFor(share: number, soFar: ResultTotals, { deps, totals }: Gateway): HoldBack {
  const { maxCalls = 0, maxTokens = 0, maxUsd = 0 } = deps.ledger.caps;
  const { promptBytes, price } = deps.profile;

  return (inFlight) => {
    const resultBytes = soFar.bytes / (soFar.count || 1) + OVERHEAD.result;
    const tree = treeCost(soFar.count + inFlight + 1, resultBytes, promptBytes - OVERHEAD.request);
    const tokensPerByte = totals.calls > 0 ? totals.inputTokens / totals.promptBytes : 1;
    // The last request must still fit at its upper bound, and with room for a reply twice the usual length.
    const margin = Math.min(tree.bytes, promptBytes) * Math.max(0, 1 - tokensPerByte);
    const input = Math.ceil(tree.bytes * tokensPerByte + margin);
    const output = Math.ceil(((tree.calls + 1) * totals.outputTokens) / (totals.calls || 1));
    return {
      maxCalls: Math.max(Math.floor(share * maxCalls), tree.calls),
      maxTokens: Math.max(share * maxTokens, input + output),
      maxUsd: maxUsd && Math.max(share * maxUsd, price(input, output) ?? 0),
    };
  };
}

/** Estimates the requests and prompt bytes of a reduction tree. On average, its batches are half full. */
function treeCost(count: number, size: number, room: number): { calls: number; bytes: number } {
  const isRoot = count * size <= room || count === 1;
  const calls = isRoot ? 1 : Math.ceil(count / Math.max(2, room / size / 2));
  const above = isRoot ? { calls: 0, bytes: 0 } : treeCost(calls, size, room);
  return { calls: calls + above.calls, bytes: count * size + calls * OVERHEAD.request + above.bytes };
}
