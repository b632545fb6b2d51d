import { z } from "zod";

export interface PostgresAddress {
  connectionString: string;
  /** The schema that holds the store. */
  schema: string;
  /** The URL without its secrets. */
  name: string;
}

const SCHEMA = /^[a-z_][a-z\d_]{0,49}$/;

export const databaseUrl = z
  .string()
  .trim()
  .refine((url) => /^postgres(ql)?:\/\//.test(url) && URL.canParse(url) && !url.includes("#"), {
    message:
      "expected a URL such as postgres://user:password@host/database, with any / ? or # in the password percent-encoded",
    abort: true,
  })
  .refine(
    (url) => SCHEMA.test(parsePostgresUrl(url).schema),
    "a schema's name has up to 50 small letters, digits and _",
  );

export function parsePostgresUrl(given: string): PostgresAddress {
  const { protocol, username, host, pathname, searchParams } = new URL(given);
  const schema = searchParams.get("schema");
  return {
    connectionString: given,
    schema: schema ?? "awf",
    name: `${protocol}//${username && `${username}@`}${host}${pathname}${schema ? `?schema=${schema}` : ""}`,
  };
}
