/** Fills in the page. All text goes in through `textContent`, so no file can add markup. */

import type { Statement } from "../src/types.js";
import { cautionsOf, claimOf, detailsOf, type Row, valuesOf, visible } from "./words.js";

export function byId(id: string): HTMLElement {
  return document.getElementById(id) as HTMLElement;
}

export function element(tag: string, text: string): HTMLElement {
  return Object.assign(document.createElement(tag), { textContent: visible(text) });
}

function setText(id: string, text: string): void {
  byId(id).textContent = visible(text);
}

/** A statement can have more values than one call can take as arguments. */
function setChildren(id: string, children: HTMLElement[]): void {
  const fragment = document.createDocumentFragment();
  for (const child of children) fragment.append(child);
  byId(id).replaceChildren(fragment);
}

function setRows(id: string, rows: Row[]): void {
  setChildren(
    id,
    rows.flatMap(([label, value]) => [element("dt", label), element("dd", value)]),
  );
}

export function showVerdict(
  kind: "valid" | "invalid" | "unknown" | "",
  headline: string,
  reason = "",
) {
  byId("result").hidden = false;
  byId("statement").hidden = true;
  byId("verdict").className = kind;
  setText("headline", headline);
  setText("reason", reason);
}

export function showStatement(
  statement: Statement,
  isValid: boolean,
  circuit: { name: string; source?: string } | undefined,
): void {
  byId("statement").hidden = false;
  setText(
    "claim-title",
    isValid ? "What the proof shows" : "What the file claims, and does not show",
  );
  setText("claim", claimOf(statement, circuit?.name));
  // The lines have numbers, so that a comment that wraps cannot pass for a check.
  const lines = circuit?.source?.trimEnd().split(/\r?\n/) ?? [];
  setChildren(
    "source",
    lines.map((line) => element("li", line)),
  );
  byId("source").hidden = circuit?.source === undefined;
  setRows("values", valuesOf(statement));
  const cautions = isValid ? cautionsOf(statement, circuit !== undefined) : [];
  setChildren(
    "cautions",
    cautions.map((caution) => element("li", caution)),
  );
  byId("advice").hidden = !isValid;
  setRows("details", detailsOf(statement));
}
