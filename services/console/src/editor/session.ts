import { parseStored, sameJson, toJson } from "../../../../shared/json.ts";
import { oneAtATime } from "../../../../shared/one-at-a-time.ts";
import { api, isStale, mayPass, type Reply } from "../api/client.ts";
import type { Content, Draft } from "./draft/draft.ts";
import { contentOf, draftOf, written } from "./draft/formats.ts";
import { type History, historyOf, record, redo, undo } from "./draft/history.ts";

type Body = Parameters<typeof api.workflows.put>[0]["body"];
export type Workflow = Reply<typeof api.workflows.get>;

/** Why the draft on screen is not the one that is stored. */
type Setback = { kind: "failed"; error: Error } | { kind: "conflict"; theirs: Workflow } | { kind: "misfit" };

interface SessionState {
  history: History<Draft>;
  /** The workflow as it was last read or saved, and the draft that stands for it. */
  stored: Workflow;
  saved: Draft;
  setback?: Setback;
}

const PAUSE_MS = 600;
const RETRY_MS = 3_000;

const textOf = (view: Content): string => toJson(contentOf(view));

/** One person's editing of one workflow. It saves after each pause, and until then the tab's storage holds the work. */
export class Session {
  #state: SessionState;
  readonly #listeners = new Set<() => void>();
  readonly #stashKey: string;
  /** What was sent and may be stored, though no reply has said so. */
  readonly #unsettled = new Set<string>();
  readonly #inTurn = oneAtATime();
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(stored: Workflow) {
    this.#stashKey = `pawl.unsaved.${stored.id}`;
    const stash = parseStored<{ draft: Draft; stored: Workflow } | null>(
      sessionStorage.getItem(this.#stashKey) ?? "null",
    );
    // Unsaved work goes on from the revision that it began at, so what others have saved since is still noticed.
    const base = stash?.stored ?? stored;
    const saved = draftOf(base);
    this.#state = { history: record(historyOf(saved), stash?.draft ?? saved), stored: base, saved };
  }

  readonly state = (): SessionState => this.#state;

  readonly subscribe = (listener: () => void): (() => void) => {
    this.#listeners.add(listener);
    this.#saveAfter(0);
    return () => this.#listeners.delete(listener);
  };

  get draft(): Draft {
    return this.#state.history.present;
  }

  get isSaved(): boolean {
    return this.draft === this.#state.saved;
  }

  /** Changes of one `burst` in quick succession are undone together. */
  edit(change: (draft: Draft) => Draft, burst?: string): void {
    const { history } = this.#state;
    this.#move(record(history, change(history.present), burst ? { kind: burst, at: Date.now() } : undefined));
  }

  readonly undo = (): void => this.#move(undo(this.#state.history));
  readonly redo = (): void => this.#move(redo(this.#state.history));

  /** Tells whether the draft is stored now. */
  readonly save = (): Promise<boolean> => this.#inTurn("write", () => this.#save());

  /** Publishes the draft as this person sees it, or not at all. */
  publish(): Promise<Workflow | undefined> {
    return this.#inTurn("write", async () => {
      while (await this.#save()) {
        const { id, revision } = this.#state.stored;
        try {
          this.#set({ stored: await api.workflows.publish({ id, query: { revision } }) });
          return this.#state.stored;
        } catch (error) {
          if (!isStale(error)) throw error;
          await this.#catchUp();
        }
      }
      return undefined;
    });
  }

  /** This person's own work is then one undo away. */
  takeTheirs(theirs: Workflow): void {
    const saved = draftOf(theirs);
    this.#unsettled.clear();
    this.#set({ history: record(this.#state.history, saved), stored: theirs, saved, setback: undefined });
  }

  /** The other person's work is then one undo away. */
  keepMine(theirs: Workflow): void {
    const mine = this.draft;
    this.takeTheirs(theirs);
    this.edit(() => mine);
  }

  #move(history: History<Draft>): void {
    this.#set({ history });
    this.#saveAfter(PAUSE_MS);
  }

  #saveAfter(milliseconds: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(this.save, milliseconds);
  }

  async #save(): Promise<boolean> {
    try {
      while (this.#state.setback?.kind !== "conflict") {
        if (this.isSaved && this.#unsettled.size === 0) {
          if (this.#state.setback) this.#set({ setback: undefined });
          return true;
        }
        const { content, misfits } = written(this.draft);
        if (misfits.length > 0) {
          this.#set({ setback: { kind: "misfit" } });
          break;
        }
        await this.#put(this.draft, content);
      }
    } catch (error) {
      this.#set({ setback: { kind: "failed", error: error as Error } });
      // Once the editor is closed, the work waits in the tab's storage for the next to open.
      if (mayPass(error) && this.#listeners.size > 0) this.#saveAfter(RETRY_MS);
    }
    return false;
  }

  async #put(draft: Draft, content: Content): Promise<void> {
    const { id, revision } = this.#state.stored;
    try {
      const stored = await api.workflows.put({ id, query: { revision }, body: content as Body });
      this.#unsettled.clear();
      this.#set({ stored, saved: draft });
    } catch (error) {
      if (mayPass(error) || isStale(error)) this.#unsettled.add(textOf(content));
      if (!isStale(error)) throw error;
      await this.#catchUp();
    }
  }

  /** A newer revision is no conflict if it holds nothing new: someone published, or a save's reply was lost. */
  async #catchUp(): Promise<void> {
    const theirs = await api.workflows.get({ id: this.#state.stored.id });
    const known = [textOf(this.#state.stored), ...this.#unsettled];
    const isKnown = known.some((text) => sameJson(text, textOf(theirs)));
    this.#set(isKnown ? { stored: theirs } : { setback: { kind: "conflict", theirs } });
  }

  #set(changes: Partial<SessionState>): void {
    this.#state = { ...this.#state, ...changes };
    for (const listener of this.#listeners) listener();
    try {
      if (this.isSaved) sessionStorage.removeItem(this.#stashKey);
      else sessionStorage.setItem(this.#stashKey, toJson({ draft: this.draft, stored: this.#state.stored }));
    } catch {
      // The storage is full. The work is still on screen, and leaving the page asks first.
    }
  }
}
