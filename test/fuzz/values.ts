// Awkward text and JSON, and small damage to sound values.
import fc from "fast-check";
import { isObject, RawJson } from "../../shared/json.ts";
import type { Wire } from "../support/valid-history.ts";

/** Names that mean something to JavaScript, to MongoDB or to Pawl. */
export const oddName = fc.constantFrom(
  ...["__proto__", "constructor", "toString", "length", "$gt", "$ref", "a.b", "", "0", "-1", "null"],
  ...["input", "args", "item", "result", "default", "tool_hub", "__complete__", "__index", "type", "name"],
);

const SYNTAX = [
  ..."{}[]@.:/\\\"'%&=?#$*+-,<>() \t\n\r\0a1é\u2028\u202e\ufeff😀",
  ...["\ud800", "{{", "}}", "{{ }}", "@@", "::", "..", "%2e", "%ff", "$&", "```", "orgconfig:", "orgconfig:token"],
  ...["{{input.text}}", "{{input}}", "{{value}}", "{{value.a}}", "{{__proto__}}", "@input", "@input.items", "@item"],
];

export const oddText = fc.oneof(
  { arbitrary: fc.string({ unit: fc.constantFrom(...SYNTAX), maxLength: 5 }), weight: 20 },
  { arbitrary: oddName, weight: 8 },
  { arbitrary: fc.constant(SYNTAX.join("")), weight: 3 },
  fc.tuple(fc.constantFrom(...SYNTAX), fc.constantFrom(64, 257, 3_000)).map(([unit, count]) => unit.repeat(count)),
);

export const oddNumber = fc.constantFrom(
  ...[0, 1, -1, 0.5, 1e-9, 2 ** 31, 2 ** 53 - 1, 1e21, 1e308],
  ...["12345678901234567890", "1e999", "-1e-999", "0.10000000000000000001"].map((text) => new RawJson(text)),
);

export const objectOf = (keys: fc.Arbitrary<string>, values: fc.Arbitrary<unknown>) =>
  fc.array(fc.tuple(keys, values), { maxLength: 2 }).map(Object.fromEntries);

const scalar = fc.oneof(oddText, oddNumber, fc.constantFrom(null, true, false));
const holding = (inner: fc.Arbitrary<unknown>) =>
  fc.oneof(scalar, fc.array(inner, { maxLength: 2 }), objectOf(oddName, inner));

export const oddJson = holding(holding(scalar));

export const mostly = (usual: fc.Arbitrary<Wire>, rare: fc.Arbitrary<Wire>, weight = 8): fc.Arbitrary<Wire> =>
  fc.oneof({ arbitrary: usual, weight }, rare);

const partsOf = (value: Wire): [string, Wire][] =>
  isObject(value) || Array.isArray(value) ? Object.entries(value) : [];

/** Each value in the tree, with the way to it. */
function placesIn(value: Wire, path: string[] = []): { path: string[]; value: Wire }[] {
  return [...partsOf(value).flatMap(([key, inner]) => placesIn(inner, [...path, key])), { path, value }];
}

/** A copy with another value at `path`, or with none if that is undefined. */
export function replaced(tree: Wire, [first, ...rest]: string[], value: Wire): Wire {
  if (first === undefined) return value;
  const parts = partsOf(tree)
    .map(([key, inner]) => [key, key === first ? replaced(inner, rest, value) : inner])
    .filter(([, inner]) => inner !== undefined);
  return Array.isArray(tree) ? parts.map(([, inner]) => inner) : Object.fromEntries(parts);
}

/** Damage that keeps a value's type, and so often gets past a schema. */
function bent(value: Wire, { text, number, junk, key, at }: Wire): Wire {
  if (typeof value === "string") {
    const cut = at % (value.length + 2);
    return cut > value.length ? text : value.slice(0, cut) + text + value.slice(cut);
  }
  if (Array.isArray(value)) return [...value.toReversed(), ...value.slice(0, at % 2)];
  if (isObject(value)) return { ...value, [key]: junk };
  return typeof value === "boolean" ? !value : number;
}

const anywhere = fc.noBias(fc.nat());
const mutation = fc.record({
  how: fc.constantFrom("bend", "bend", "bend", "bend", "rename", "drop", "copy", "replace"),
  place: anywhere,
  at: anywhere,
  key: oddName,
  text: oddText,
  number: oddNumber,
  junk: oddJson,
});

function mutate(tree: Wire, change: Wire): Wire {
  const places = placesIn(tree);
  const { path, value } = places[change.place % places.length];
  // A name that is changed wherever it stands is still found by whatever refers to it.
  if (change.how === "rename") {
    const uses = places.filter((place) => place.value === value);
    return uses.reduce((renamed, use) => replaced(renamed, use.path, change.key), tree);
  }
  const other = { bend: bent(value, change), copy: places[change.at % places.length].value, replace: change.junk };
  return replaced(tree, path, other[change.how]) ?? null;
}

/** Sound values, of which two in three have had a change or two. */
export const mutated = (sound: fc.Arbitrary<Wire>): fc.Arbitrary<Wire> =>
  fc.tuple(sound, fc.array(mutation, { maxLength: 2 })).map(([tree, changes]) => changes.reduce(mutate, tree));
