import type { Engine } from "../../api/open.js";
import { locate, statOf } from "../../files/text.js";
import { checkDocuments } from "../../memory/documents.js";
import { allowedCaps } from "../../settings/caller.js";
import type { Context } from "../../settings/run-context.js";
import { checkVaultWrite } from "../../settings/run-context.js";
import { AwfError } from "../../spec/errors.js";
import { layered } from "../../spec/permissions.js";
import type { Spec } from "../../spec/schema.js";
import type { RunOptions } from "../../store/runs/run.js";
import type { Reach } from "../../tools/built-in/list.js";

export function toolReach(context: Context, { settings, place }: Pick<Engine, "settings" | "place">): Reach {
  const located = (key: "docs" | "vault"): string[] =>
    context[key]?.length ? context[key].map((folder) => locate(folder, place)) : settings[key];
  const vault = located("vault");
  const absent = vault.find((folder) => !statOf(folder)?.isDirectory());
  if (absent) throw new AwfError("bad_input", `There is no folder ${absent} to use as a vault.`);
  checkVaultWrite(context.vaultWrite, vault);
  return {
    docs: located("docs"),
    vault,
    vaultWrite: context.vaultWrite ?? settings.vaultWrite,
    namespace: context.namespace ?? settings.namespace,
  };
}

/** Lays a caller's context over the settings, and refuses a bad path before anything is spent. */
export function runOptions(context: Context, spec: Spec, engine: Engine): RunOptions {
  const { settings, place } = engine;
  const { caps, data, concurrency, reuse, model } = context;
  const reach = toolReach(context, engine);
  checkDocuments(reach.docs);
  if (context.out !== undefined && !Object.values(spec.nodes).some(({ save }) => save)) {
    throw new AwfError(
      "bad_input",
      `The workflow ${spec.name} has no item results to write to a folder. Leave "out" unset.`,
    );
  }
  const out = context.out === undefined ? undefined : locate(context.out, place);
  return {
    ...reach,
    docs: [...reach.docs],
    vault: [...reach.vault],
    permissions: layered(...settings.permissions, context.permissions),
    toolModules: settings.tools.modules,
    caps: allowedCaps(engine, settings.caps, caps),
    data,
    concurrency,
    out,
    reuse,
    model,
    isGuest: place.roots && true,
  };
}
