import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { LIMITS } from "../../shared/limits.ts";
import { Cipher } from "../../shared/secrets/cipher.ts";
import { redactor } from "../../shared/secrets/redact.ts";
import { Vault } from "../../shared/secrets/vault.ts";

describe("a sealed value", () => {
  const cipher = new Cipher("the current secret");
  const sealed = cipher.seal("hunter2 é", "acme/token");

  test("opens for its owner, and is never spelt the same twice", () => {
    expect(cipher.open(sealed, "acme/token")).toBe("hunter2 é");
    expect(cipher.seal("hunter2 é", "acme/token")).not.toBe(sealed);
  });

  test("does not open for another owner, under another secret, or once it is altered", () => {
    expect(cipher.open(sealed, "globex/token")).toBeUndefined();
    expect(new Cipher("another secret").open(sealed, "acme/token")).toBeUndefined();
    expect(cipher.open(sealed.slice(0, -4), "acme/token")).toBeUndefined();
    expect(cipher.open("v1", "acme/token")).toBeUndefined();
  });

  test("opens under the previous secret, which seals nothing new", () => {
    const rotated = new Cipher("the next secret", "the current secret");
    expect(rotated.open(sealed, "acme/token")).toBe("hunter2 é");
    expect(cipher.open(rotated.seal("new", "acme/token"), "acme/token")).toBeUndefined();
  });
});

const inJson = (text: string) => JSON.stringify(text).slice(1, -1);
const unicodeEscape = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
const ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#x27;" };
const inHtml = (text: string) => text.replace(/[&<>"']/g, (character) => ENTITIES[character]);

const ECHOES: Record<string, (secret: string) => string> = {
  "as it is": (secret) => secret,
  "in JSON": inJson,
  "in JSON inside JSON": (secret) => inJson(inJson(secret)),
  "in JSON with slashes escaped": (secret) => inJson(secret).replaceAll("/", "\\/"),
  "in JSON with every symbol escaped": (secret) => secret.replace(/[^a-z0-9]/gi, unicodeEscape),
  "in HTML inside JSON": (secret) => inJson(inHtml(secret)).replaceAll("&", unicodeEscape),
  "in a URL": encodeURIComponent,
  "in a URL inside a URL": (secret) => encodeURIComponent(encodeURIComponent(secret)),
  "in a form": (secret) => new URLSearchParams({ a: secret }).toString().slice(2),
  "in HTML": inHtml,
  "in HTML with numbered entities": (secret) => secret.replace(/[^a-z0-9]/giu, (c) => `&#${c.codePointAt(0)};`),
  "as a header read byte by byte": (secret) => Buffer.from(secret).toString("latin1"),
  "in Base64": (secret) => Buffer.from(secret).toString("base64"),
  "in Base64 for URLs": (secret) => Buffer.from(secret).toString("base64url"),
  "in hexadecimal": (secret) => Buffer.from(secret).toString("hex"),
};

describe("redaction", () => {
  const SECRET = "sk_Live/9+x \"é'\\<&>😀???~~~\n=end";

  test.each(Object.entries(ECHOES))("finds a secret %s", (_, echo) => {
    expect(redactor([SECRET])(`(${echo(SECRET)}) (${echo(SECRET)})`)).toBe("([redacted]) ([redacted])");
  });

  test("finds any secret in any of those spellings", () => {
    const unit = fc.constantFrom(..."ab_-/+=%&;\\\"' \né😀", "%25", "&amp;", "\\n", "\\u005c");
    const secret = fc.string({ unit, minLength: 6, maxLength: 16 }).map((middle) => `k${middle}z`);
    const check = (value) => {
      const redact = redactor([value]);
      for (const echo of Object.values(ECHOES)) expect(redact(`(${echo(value)})`)).toBe("([redacted])");
    };
    fc.assert(fc.property(secret, check), { seed: 7, numRuns: 100 });
  });

  test.each(["", "u:", "us:", "usr:"])("finds a secret inside Base64 that starts with %j", (user) => {
    const left = redactor(["a-long-password-1234"])(btoa(`${user}a-long-password-1234!`));
    expect(left).toMatch(/^.{0,8}\[redacted\].{0,4}$/);
  });

  test.each([
    ["a header value", "Bearer tok-12345678", "bad token tok-12345678", "bad token [redacted]"],
    ["a header value, in Base64", "Bearer tok-12345678", btoa("tok-12345678"), "[redacted]"],
    [
      "a path",
      "https://hooks.example/in/T0K3N0123456789abcdef",
      "POST /in/T0K3N0123456789abcdef",
      "POST /in/[redacted]",
    ],
    [
      "a query",
      "https://api.example/orders?key=T0K3N0123456789a",
      "/orders?key=T0K3N0123456789a",
      "/orders?key=[redacted]",
    ],
  ])("finds the credential alone when the secret is all of %s", (_, secret, echo, expected) => {
    expect(redactor([secret])(echo)).toBe(expected);
  });

  test("leaves the plain words of a secret address alone", () => {
    const text = "purchase-order-history is in v1";
    expect(redactor(["https://api.example/v1/purchase-order-history"])(text)).toBe(text);
  });

  test("leaves the text around a secret as it was spelt", () => {
    const around = (middle: string) => `İ \\u00e9%C3%A9 &#x1F600;%FF ${middle} \\n&amp;%2`;
    expect(redactor([SECRET])(around(encodeURIComponent(SECRET)))).toBe(around("[redacted]"));
  });

  test("removes all of a secret that starts with another", () => {
    expect(redactor(["token-123", "token-123-456"])("token-123-456")).toBe("[redacted]");
  });

  test("copes with the longest secret that can be stored", () => {
    const [secret] = fc.sample(fc.string({ minLength: LIMITS.secretCharacters }), { seed: 7, numRuns: 1 });
    expect(redactor([secret])(inJson(secret.trim()))).toBe("[redacted]");
  });

  test.each(["\\", '\\"', "\\\n"])("does not hang on a near miss of a secret full of %j", (unit) => {
    const nearMiss = `k${inJson(unit.repeat(60))}!`;
    expect(redactor([`k${unit.repeat(60)}z`])(nearMiss)).toBe(nearMiss);
  });
});

describe("a vault", () => {
  const vault = new Vault(new Map(Object.entries({ long: "12345678", pin: "4321", "a.b:c": "x", old: undefined })));

  test("fills in references, also mid-string and before punctuation", () => {
    expect(vault.expand("<orgconfig:pin>/orgconfig:a.b:c.")).toBe("<4321>/x.");
  });

  test("names a missing secret and the repair", () => {
    expect(() => vault.get("absent")).toThrow(/"absent".*POST \/org-config/);
    expect(() => vault.get("old")).toThrow(/"old".*PAWL_SECRET_PREVIOUS/);
  });

  test("redacts a short secret only from the reply to a request that carried it", () => {
    expect(vault.redact("12345678 4321")).toBe("[redacted] 4321");
    expect(vault.redact("12345678 4321", ["4321"])).toBe("[redacted] [redacted]");
  });
});
