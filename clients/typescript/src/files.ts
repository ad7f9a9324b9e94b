/** Opens the files that a caller names, in Node or in a browser. */

import { bytesOf, isBytes } from "./encoding.js";

/** A file's contents, or where the file is. A string is a path in Node, and a URL in a browser. */
export type FileSource = Blob | Uint8Array | ArrayBuffer | URL | string | InMemory;

/** snarkjs's way to pass a file's contents. */
interface InMemory {
  type: "mem";
  data: Uint8Array;
}

interface NodeFiles {
  statSync(path: string | URL): unknown;
  openAsBlob(path: string | URL): Promise<Blob>;
}

interface NodeProcess {
  getBuiltinModule?(name: "node:fs"): NodeFiles;
}

/** In Node, the result reads a file from disk as it is used, so a large key is never all in memory. */
export async function open(source: FileSource, signal?: AbortSignal): Promise<Blob> {
  if (source instanceof Blob) return source;
  if (typeof source !== "string" && !(source instanceof URL)) {
    return new Blob([bytesOf(isBytes(source) ? source : source?.data, "file") as BlobPart]);
  }
  // An `import` would make bundlers look for the module.
  const files = (globalThis as { process?: NodeProcess }).process?.getBuiltinModule?.("node:fs");
  if (files && !/^(https?|blob|data):/.test(String(source))) {
    // The error of `openAsBlob` names neither the file nor the cause.
    files.statSync(source);
    return files.openAsBlob(source);
  }
  const response = await fetch(source, { signal });
  if (!response.ok) throw new Error(`cannot fetch ${source}: the status is ${response.status}`);
  return response.blob();
}
