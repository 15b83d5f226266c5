import { createHmac, randomUUID } from "node:crypto";
import { afterAll, expect } from "vitest";
import type { Api } from "./api.ts";
import { ORG } from "./app.ts";
import { messageProblems, modalProblems, nodesIn } from "./slack-limits.ts";
import type { Wire } from "./valid-history.ts";
import { soon } from "./waiting.ts";
import { fails, parse, type Responder, startWorld } from "./world.ts";

export const BOT_TOKEN = "xoxb-made-up-for-tests";
export const SIGNING_SECRET = "a made-up signing secret";

const TRIGGER_LIFE_MS = 3_000;
/** Slack takes about one message a second in a channel, and lets a short burst pass. */
const BURST = 3;

/** A message in a channel. `chat.update` changes it in place, and `updates` counts those. */
export interface Card {
  /** As Pawl named it. */
  to: string;
  channel: string;
  ts: string;
  text: string;
  blocks: Wire[];
  updates: number;
  at: number;
}

/** How an interaction is sent, for those that Slack would not send. A header set to undefined is left out. */
interface Sending {
  org?: string;
  secret?: string;
  timestamp?: number | string;
  headers?: Record<string, string | undefined>;
  /** Changes the body after it is signed. */
  alter?: (body: string) => string;
  /** Another ingress than the one given to `install`. */
  url?: string;
}

export const buttonsOf = (card: Card): Wire[] => nodesIn(card.blocks).filter(({ type }) => type === "button");

/** A channel for a `notify`. Give each test a name of its own, and `slack.card(name)` finds its card. */
export const inSlack = (channel: string, approvers: string[] | string = "anyone") => ({
  type: "slack",
  channel,
  approvers,
});

/**
 * Slack on loopback, as strict as its documentation. Start the app with `env: slack.env`, then `await slack.install(app)`.
 * Disposing of it fails the test if Pawl sent anything that Slack would have turned down.
 */
