import { expect, it } from "vitest";
import { withAcceptedSchema } from "../../src/models/tool-schema.js";

const accepted = (parameters) => withAcceptedSchema({ name: "t", description: "", parameters }).parameters;
const having = (name, type: object = { type: "string" }) => ({
  type: "object",
  properties: { [name]: type },
  required: [name],
});

it("leaves a plain schema as it is, byte for byte", () => {
  expect(JSON.stringify(accepted(having("a")))).toBe(JSON.stringify(having("a")));
});

it.each([
  [{ type: "object", anyOf: {} }, { properties: {} }],
  [{ $ref: "#/definitions/v1.In", definitions: { "v1.In": having("a") } }, having("a")],
  [{ allOf: [having("a"), having("b")] }, { required: ["a", "b"] }],
  [{ anyOf: [{ $ref: "#/anyOf/0" }, having("a")] }, { properties: { a: {} }, required: [] }],
  [
    { anyOf: [having("a"), having("b", { $ref: "#/anyOf/0/properties/a" })] },
    { properties: { b: { $ref: "#/$defs/anyOf0/properties/a" } }, $defs: { anyOf0: having("a") } },
  ],
])("makes one object of %j", (given, wanted) => {
  expect(accepted(given)).toMatchObject({ type: "object", ...wanted });
  expect(Object.keys(accepted(given)).filter((key) => /Of$|ref/.test(key))).toEqual([]);
});
