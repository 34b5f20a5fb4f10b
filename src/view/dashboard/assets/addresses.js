// IPv4 and IPv6 ranges on one number line.

/** @typedef {{start: bigint, size: bigint}} Span */

/** IPv6 lies above all of IPv4, so the two never overlap and sort in that order. */
const IPV6_OFFSET = 1n << 128n;

/** @param {string} text */
function parseIpv4(text) {
  const octets = text.split(".");
  // Some parsers read a leading zero as octal, so such an address has two meanings.
  if (octets.length !== 4 || !octets.every((it) => /^(0|[1-9]\d*)$/.test(it) && Number(it) < 256)) return null;
  return BigInt(octets.reduce((address, octet) => address * 256 + Number(octet), 0));
}

/** @param {string} text */
function parseIpv6(text) {
  const [head, tail, ...extra] = text.split("::").map((half) => (half ? half.split(":") : []));
  const zeros = tail ? Array(Math.max(1, 8 - head.length - tail.length)).fill("0") : [];
  const groups = [...head, ...zeros, ...(tail ?? [])];
  if (extra.length > 0 || groups.length !== 8 || !groups.every((group) => /^[\da-f]{1,4}$/i.test(group))) return null;
  return IPV6_OFFSET + BigInt(`0x${groups.map((group) => group.padStart(4, "0")).join("")}`);
}

/**
 * The span of a CIDR or of a single address; null for any other text.
 * @param {string} text
 * @returns {Span | null}
 */
export function parseSpan(text) {
  const parts = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(text);
  if (!parts) return null;
  const [address, width] = text.includes(":") ? [parseIpv6(parts[1]), 128] : [parseIpv4(parts[1]), 32];
  const hostBits = width - Number(parts[2] ?? width);
  if (address === null || hostBits < 0) return null;
  const size = 1n << BigInt(hostBits);
  return { start: address - (address % size), size };
}

/**
 * @param {Span} a
 * @param {Span} b
 */
export function spansOverlap(a, b) {
  return a.start < b.start + b.size && b.start < a.start + a.size;
}

/**
 * @param {Span} outer
 * @param {Span} inner
 */
export function spanContains(outer, inner) {
  return outer.size >= inner.size && spansOverlap(outer, inner);
}
