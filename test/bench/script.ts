/** What the model is to do in one run. It travels as the run's objective, so the model needs no other set-up. */
export interface Script {
  name: string;
  /** Tool calls before the last iteration. */
  calls: number;
  /** How long each reply takes. */
  modelMs?: number;
  /** The last iteration asks a person, and does not answer. */
  asks?: true;
  /** Its calls wait for approval. */
  gated?: true;
  /** The model request, counted from 1, that never gets a reply. */
  hangsAt?: number;
}

/** What the model and the tool saw of one run. The times are from `now()`. */
export interface Tally {
  requests: { at: number; repliedAt?: number; apiKey?: string }[];
  /** When each call of the tool arrived. */
  toolCalls: number[];
}

const TOOL = "track_parcel";
const GATED_TOOL = "track_parcel_if_approved";

export const toolOf = ({ gated }: Pick<Script, "gated">): string => (gated ? GATED_TOOL : TOOL);

export const lastWords = ({ name, calls }: Script): string => `${name}: tracked ${calls} parcels.`;
