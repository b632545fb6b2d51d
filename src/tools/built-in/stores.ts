import type { DocumentReader } from "../../files/documents/reader.js";
import type { DocumentLibrary } from "../../memory/document-library.js";
import type { DocumentIndexes } from "../../memory/documents.js";
import type { Store } from "../../store/store.js";

export interface ToolStores {
  store: Store;
  library: DocumentLibrary;
  documents: DocumentIndexes;
  reader: DocumentReader;
}
