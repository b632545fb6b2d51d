import type { Catalog } from "../catalog/catalog.js";
import type { DocumentReader } from "../files/documents/reader.js";
import type { DocumentLibrary } from "../memory/document-library.js";
import type { DocumentIndexes } from "../memory/documents.js";
import type { Endpoints } from "../models/gateway/endpoints.js";
import type { Prices } from "../models/prices/prices.js";
import type { Profiles } from "../models/profile-loader.js";
import type { Caller } from "../settings/caller.js";
import type { Settings } from "../settings/settings.js";
import type { Run } from "../store/runs/run.js";
import type { Store } from "../store/store.js";
import type { Telemetry } from "../telemetry/telemetry.js";
import type { Lifetime } from "./lifetime.js";
import type { InlineTools } from "./setup/inline-tools.js";
import type { Workers } from "./workers/hand-over.js";

/** What runs are made with. A function that needs only one or two of these takes just those. */
export interface RunDeps {
  settings: Settings;
  caller: Caller;
  store: Store;
  catalog: Catalog;
  reader: DocumentReader;
  library: DocumentLibrary;
  documents: DocumentIndexes;
  models: Models;
  telemetry: Telemetry;
  lifetime: Lifetime;
  workers: Workers;
  inlineTools: InlineTools;
  /** Called when a run has stopped in this process. */
  afterRun: (deps: RunDeps, run: Run) => void;
}

export interface Models {
  profiles: Profiles;
  /** The same without a model that an MCP client lends. */
  ownProfiles: Profiles;
  prices: Prices;
  endpoints: Endpoints;
}
