import { z } from "zod";

/** The input that every built-in workflow takes. */
export const goal = z.string().max(100_000).describe("What to find out or do, in ordinary words");
