import { BlockList, isIP } from "node:net";

const LOOPBACK = ["127.0.0.0/8", "0.0.0.0/32", "::1/128"];
/** 100.64.0.0/10 is what Tailscale and similar networks use. */
const PRIVATE = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"];

/** Whether the host is an IP address in a CIDR range such as `10.0.0.0/8`. False for an invalid range. */
export function isInRange({ hostname }: URL, range: string): boolean {
  const address = hostname.replace(/^\[|\]$/g, "");
  const version = isIP(address);
  const longest = version === 4 ? 32 : 128;
  const [start = "", bits = longest] = range.split("/");
  if (version === 0 || isIP(start) !== version || !/^\d+$/.test(`${bits}`) || Number(bits) > longest)
    return false;
  const list = new BlockList();
  const type = version === 4 ? "ipv4" : "ipv6";
  list.addSubnet(start, Number(bits), type);
  return list.check(address, type);
}

export function isLoopback(url: URL): boolean {
  return /(^|\.)localhost$/.test(url.hostname) || LOOPBACK.some((range) => isInRange(url, range));
}

/** Whether the host is on this machine or in a private network, to judge by its address or its name. */
export function isPrivateHost(url: URL): boolean {
  const hasPrivateName = /^[\w-]+$|\.(local|internal|lan|home\.arpa|ts\.net)$/.test(url.hostname);
  return hasPrivateName || isLoopback(url) || PRIVATE.some((range) => isInRange(url, range));
}
