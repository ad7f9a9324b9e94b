import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { test } from "node:test";
import { inRoot, read, serve } from "./support.js";

test("the manual's examples have the right types, and print what they say", async (t) => {
  const { url } = await serve(t);
  const pages = ["README.md", ...readdirSync(inRoot("docs")).map((page) => `docs/${page}`)];
  const text = pages
    .filter((page) => page.endsWith(".md"))
    .map(read)
    .join("");
  const examples = Array.from(text.matchAll(/```ts\n(.*?)```/gs), ([, code]) => code);
  assert.equal(examples.length, 5);
  const names = examples.map((code, index) => {
    writeFileSync(`example${index}.ts`, code.replaceAll("http://127.0.0.1:50051", url));
    return `example${index}.ts`;
  });
  execFileSync("tsc", ["--strict", "--module", "nodenext", "--target", "es2022", ...names], {
    stdio: "inherit",
  });
  for (const [index, code] of examples.entries()) {
    const printed = execFileSync(process.execPath, [resolve(`example${index}.js`)], {
      cwd: inRoot(""),
    });
    const promised = Array.from(code.matchAll(/console\.log.*\/\/ (.*\n)/g), ([, line]) => line);
    assert.equal(String(printed), promised.join(""));
  }
});
