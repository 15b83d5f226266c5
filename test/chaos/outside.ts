// The model, the tools, the receiver of webhooks and the mailbox. They note all that reaches them.
import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Defer } from "../support/clean-up.ts";
import { startMailpit } from "../support/stores.ts";
import type { Wire } from "../support/valid-history.ts";
import { fails, type Responder, startWorld } from "../support/world.ts";
import type { Dice } from "./dice.ts";
import type { History } from "./history.ts";
import { replyTo } from "./script.ts";

export type Outside = Awaited<ReturnType<typeof startOutside>>;

export async function startOutside(history: History, dice: Dice, defer: Defer) {
  const out = new Set<"provider" | "tools" | "receiver">();
  /** `approval` with each that is announced, `email ID` with its link, and `ended RUN`. */
  const news = new EventEmitter().setMaxListeners(0);
  const ended = new Set<string>();
  /** So that a fault finds work in flight. */
  const slowly = (reply: object) => sleep(dice.between(0, 200), reply);

  const model: Responder = (request, response) => {
    const { body, text, headers, at } = request;
    const [job, plan] = body.messages.find(({ role }: Wire) => role === "user").content.split(" ");
    // A fork has its source's input, and is known by its guidance.
    const who = text.includes(`fork-of-${job}`) ? `fork-of-${job}` : job;
    const quotes = body.messages.flatMap(({ role, content }: Wire) => (role === "assistant" ? [content] : []));
    const stamp = out.has("provider") ? undefined : `stamp-${history.modelRequests.length}`;
    const worker = `${headers.authorization}`.replace("Bearer ", "");
    history.modelRequests.push({ who, turn: quotes.length, worker, at, quotes, stamp });
    if (stamp) return slowly(replyTo(who, plan, quotes.length, stamp));
    return fails(dice.pick([429, 500, 503]), { error: { message: "Try again later." } })(request, response);
  };

  /** A tool that is out fails only after it has taken effect. */
  const tool: Responder = (request, response) => {
    const { pathname, searchParams } = new URL(request.url, world.url);
    const receipt = `receipt-${history.toolCalls.length}`;
    history.toolCalls.push({
      tool: pathname.replace("/tools/", ""),
      key: `${request.headers["idempotency-key"]}`,
      args: request.body ?? Object.fromEntries(searchParams),
      at: request.at,
      receipt,
    });
    return out.has("tools") ? fails(502)(request, response) : slowly({ receipt });
  };

  const receiver: Responder = (request, response) => {
    if (out.has("receiver")) return fails(503)(request, response);
    const { type, data } = request.body;
    history.webhooks.push({ id: `${request.headers["webhook-id"]}`, type, data });
    if (type === "approval.requested") news.emit("approval", data);
    if (type.startsWith("run.")) {
      ended.add(data.run_id);
      news.emit(`ended ${data.run_id}`);
    }
    return {};
  };

  const world = await startWorld({
    replies: model,
    tool: (request, response) => (request.url === "/webhooks" ? receiver : tool)(request, response),
  });
  defer(() => world[Symbol.asyncDispose]());
  const mailpit = await startMailpit();
  defer(mailpit.stop);

  async function readMail() {
    const at = (path: string) => `${mailpit.apiUrl}/api/v1/${path}`;
    const get = async (path: string): Promise<Wire> => (await fetch(at(path))).json();
    const IDs: string[] = (await get("messages?limit=100")).messages.map(({ ID }: Wire) => ID);
    const read = IDs.map(async (id) => {
      const [{ Text }, headers] = await Promise.all([get(`message/${id}`), get(`message/${id}/headers`)]);
      const approvalId = headers["X-Pawl-Delivery"][0].replace(/\.[^.]+$/, "");
      history.emails.set(approvalId, /\/a\/[\w-]+/.exec(Text)?.[0] ?? "");
      news.emit(`email ${approvalId}`);
    });
    await Promise.all(read);
    if (IDs.length > 0) await (await fetch(at("messages"), { method: "DELETE", body: JSON.stringify({ IDs }) })).text();
  }

  return { url: world.url, smtpUrl: mailpit.url, problems: world.problems, out, news, ended, readMail };
}
