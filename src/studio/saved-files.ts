/** What the studio keeps in the data folder: the files that are dropped on a form, and the forms of chats and samples. */
import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { hashOf } from "../files/hash.js";
import { writeFileAtomic } from "../files/out.js";
import { MB, readText, statOf } from "../files/text.js";
import { AwfError } from "../spec/errors.js";
import { tryParseJson } from "../spec/values.js";
import { UPLOAD_LIMITS } from "./limits.js";

/** Saves one file in the folder of its drop, and returns the paths of both. */
export async function saveUpload(
  home: string,
  { drop = "", name = "" }: Record<string, string>,
  request: Request,
): Promise<{ file: string; folder: string }> {
  if (!/^[a-z\d]{8,32}$/.test(drop) || !/^(?!\.)[^/\\:\p{Cc}]{1,200}$/u.test(name))
    throw new AwfError("bad_input", `A file cannot be uploaded under the name "${name}".`);
  if (!(Number(request.headers.get("content-length") ?? Number.NaN) <= UPLOAD_LIMITS.megabytes * MB))
    throw new AwfError(
      "bad_input",
      `${name} is larger than the limit of ${UPLOAD_LIMITS.megabytes} MB. Give its path instead.`,
    );
  const folder = join(home, "uploads", drop);
  const file = join(folder, name);
  if (statOf(file)) throw new AwfError("bad_input", `Two of the files are named ${name}.`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (readdirSync(folder).length >= UPLOAD_LIMITS.files)
    throw new AwfError("bad_input", `You can upload ${UPLOAD_LIMITS.files} files at once.`);
  await writeFileAtomic(file, Buffer.from(await request.arrayBuffer()));
  return { file, folder };
}

const formFile = (home: string, owner: string[]): string =>
  join(home, "forms", `${hashOf(JSON.stringify(owner))}.json`);

export function saveForm(home: string, owner: string[], form: object): Promise<void> {
  return writeFileAtomic(formFile(home, owner), JSON.stringify(form), { mode: 0o600 });
}

export function savedForm<Form>(home: string, owner: string[]): Form | undefined {
  const file = formFile(home, owner);
  return statOf(file) ? (tryParseJson(readText(file, 8 * MB)) as Form) : undefined;
}
