import type { ComponentChildren, JSX } from "preact";
import { useRef } from "preact/hooks";
import { UPLOAD_LIMITS } from "../../limits.js";
import { Refusal, upload } from "../api.js";
import { Button } from "../parts.js";
import { useFormTask } from "./form.js";

interface DropZoneProps {
  label: string;
  /** Whether several files are named by their folder, and not one a line. */
  asFolder: boolean;
  onPaths: (text: string) => void;
  children: ComponentChildren;
}

/** Copies the files that are dropped on a field, or chosen, into the data folder, and fills the field with their paths. */
export function DropZone({ label, asFolder, onPaths, children }: DropZoneProps): JSX.Element {
  const task = useFormTask();
  const picker = useRef<HTMLInputElement>(null);
  // The form can change while files are on their way.
  const latest = useRef(onPaths);
  latest.current = onPaths;
  const send = async (files: File[]): Promise<void> => {
    const { megabytes, files: maxFiles } = UPLOAD_LIMITS;
    const large = files.find(({ size }) => size > megabytes * 1024 * 1024);
    if (large)
      throw new Refusal(`${large.name} is larger than the limit of ${megabytes} MB. Give its path instead.`);
    if (files.length > maxFiles)
      throw new Refusal(`You can upload ${maxFiles} files at once. Give their folder's path instead.`);
    const drop = Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) =>
      byte.toString(16).padStart(2, "0"),
    ).join("");
    const saved = [];
    for (const file of files) saved.push(await upload(drop, file));
    latest.current(asFolder && saved[1] ? saved[1].folder : saved.map(({ file }) => file).join("\n"));
  };
  const take = (files: FileList | null | undefined): void => {
    const chosen = Array.from(files ?? []);
    // Otherwise a file that is edited and chosen again would not count as a change.
    if (picker.current) picker.current.value = "";
    if (chosen.length > 0) task?.run(() => send(chosen));
  };
  const onDrop = (event: DragEvent): void => {
    if (event.dataTransfer?.files.length) event.preventDefault();
    take(event.dataTransfer?.files);
  };
  return (
    <div class="drop" onDragOver={(event) => event.preventDefault()} onDrop={onDrop}>
      {children}
      <div class="row">
        <Button
          aria-label={`Upload for ${label.toLowerCase()}`}
          aria-busy={task?.isBusy}
          onClick={() => picker.current?.click()}
        >
          Upload
        </Button>
        <small>Or drop files here, of up to {UPLOAD_LIMITS.megabytes} MB each.</small>
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={(event) => take(event.currentTarget.files)}
        />
      </div>
    </div>
  );
}
