import { strFromU8, strToU8, unzipSync, zipSync } from "fflate";
import { Unreadable } from "../extracted.js";
import { type DocumentLimits, exceedsMb } from "../limits.js";

/** Office wraps an encrypted file in the container of its older formats, which starts with these bytes. */
const OLD_CONTAINER = "d0cf11e0";
const XML_PART = /\.(xml|rels)$/i;

/** Checks an Office file before anything is unpacked. One that lies about its size meets the memory limit. */
export function checkPackage(data: Buffer, { unpackedMb }: DocumentLimits): void {
  if (data.toString("hex", 0, 4) === OLD_CONTAINER) {
    throw new Unreadable(
      data.includes("EncryptedPackage", 0, "utf16le")
        ? "it needs a password. Save a copy without one"
        : "it is in an older Office format than its extension says. Open it and save it again",
    );
  }
  let bytes = 0;
  unzipSync(data, {
    filter({ name, originalSize }) {
      if (XML_PART.test(name)) bytes += originalSize;
      return false;
    },
  });
  if (exceedsMb(bytes, unpackedMb))
    throw new Unreadable(`it unpacks to more than the limit of ${unpackedMb} MB`);
}

export function unpackXml(data: Buffer): Record<string, Uint8Array> {
  return unzipSync(data, { filter: ({ name }) => XML_PART.test(name) });
}

/** A copy of an Office file's XML, in which the parts whose names match have been changed. */
export function withXmlChanged(data: Buffer, names: RegExp, change: (xml: string) => string): Buffer {
  const files = unpackXml(data);
  for (const [name, bytes] of Object.entries(files))
    if (names.test(name)) files[name] = strToU8(change(strFromU8(bytes)));
  return Buffer.from(zipSync(files, { level: 0 }));
}
