import type { Json } from "../../shared/json.ts";
import { importChengos, isChengos } from "../../shared/workflow/chengos/import.ts";
import type { Asking } from "./handler.ts";

/** A workflow's body in Pawl's own format. Only one that came in another has `warnings`. */
export async function imported(
  { context, caller }: Asking,
  written: Json,
  pendingProviders: Iterable<string> = [],
): Promise<{ body: Json; warnings?: string[] }> {
  if (!isChengos(written)) return { body: written };
  const { providers } = await context.catalog.connections(caller.org);
  return importChengos(written, new Set([...providers.keys(), ...pendingProviders]));
}

/** Lets a handler that saves a workflow take an imported one, and adds the warnings to its reply. */
export function importing<Checked extends Asking & { written: Json }, View extends object>(
  save: (checked: Checked) => Promise<View>,
): (checked: Checked) => Promise<View & { warnings?: string[] }> {
  return async (checked) => {
    const { body, warnings } = await imported(checked, checked.written);
    return { ...(await save({ ...checked, written: body })), warnings };
  };
}
