import type { DocumentIndexes } from "../../memory/documents.js";
import type { DocumentLibrary } from "../../memory/library.js";
import type { Store } from "../../store/store.js";

export interface ToolStores {
  store: Store;
  library: DocumentLibrary;
  documents: DocumentIndexes;
}
