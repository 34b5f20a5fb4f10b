// The addresses in pasted text. A report has no server to ask, so this follows `formats/scan.rs`, on its pattern.

import { parseSpan } from "./addresses.js";
import { store } from "./store.js";

/** @import {Span} from "./addresses.js" */

/** @param {string} word */
function ipv4(word) {
  const numbers = /\d+(?:[.-]\d+)+/.exec(word.replace(/^ec2/, ""))?.[0].split(/[.-]/) ?? [];
  if (word.endsWith(".arpa")) numbers.reverse();
  const address = numbers.slice(0, 4).join(".");
  return numbers.length <= 5 && parseSpan(address) ? address : null;
}

/**
 * The longest start of `word` that is an address.
 * @param {string} word
 * @param {string} rest
 */
function ipv6(word, rest) {
  const starts = [...word.matchAll(/:/g)].map(({ index }) => word.slice(0, index)).reverse();
  const endsInWord = /^[a-z]/.test(rest) && /:[a-f]*$/.test(word);
  starts.splice(Number(endsInWord), 0, word);
  return starts.find((start) => start.includes(":") && URL.canParse(`http://[${start}]`)) ?? null;
}

/**
 * In groups alone, or as IPv4 if it is mapped from that.
 * @param {string} address
 */
function canonical(address) {
  if (!address.includes(":")) return address;
  const groups = new URL(`http://[${address}]`).hostname.slice(1, -1);
  const mapped = /^::ffff:(\w+):(\w+)$/.exec(groups);
  const octets = mapped?.slice(1).flatMap((group) => [parseInt(group, 16) >> 8, parseInt(group, 16) & 255]);
  return octets?.join(".") ?? groups;
}

/**
 * @param {string} text In lower case.
 * @returns {{found: Map<string, Span>, malformed: string[]}} Each address or range once, by how it is shown.
 */
export function scan(text) {
  const pattern = new RegExp(store.dashboard.address_pattern, "g");
  const [found, malformed] = [new Map(), /** @type {string[]} */ ([])];
  for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
    const [word] = match;
    const isIpv6 = word.includes(":");
    const written = isIpv6 ? ipv6(word, text.slice(pattern.lastIndex)) : ipv4(word);
    if (!written) {
      // A year or a port, which an address may follow.
      if (isIpv6 && !word.includes("::")) pattern.lastIndex = match.index + 1;
      else malformed.push(word);
      continue;
    }
    if (isIpv6) pattern.lastIndex = match.index + written.length;
    const address = canonical(written);
    const range = address + (/^\/\d+(?!\.?\d)/.exec(text.slice(pattern.lastIndex))?.[0] ?? "");
    // `10.0.0.7/24`, as `ip address` prints it, stands for the address.
    const shown = parseSpan(range)?.start === parseSpan(address)?.start ? range : address;
    found.set(shown, parseSpan(shown));
  }
  return { found, malformed };
}
