import { startPostgres } from "../support/postgres.mjs";

export default async function setup() {
  const { url, remove } = await startPostgres();
  process.env.TEST_POSTGRES = url;
  return remove;
}
