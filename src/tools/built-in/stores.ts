import type { Documents } from "../../memory/documents.js";
import type { Library } from "../../memory/library.js";
import type { Store } from "../../store/store.js";

export interface Stores {
  store: Store;
  library: Library;
  documents: Documents;
}
