// Requests for a route, made from its OpenAPI description.
import fc from "fast-check";
import { openApiDocument } from "../../shared/api/openapi.ts";
import type { Route } from "../../shared/api/route.ts";
import { isObject, toJson, toText } from "../../shared/json.ts";
import type { Wire } from "../support/valid-history.ts";
import { actions, CHILD, chengosExports, definitions, HINTS, inputs, MOCK, SKILL, tools } from "./definitions.ts";
import { fitting, type Hints } from "./from-schema.ts";
import { mostly, mutated, objectOf, oddJson, oddName, oddText } from "./values.ts";

const one = fc.constantFrom;
const OPENAPI: Wire = openApiDocument("0");

/** Stands for the id of something that exists, such as one of the `runs`, until the request is sent. */
const real = (kind: string) => fc.nat(9).map((n) => `~${kind}~${n}~`);
export const STAND_IN = /~([a-z0-9-]+)~(\d)~/g;

const workflows = fc.record({ name: one("flow", "other"), definition: definitions });

const FIELDS: Hints = {
  ...HINTS,
  ...{ workflow_id: real("workflows"), batch_id: real("batches"), webhook_id: real("webhooks") },
  ...{ previous_run_id: real("runs"), cursor: fc.oneof(real("runs"), real("approvals")), token: real("secrets") },
  definition: mostly(definitions, chengosExports),
  documents: fc.array(fc.oneof(actions, workflows, one(SKILL, CHILD)), { maxLength: 3 }),
  inputs: fc.array(inputs, { maxLength: 3 }),
  ...{ input: inputs, action_input: fc.record({ value: oddJson }), approved: fc.boolean(), tools },
  ...{ base_url: one(`${MOCK}/v1`), secret: one(`whsec_${"A".repeat(32)}`), revision: one(1, 2), iteration: one(1, 2) },
  ...{ cron: one("0 0 1 1 *", "0 0 31 2 *", "@daily"), timezone: one("UTC", "Asia/Tokyo") },
  ...{ since: one("2020-01-01", "2020-01-01T00:00:00+01:00"), until: one("9999-12-31") },
  ...{ limit: one(1, 2), offset: one(0, 1), from: one(-1, 0, 1), wait: one(0, 0.01), expected_rows: one(0, 9) },
  ...Object.fromEntries(["draft", "async", "dry_run", "keep_api_key"].map((flag) => [flag, fc.boolean()])),
};

const user = { id: "U1" };
const entered = (name: string, value: string) => ({ [name]: { [name]: { value } } });
const interactions = fc
  .tuple(real("cards"), one("approve", "reject", "respond"), oddText)
  .chain(([card, choice, text]) =>
    one<Wire>(
      { type: "block_actions", user, actions: [{ action_id: choice, value: card }] },
      {
        type: "view_submission",
        user,
        view: {
          private_metadata: card,
          state: { values: { ...entered("decision", choice), ...entered("comment", text) } },
        },
      },
    ),
  );

const formOf = (fields: Wire): string =>
  `${new URLSearchParams(Object.entries<Wire>(fields).flatMap(([name, value]) => [value].flat().map((item) => [name, toText(item)])))}`.replaceAll(
    "%7E",
    "~",
  );

const forms = mutated(
  fc.record({ decision: one("approve", "reject"), comment: oddText, answer: oddText, payload: interactions }),
).map((fields) => formOf(Object(fields)));

/** A body that may be any object is a run's input. */
function bodiesOf({ requestBody }: Wire): fc.Arbitrary<Wire> {
  const schema = requestBody?.content["application/json"]?.schema;
  if (!schema) return requestBody ? forms : fc.constant(undefined);
  const isInput = schema.type === "object" && !schema.properties;
  return mutated(isInput ? fc.oneof(inputs, inputs, fc.record({ value: oddJson })) : fitting(schema, FIELDS, OPENAPI));
}

/** What a parameter names, where the start of the path does not say it. */
const NAMED_BY = { org: "orgs", n: "numbers", workflow_id: "workflows", token: "links", agents: "runs" };

function pathsOf({ path }: Route): fc.Arbitrary<string> {
  const [, first] = path.split("/");
  const encoded = oddText.map((text) => encodeURIComponent(text.toWellFormed()));
  const wrong = fc.oneof(encoded, one("%", "%ff", "%00"), real("runs"), real("workflows"), real("approvals"));
  const segments = path.split("/").map((segment) => {
    if (!segment.startsWith(":")) return one(segment);
    return mostly(real(NAMED_BY[segment.slice(1)] ?? NAMED_BY[first] ?? first), wrong, 5);
  });
  return fc.tuple(...segments).map((parts) => parts.join("/"));
}

const headerText = oddText.map((text) => text.replace(/[^ -~\x80-\xff]/g, "\xff"));
const ODD_HEADERS = one<Wire>(
  ...["text/plain; charset=latin1", "application/json; charset=nope", "/"].map((type) => ({ "content-type": type })),
  ...["gzip", "br", "nope"].map((encoding) => ({ "content-encoding": encoding })),
);
const COMMON_HEADERS = ["authorization", "x-org-id", "origin", "accept", "traceparent", "idempotency-key"];

export function requestsFor(route: Route) {
  const operation = OPENAPI.paths[route.path.replace(/:(\w+)/g, "{$1}")][route.method];
  const parameters = (place: string): Wire[] =>
    operation.parameters.filter((parameter: Wire) => parameter.in === place);
  const properties = Object.fromEntries(parameters("query").map(({ name, schema }) => [name, schema]));
  const queries = fitting({ type: "object", properties, required: ["token"] }, FIELDS, OPENAPI);
  const headerName = one(...COMMON_HEADERS, ...parameters("header").map(({ name }) => name));
  return fc.record({
    path: pathsOf(route),
    // A reply that is held for minutes could not be told from one that hangs.
    query: mostly(queries, mutated(fc.oneof(queries, objectOf(oddName, oddText))), 2).map((query) =>
      formOf({ ...(properties.wait && { wait: 0 }), ...Object(query) }),
    ),
    headers: mostly(one({}), fc.oneof(objectOf(headerName, fc.oneof(one("1"), headerText)), ODD_HEADERS), 4),
    body: bodiesOf(operation),
    isCut: mostly(one(false), one(true), 30),
  });
}

/**
 * The body as text, with every address in it made to begin with the mock's. A secret's value is one too, since an
 * address may begin with a secret, and a search engine without one would be asked at its own.
 */
export function aimedAt(mock: string, body: Wire, isSecret = false): string {
  const address = (text: string) => (text.startsWith(`${MOCK}/`) ? mock + text.slice(MOCK.length) : `${mock}/${text}`);
  const aim = (value: Wire, name = ""): Wire => {
    if (typeof value === "string") return /url$/.test(name) || (isSecret && name === "value") ? address(value) : value;
    if (Array.isArray(value)) return value.map((item) => aim(item));
    if (!isObject(value)) return value;
    const fields = Object.entries("engine" in value ? { url: "search", ...value } : value);
    return Object.fromEntries(fields.map(([key, inner]) => [key, aim(inner, key)]));
  };
  return toJson(aim(body));
}
