import ipaddr from "ipaddr.js";
import { ORG_ID } from "../ids.ts";

type Address = ipaddr.IPv4 | ipaddr.IPv6;

/** One item of PAWL_ALLOW_HOSTS. Without `org` it holds for all, and without `port` for every port. */
export interface AllowRule {
  org?: string;
  target: { name: string } | { range: [Address, number] };
  port?: number;
}

/** Where a request is going: the name in its URL, and one address that the name stands for. */
interface Destination {
  hostname: string;
  port: number;
  address: string;
}

const RULE = /^(?:([^=]*)=)?(?:\[(.+)\]|([\w.-]+))(?::(\d{1,5}))?$/;
/** No host's name ends in a number, so this is meant as an IPv4 address or range. */
const NUMERIC = /^((?:[^:/]*\.)?\d+)(?:\/\d+)?$/;
const GLOBAL_IPV6 = ipaddr.parseCIDR("2000::/3");

/** Undefined if the text is not a rule. */
export function parseAllowRule(text: string): AllowRule | undefined {
  const [, org, bracketed, plain, port] = RULE.exec(text) ?? /^(?:([^=]*)=)?(.+)$/.exec(text) ?? [];
  const host = bracketed ?? plain ?? "";
  if (org !== undefined && !ORG_ID.test(org)) return undefined;
  const rule = { org, port: port === undefined ? undefined : Number(port) };
  if (rule.port === 0 || (rule.port ?? 0) > 65_535) return undefined;
  // Short and octal spellings mislead: 10/8 would be read as 0.0.0.10/8.
  const numeric = NUMERIC.exec(host)?.[1];
  if (numeric && !ipaddr.IPv4.isValidFourPartDecimal(numeric)) return undefined;
  if (ipaddr.isValidCIDR(host)) return { ...rule, target: { range: ipaddr.parseCIDR(host) } };
  if (ipaddr.isValid(host)) {
    const address = ipaddr.process(host);
    return { ...rule, target: { range: [address, address.kind() === "ipv4" ? 32 : 128] } };
  }
  return plain ? { ...rule, target: { name: plain.toLowerCase() } } : undefined;
}

const within = (address: Address, [network, bits]: [Address, number]): boolean =>
  address.kind() === network.kind() && address.match(network, bits);

function isPublic(address: Address): boolean {
  return address.range() === "unicast" && (address.kind() === "ipv4" || within(address, GLOBAL_IPV6));
}

export function isLoopback(address: string): boolean {
  return ipaddr.isValid(address) && ipaddr.process(address).range() === "loopback";
}

/** Whether a connection may be made. `rules` are those that hold for the organisation. */
export function mayReach({ hostname, port, address: text }: Destination, rules: AllowRule[]): boolean {
  const address = ipaddr.process(text);
  const allows = ({ target, port: allowed = port }: AllowRule): boolean =>
    allowed === port && ("name" in target ? target.name === hostname : within(address, target.range));
  return isPublic(address) || rules.some(allows);
}
