import { expect, it } from "vitest";
import { asking } from "../support/asking.js";
import { folder, runtime } from "../support/scratch.js";

const goal = "hello";

it("a file that only has an image's name is refused", async () => {
  const awf = runtime({ cwd: folder({ "a.png": "text" }) });
  await expect(awf.run(asking(), { goal, files: ["a.png"] })).rejects.toThrow("a.png: it is not a PNG");
});
