import { Misconfigured } from "../errors.ts";

/** An address whose secrets have been filled in. `field` names it, since it may not be shown. */
export function httpAddress(text: string, field: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw new Misconfigured(
    "invalid_url",
    `The ${field} is no http:// or https:// address once its secrets are filled in: mend them.`,
  );
}
