import { checkCapsEnforceable, type Profile } from "../../models/profile.js";
import { AwfError, messageOf } from "../../spec/errors.js";
import type { RunOptions } from "../../store/runs/run.js";
import type { Store } from "../../store/store.js";
import type { RunDeps } from "../dependencies.js";

/**
 * The account that a run is charged to: the one that the caller names, or else the one that the run has, or else the
 * one in the settings. A guest has the server's, and can neither name another nor take a run off its own.
 */
export function accountFor(
  { caller, settings }: Pick<RunDeps, "caller" | "settings">,
  { given, stored }: { given?: string; stored?: string },
): string | undefined {
  if (caller.kind === "operator") return given ?? stored ?? settings.account;
  if (given !== undefined && given !== settings.account)
    throw new AwfError("refused", "Only this server's operator can choose the account.");
  if (stored !== undefined && stored !== (settings.account ?? stored))
    throw new AwfError("refused", "The run belongs to another account than this server's.");
  return settings.account ?? stored;
}

/** Throws if a run's account does not exist, or if its caps or its account cannot be enforced for these models. */
export async function checkLimitsEnforceable(
  { accounts }: Store,
  profiles: readonly Profile[],
  { caps, account }: Pick<RunOptions, "caps" | "account">,
): Promise<void> {
  for (const profile of profiles) checkCapsEnforceable(profile, caps);
  if (account === undefined) return;
  const { limits } = await accounts.get(account);
  try {
    for (const profile of profiles) checkCapsEnforceable(profile, limits);
  } catch (error) {
    throw new AwfError("bad_input", `The account "${account}" acts as a cap on the run. ${messageOf(error)}`);
  }
}
