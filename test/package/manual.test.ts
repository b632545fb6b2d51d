import { expect, it } from "vitest";
import { column, docx, paragraph, pdf } from "../files/make-documents.mjs";
import { PAGES, snippets } from "../support/manual.js";
import { project, TSC } from "./project.js";

const NOTE = "# Retries\n\nA failed charge is retried three times.\n";
const TABLE = "id,product,text\n1,tea,I was charged twice.\n";
const PDF = pdf([column(["The notice period is ninety days."])]);
const yamlOf = (page) => snippets("yaml").find((snippet) => snippet.page.endsWith(page)).text;
const FILES = {
  ...Object.fromEntries(
    ["docs/a.md", "handbook/a.md", "notes/a.md", "inbox/a.md", "design.md", "src/pay.ts"].map((file) => [
      file,
      NOTE,
    ]),
  ),
  ...Object.fromEntries(["t.csv", "tickets.csv", "reviews.csv"].map((file) => [file, TABLE])),
  ...Object.fromEntries(["contracts", "invoices", "receipts"].map((name) => [`${name}/a.pdf`, PDF])),
  "plan.docx": docx(paragraph("We ship in May.")),
  "cases.csv": snippets("csv").find((snippet) => snippet.page.endsWith("/evaluation.md")).text,
  "orders.csv": "Order ID,Days late\n007,3\n",
  "slogan.yaml": yamlOf("README.md"),
  "fields.yaml": yamlOf("/extract.md"),
  "late-orders.yaml": yamlOf("/tables.md"),
  "agents/tutor.md": snippets("markdown")[0].text,
};

/** What needs a server, a port, a download or a tool of the reader's own. `npm test` still checks its command and flags. */
const NEEDS_MORE =
  /^(?!awf |run=|echo )|https?:|awf run .*--batch|awf (serve --|studio|worker|store|docs download)|github__|open_tickets/;

it("the manual's TypeScript compiles and runs", async () => {
  const all = snippets("ts").map(({ page, text }, index) => [`${page.replace(/\W/g, "-")}-${index}`, text]);
  const { sh } = project({
    ...FILES,
    ...Object.fromEntries(all.map(([name, text]) => [`${name}.ts`, text])),
  });
  expect(await sh(`${TSC} *.ts`)).toMatchObject({ code: 0, stdout: "" });
  expect(all.length).toBeGreaterThan(5);
  for (const [name] of all)
    expect({ name, ...(await sh(`node ${name}.js`)) }).toMatchObject({ name, code: 0, stderr: "" });
});

const linesOf = (page) =>
  snippets("sh")
    .filter((snippet) => snippet.page === page)
    .flatMap(({ text }) => text.replaceAll("\\\n", "").trim().split("\n"))
    .filter((line) => !NEEDS_MORE.test(line));

it.each(PAGES.filter((page) => page.includes("/reference/") && linesOf(page).length > 0))(
  "the commands of %s succeed offline",
  async (page) => {
    const { sh } = project(FILES);
    await sh("for folder in Notes Designs handbook; do cp -r notes ~/$folder; done");
    let run = "";
    for (const line of linesOf(page)) {
      if (/^[^#]*(RUN|\$run)/.test(line)) {
        if ((await sh("awf runs --json")).json().length === 0)
          await sh('awf run "Should we build this?" -w hive');
        run = (await sh("awf runs --json")).json()[0].run;
      }
      const { code, stderr } = await sh(line.replace("RUN", run), { run });
      expect({ line, code }, stderr).toEqual({ line, code: 0 });
    }
  },
);
