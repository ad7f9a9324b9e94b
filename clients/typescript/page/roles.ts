/** Tells a dropped file's role from its contents, because people name their files as they like. */

export type Role = "Proof" | "Circuit" | "Public values";

const PROOF_MAGIC = "\x89PMILL";
const START_BYTES = 4096;

/** Reads text as the engine does: UTF-8, unless a byte order mark says UTF-16. */
export function textOf(bytes: Uint8Array): string {
  const mark = String.fromCharCode(...bytes.subarray(0, 2));
  const encoding = { "\xff\xfe": "utf-16le", "\xfe\xff": "utf-16be" }[mark];
  return new TextDecoder(encoding).decode(bytes);
}

export function roleOf(name: string, bytes: Uint8Array): Role {
  const hasMagic = String.fromCharCode(...bytes.subarray(0, PROOF_MAGIC.length)) === PROOF_MAGIC;
  const start = textOf(bytes.subarray(0, START_BYTES)).trimStart();
  // A damaged proof can lack its magic, and should still get a verdict.
  if (hasMagic || name.endsWith(".proof")) return "Proof";
  if (start.startsWith("{") && start.includes('"pi_a"')) return "Proof";
  return /^(\[|null\W*$)/.test(start) ? "Public values" : "Circuit";
}
