const KEPT = 200;
/** Keystrokes that follow each other this closely are undone together. */
const BURST_MS = 1_000;

export interface History<State> {
  past: State[];
  present: State;
  future: State[];
  last?: Burst;
}

/** A change that may be one of many of its `kind`, such as a keystroke in one field. */
type Burst = { kind: string; at: number };

export const historyOf = <State>(present: State): History<State> => ({ past: [], present, future: [] });

export function record<State>(history: History<State>, present: State, burst?: Burst): History<State> {
  if (present === history.present) return history;
  const { last } = history;
  const goesOn = burst && last?.kind === burst.kind && burst.at - last.at < BURST_MS;
  const past = goesOn ? history.past : [...history.past, history.present].slice(-KEPT);
  return { past, present, future: [], last: burst };
}

export function undo<State>(history: History<State>): History<State> {
  const { past, present, future } = history;
  const before = past.at(-1);
  return before === undefined ? history : { past: past.slice(0, -1), present: before, future: [present, ...future] };
}

export function redo<State>(history: History<State>): History<State> {
  const [after, ...future] = history.future;
  return after === undefined ? history : { past: [...history.past, history.present], present: after, future };
}
