import { isDeepStrictEqual } from "node:util";
import { parseDocument } from "yaml";
import { VERSION } from "../files/package.js";
import { readYaml } from "../files/yaml.js";
import { isRecord } from "../spec/values.js";
import { type ConfigFormat, ENTRY_NAME, type ServerEntry } from "./format.js";

const KEY = "mcpServers";
const OWN_KEYS = ["name", "version", "schema", KEY];

function serversIn(text: string): ServerEntry[] {
  const { data, errors } = readYaml(text);
  const [fault] = errors;
  if (fault) throw new Error(`line ${fault.line} is not valid YAML`);
  const servers = isRecord(data) ? (data[KEY] ?? []) : (data ?? []);
  if (Array.isArray(servers) && servers.every(isRecord) && !Array.isArray(data)) return servers;
  throw new Error(`it has no list of ${KEY}`);
}

/** Continue's block format: awf gets its own file, which holds a list of named servers. */
export const yamlFormat: ConfigFormat = {
  read(text) {
    const servers = serversIn(text);
    const { name, ...entry } = servers.find((server) => server.name === ENTRY_NAME) ?? {};
    const others = servers.filter((server) => server.name !== ENTRY_NAME);
    return { entry: name === undefined ? undefined : entry, others };
  },
  write(text, entry) {
    const servers = serversIn(text);
    const index = servers.findIndex(({ name }) => name === ENTRY_NAME);
    const document = parseDocument(
      text.trim() ? text : `name: ${ENTRY_NAME}\nversion: ${VERSION}\nschema: v1\n`,
    );
    const isAllOurs =
      Object.keys(document.toJS()).every((key) => OWN_KEYS.includes(key)) &&
      document.get("name") === ENTRY_NAME &&
      !/(^|\s)#/.test(text);
    if (!entry && servers.length === 1 && isAllOurs) return undefined;
    if (!entry) document.deleteIn([KEY, index]);
    else if (servers.length === 0) document.set(KEY, [{ name: ENTRY_NAME, ...entry }]);
    else if (index < 0) document.addIn([KEY], { name: ENTRY_NAME, ...entry });
    else {
      const { name: _, ...old } = servers[index] ?? {};
      for (const name of Object.keys({ ...old, ...entry })) {
        if (!(name in entry)) document.deleteIn([KEY, index, name]);
        else if (!isDeepStrictEqual(old[name], entry[name])) document.setIn([KEY, index, name], entry[name]);
      }
    }
    return document.toString({ lineWidth: 0 });
  },
};
