import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import Sqlite from "better-sqlite3";
import { expect, it } from "vitest";
import { hashOf } from "../../src/files/hash.js";
import { ROOT } from "../support/command.js";
import { folder, POSTGRES, runtime } from "../support/scratch.js";

const THAI = "บริษัทให้พนักงานลาพักร้อนได้ปีละสิบวัน";

it.each([
  ["Thai", "พนักงาน", THAI, "วันนี้อากาศดีมากและท้องฟ้าแจ่มใส"],
  ["Thai, in a question", "พนักงานลาได้กี่วัน", THAI, "อากาศดีมากและท้องฟ้าแจ่มใส"],
  ["Lao", "ພະນັກງານ", "ບໍລິສັດໃຫ້ພະນັກງານພັກໄດ້ສິບມື້", "ມື້ນີ້ອາກາດດີຫຼາຍ"],
  ["Khmer", "បុគ្គលិក", "ក្រុមហ៊ុនអនុញ្ញាតឱ្យបុគ្គលិកឈប់សម្រាក", "ថ្ងៃនេះអាកាសធាតុល្អ"],
  ["Burmese", "ဝန်ထမ်း", "ကုမ္ပဏီသည်ဝန်ထမ်းများကိုခွင့်ပေးသည်", "ဒီနေ့ရာသီဥတုကောင်းတယ်"],
  ["Tibetan", "སློབ་གྲྭ", "ང་ཚོའི་སློབ་གྲྭ་ཆེན་པོ་རེད།", "དེ་རིང་གནམ་གཤིས་ཡག་པོ་འདུག"],
])("finds a word inside a sentence in %s", async (_, query, text, other) => {
  const awf = runtime({ cwd: folder({ "n/a.md": text, "n/b.md": other }) });
  await awf.addDocs("n");
  expect((await awf.searchDocs(query)).passages.map(({ file }) => file)).toEqual(["n/a.md"]);
});

it("finds such a word in a fact that the first release indexed as one long word", async () => {
  const home = folder({
    "awf.sqlite": gunzipSync(readFileSync(join(ROOT, "test/promises/store-1.sqlite.gz"))),
  });
  const db = new Sqlite(join(home, "awf.sqlite"));
  db.prepare("UPDATE facts SET text = ?, hash = ?").run(THAI, hashOf(THAI));
  db.prepare("UPDATE passages SET text = ?, owner = ? WHERE corpus LIKE 'facts:%'").run(THAI, hashOf(THAI));
  db.prepare(
    "UPDATE passage_words SET words = ? WHERE rowid IN (SELECT id FROM passages WHERE text = ?)",
  ).run(THAI, THAI);
  db.close();
  const awf = runtime({ home });
  if (POSTGRES) await awf.copyStore();
  expect(await awf.recallMemory("พนักงาน")).toMatchObject([{ text: THAI }]);
});