export async function startSlack() {
  const calls: { method: string; args: Wire; at: number }[] = [];
  const cards: Card[] = [];
  const whispers: { channel: string; user: string; text: string }[] = [];
  const problems: string[] = [];
  const triggers = new Map<string, { at: number; view?: Wire }>();
  const troubles = new Map<string, Responder[]>();
  let pawlUrl = "";

  function refuse(error: string, why = [error]) {
    problems.push(...why);
    return { ok: false, error };
  }

  const METHODS: Record<string, (args: Wire, ...exchange: Parameters<Responder>) => unknown> = {
    "chat.postMessage"({ channel: to, text, blocks }, request, response) {
      const channel = /^[CGD][A-Z0-9]+$/.test(to) ? to : `C${Buffer.from(to).toString("hex").toUpperCase()}`;
      if (cards.filter((card) => card.channel === channel && card.at > request.at - 1_000).length >= BURST) {
        return fails(429, { ok: false, error: "ratelimited" }, { "retry-after": "1" })(request, response);
      }
      const ts = `1700000000.${`${cards.length}`.padStart(6, "0")}`;
      cards.push({ to, channel, ts, text, blocks, updates: 0, at: request.at });
      return { ok: true, channel, ts };
    },
    "chat.update"({ channel, ts, text, blocks }) {
      const card = cards.find((one) => one.channel === channel && one.ts === ts);
      if (!card) return refuse("message_not_found");
      Object.assign(card, { text, blocks: blocks ?? card.blocks, updates: card.updates + 1 });
      return { ok: true, channel, ts };
    },
    "chat.postEphemeral"({ channel, user, text }) {
      whispers.push({ channel, user, text });
      return { ok: true };
    },
    "views.open"({ trigger_id, view }, { at }) {
      const trigger = triggers.get(trigger_id);
      if (!trigger || trigger.view || at > trigger.at + TRIGGER_LIFE_MS) return refuse("expired_trigger_id");
      trigger.view = view;
      return { ok: true };
    },
  };

  const server = await startWorld({
    tool(request, response) {
      const method = request.url.replace("/api/", "");
      const args: Wire = Object.fromEntries(new URLSearchParams(request.text));
      for (const name of ["blocks", "view"]) args[name] &&= JSON.parse(args[name]);
      calls.push({ method, args, at: request.at });

      if (request.headers.authorization !== `Bearer ${BOT_TOKEN}`) return { ok: false, error: "invalid_auth" };
      if (!METHODS[method]) return refuse("unknown_method", [method]);
      const faults = args.view ? modalProblems(args.view) : messageProblems(args);
      if (faults.length > 0) return refuse("invalid_blocks", faults);
      const usual = () => METHODS[method](args, request, response);
      const trouble = troubles.get(method)?.shift();
      if (!trouble) return usual();
      return Promise.resolve(trouble(request, response)).then((answer) => (answer === "go on" ? usual() : answer));
    },
  });

  /** Signs an interaction as Slack does, and gives Pawl's reply. */
  async function send(payload: object, sending: Sending = {}) {
    const { org = ORG, secret = SIGNING_SECRET, timestamp = Math.floor(Date.now() / 1000), url = pawlUrl } = sending;
    const body = new URLSearchParams({ payload: JSON.stringify(payload) }).toString();
    const headers = Object.entries({
      "content-type": "application/x-www-form-urlencoded",
      "x-slack-request-timestamp": `${timestamp}`,
      "x-slack-signature": `v0=${createHmac("sha256", secret).update(`v0:${timestamp}:${body}`).digest("hex")}`,
      ...sending.headers,
    }).filter(([, value]) => value !== undefined);
    const request = { method: "POST", headers, body: sending.alter?.(body) ?? body };
    const response = await fetch(`${url}/slack/${org}/interactions`, request);
    const text = await response.text();
    return { status: response.status, headers: response.headers, text, body: parse(text) };
  }

  /** What Slack sends when a button, named by its action_id or label, is pressed. It can be sent later, or twice. */
  function clickOn(card: Card, name: string, user = "U1") {
    const button = buttonsOf(card).find(({ action_id, text }) => action_id === name || text.text === name);
    expect(button, `the button "${name}"`).toBeDefined();
    const trigger_id = randomUUID();
    triggers.set(trigger_id, { at: Date.now() });
    const { channel, ts } = card;
    const where = { team: null, channel: { id: channel }, message: { ts } };
    return { type: "block_actions", user: { id: user }, ...where, trigger_id, actions: [button] };
  }

  return {
    env: { SLACK_API_URL: `${server.url}/api/` },
    calls,
    cards,
    /** The messages that only one user sees. */
    whispers,
    send,
    clickOn,

    /** Stores the app's two secrets in the caller's organisation, and sends interactions to its ingress from now on. */
    async install({ ok, url }: Pick<Api, "ok" | "url">, signingSecret = SIGNING_SECRET) {
      pawlUrl = url;
      await ok("POST", "/org-config", { key: "slack:bot_token", value: BOT_TOKEN });
      await ok("POST", "/org-config", { key: "slack:signing_secret", value: signingSecret });
    },

    /** The next calls of a method get these answers in place of Slack's. One that gives "go on" only delays it. */
    trouble: (method: string, ...answers: Responder[]) => void troubles.set(method, answers),

    /** A channel's first card, or a later one, once it is there. */
    card: (to: string, index = 0): Promise<Card> => soon(() => cards.filter((card) => card.to === to)[index]),
    rewritten: (card: Card): Promise<Card> => soon(() => card.updates > 0 && card),
    click: (card: Card, name: string, user?: string, sending?: Sending) => send(clickOn(card, name, user), sending),

    /** Presses the card's last button, and gives the modal that it opens. */
    async openModal(card: Card, user?: string): Promise<Wire> {
      const click = clickOn(card, buttonsOf(card).at(-1).action_id, user);
      await send(click);
      return soon(() => triggers.get(click.trigger_id)?.view);
    },

    /** Submits a modal with these inputs, by block_id, and the rest as they were. A choice is given by its label. */
    submit(view: Wire, entered: Record<string, string | null>, user = "U1", sending?: Sending) {
      const inputs: Wire[] = view.blocks.filter(({ type }: Wire) => type === "input");
      expect(inputs.map(({ block_id }) => block_id)).toEqual(expect.arrayContaining(Object.keys(entered)));
      const values = inputs.map(({ block_id, element: { type, action_id, options, initial_value = null } }) => {
        const value = block_id in entered ? entered[block_id] : initial_value;
        const selected_option = options?.find(({ text }: Wire) => text.text === value) ?? null;
        return [block_id, { [action_id]: options ? { type, selected_option } : { type, value } }];
      });
      const state = { values: Object.fromEntries(values) };
      return send({ type: "view_submission", user: { id: user }, team: null, view: { ...view, state } }, sending);
    },

    async [Symbol.asyncDispose]() {
      await server[Symbol.asyncDispose]();
      expect(problems).toEqual([]);
    },
  };
}

export type Slack = Awaited<ReturnType<typeof startSlack>>;

/** One Slack for all the tests of a file. Await it at the top, before `sharedApp({ env: slack.env })`. */
export async function sharedSlack(): Promise<Slack> {
  const slack = await startSlack();
  afterAll(() => slack[Symbol.asyncDispose]());
  return slack;
}
