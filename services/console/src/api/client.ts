import { assemble, type NamedEndpoint } from "../../../../shared/client/assemble.ts";
import type { Client } from "../../../../shared/client/calls.ts";
import { type ClientOptions, PawlError } from "../../../../shared/client/http.ts";

export { mayPass, PawlError, stringifyJson } from "../../../../shared/client/http.ts";

/** Written in by the build. */
declare const ENDPOINTS: NamedEndpoint[];

type Credentials = Pick<ClientOptions, "apiKey" | "org">;

/** What a call resolves to: `Reply<typeof api.runs.status>`. */
export type Reply<Call extends (...given: never[]) => unknown> = Awaited<ReturnType<Call>>;

/** Whether a save was refused because someone else has saved since the revision that it names. */
export const isStale = (error: unknown): boolean =>
  error instanceof PawlError && error.status === 409 && Boolean(error.details);

const KEPT = "pawl.credentials";

const connect = (given: Credentials): Client => assemble(ENDPOINTS, { url: location.origin, ...given });

/** With none kept, the organisation that `pawl dev` opens on. */
const credentials: Credentials = JSON.parse(
  sessionStorage.getItem(KEPT) ?? localStorage.getItem(KEPT) ?? '{"org":"local"}',
);

export const api = connect(credentials);

/** Throws if they are refused. The page must then load anew, so that nothing of one organisation is left for the next to see. */
export async function signIn(next: Credentials, storage: Storage): Promise<void> {
  await connect(next).service.session();
  forget();
  storage.setItem(KEPT, JSON.stringify(next));
}

export function signOut(): void {
  forget();
  location.reload();
}

function forget(): void {
  sessionStorage.removeItem(KEPT);
  localStorage.removeItem(KEPT);
}
