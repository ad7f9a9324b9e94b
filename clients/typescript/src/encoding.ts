/** Turns a caller's values into the JSON that the service reads, and back. */

import type { Bytes, Witness } from "./types.js";

/** Writes JSON in which a `bigint` stays exact. No error shows a value, which may be a secret. */
export function toJson(value: unknown, place = "the request"): string {
  if (typeof value === "bigint") return value.toString();
  if (typeof value === "number" && !Number.isSafeInteger(value)) {
    throw new TypeError(`${place} is not an exact whole number; use a bigint or a string`);
  }
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "null";
  if (ArrayBuffer.isView(value)) {
    throw new TypeError(`${place} is a typed array; give a list of numbers or a hex string`);
  }
  if (value instanceof Date) return JSON.stringify(value);
  if (Array.isArray(value)) return `[${Array.from(value, (item) => toJson(item, place)).join()}]`;
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  const written = ([name, field]: [string, unknown]) =>
    `${JSON.stringify(name)}:${toJson(field, JSON.stringify(name))}`;
  return `{${fields.map(written).join()}}`;
}

/** JSON has no bytes, so a witness that is given as `bytes` travels as `hex`. */
export function withoutBytes(request: Witness): object {
  if (!("bytes" in request)) return request;
  if ("hex" in request) throw new TypeError('give only one of "bytes" and "hex"');
  return { ...request, bytes: undefined, hex: toHex(bytesOf(request.bytes, "bytes")) };
}

export function isBytes(value: unknown): value is Bytes {
  return ArrayBuffer.isView(value) || value instanceof ArrayBuffer;
}

/** Refuses any other value, which JavaScript would take for no bytes at all. */
export function bytesOf(value: unknown, field: string): Uint8Array {
  if (!isBytes(value)) throw new TypeError(`"${field}" must be a Uint8Array or an ArrayBuffer`);
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
}

export function toHex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function fromHex(text: string): Uint8Array<ArrayBuffer> {
  const digits = text.trim().replace(/^0x/i, "");
  if (digits.length % 2 || /[^0-9a-f]/i.test(digits)) {
    throw new TypeError("hex needs an even number of the digits 0 to 9 and a to f");
  }
  return Uint8Array.from(digits.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16));
}

export function toBase64(bytes: Uint8Array): string {
  // A multiple of three bytes needs no padding, and this many fit in one call's arguments.
  const pieceBytes = 3 << 12;
  let text = "";
  for (let start = 0; start < bytes.length; start += pieceBytes) {
    text += btoa(String.fromCharCode(...bytes.subarray(start, start + pieceBytes)));
  }
  return text;
}

export function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
}
