import { expect, test } from "vitest";
import { mayReach, parseAllowRule } from "../../shared/net/allow-list.ts";

const reaches = (address: string, rules: string[] = [], more = {}) =>
  mayReach({ hostname: "tool.internal", port: 443, address, ...more }, rules.map(parseAllowRule));

test.each([
  ["loopback", ["127.0.0.1", "127.255.0.9", "::1"]],
  ["unspecified", ["0.0.0.0", "0.1.2.3", "::"]],
  ["private", ["10.0.0.1", "172.16.0.1", "172.31.255.255", "192.168.1.1", "100.64.0.1", "fd00::1", "fec0::1"]],
  ["link-local", ["169.254.1.1", "fe80::1", "fe80::1%eth0"]],
  ["multicast and reserved", ["224.0.0.1", "255.255.255.255", "240.0.0.1", "198.18.0.1", "192.0.0.8", "ff02::1"]],
  ["private IPv4 inside IPv6", ["::ffff:127.0.0.1", "::ffff:a00:1", "::a00:1", "64:ff9b::a00:1", "2002:a00:1::"]],
])("%s addresses are refused", (_, addresses) => {
  expect(addresses.filter((address) => reaches(address))).toEqual([]);
});

test.each(["11.0.0.1", "172.15.255.255", "172.32.0.1", "::ffff:11.0.0.1", "2600::1"])("%s is public", (address) => {
  expect(reaches(address)).toBe(true);
});

test.each([
  ["10.0.0.5", "10.0.0.5", {}, true],
  ["10.0.0.5", "::ffff:10.0.0.5", {}, true],
  ["10.0.0.5", "10.0.0.6", {}, false],
  ["10.0.0.5:8080", "10.0.0.5", { port: 8080 }, true],
  ["10.0.0.5:8080", "10.0.0.5", { port: 8081 }, false],
  ["10.1.0.0/16", "10.1.255.1", {}, true],
  ["10.1.0.0/16", "10.2.0.1", {}, false],
  ["10.1.0.0/16", "fd00::1", {}, false],
  ["fd00::/8", "fd12::1", {}, true],
  ["::1", "::1", {}, true],
  ["[::1]:8080", "::1", { port: 8080 }, true],
  ["[::1]:8080", "::1", {}, false],
  ["Tool.Internal", "10.0.0.5", {}, true],
  ["tool.internal:8080", "10.0.0.5", {}, false],
  ["tool.internal", "10.0.0.5", { hostname: "other.tool.internal" }, false],
  ["localhost", "127.0.0.1", { hostname: "127.0.0.1" }, false],
])("under the rule %s, %s with %j may be reached: %s", (rule, address, more, expected) => {
  expect(reaches(address, [rule], more)).toBe(expected);
});

test("a rule can name the organisation that it holds for", () => {
  expect(parseAllowRule("acme=db:5432")).toEqual({ org: "acme", target: { name: "db" }, port: 5432 });
  expect(parseAllowRule("acme=10.0.0.0/8")).toMatchObject({ org: "acme", port: undefined });
});

test.each([
  "",
  "*",
  "*.internal",
  "http://tool.internal",
  "=10.0.0.1",
  "Acme=10.0.0.1",
  "acme=",
  "10.0.0.0/33",
  "tool.internal:http",
  "tool.internal:0",
  "tool.internal:65536",
  "10.0.0.300",
  // Read as numbers, these would open addresses other than the ones meant.
  "10/8",
  "192.168/16",
  "010.0.0.1",
  "8080",
])("%j is not a rule", (text) => {
  expect(parseAllowRule(text)).toBeUndefined();
});
