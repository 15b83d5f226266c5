// Workflows in both formats, and one app on which the tests of a file run them.
import { expect } from "vitest";
import { answers } from "./replies.ts";
import { sharedApp } from "./scenes.ts";
import type { Wire } from "./valid-history.ts";
import { type Responder, turnOf } from "./world.ts";

export const step = (type: string, properties = {}, more = {}) => ({ type, properties, ...more });
export const react = (objective: string, more = {}) => step("loop", { mode: "react", objective, ...more });
export const review = (comment: string, more = {}) => step("PbotApproval", { comment, ...more });
export const onlyIf = (condition: object, what: object, onFalse?: object) => ({
  ...what,
  filter: { condition },
  onFalse,
});

/** A loop over `@input.items`, whose results go to `results`. */
export const forEach = (actions_to_execute: object[], more = {}) =>
  step("loop", {
    mode: "foreach",
    items_path: "@input.items",
    collect_results: true,
    result_key: "results",
    actions_to_execute,
    ...more,
  });

/** Each card is `ID: [type, data]`, and `start` is there already. Each path is like `start > check.true > pay`, or `search > agent.slot-1`. */
export function graph(cards: Record<string, [string, object?]>, ...paths: string[]) {
  const nodes = Object.entries({ start: ["start"], ...cards }).map(([id, [type, data]]) => ({ id, type, data }));
  const edges = paths.flatMap((path) => {
    const stops = path.split(" > ").map((stop) => stop.split("."));
    return stops.slice(1).map(([target, handle], index) => {
      const [source, sourceHandle] = stops[index];
      return {
        source,
        sourceHandle,
        target,
        targetHandle: handle?.startsWith("slot") || handle === "model" ? handle : undefined,
      };
    });
  });
  return { nodes, edges };
}

export const upTo = (count: number) => Array.from({ length: count }, (_, n) => n);

/** Its model plays the replies that were scripted for the first user message, and otherwise repeats that message. */
export function workshop(env?: Record<string, string>) {
  const services = new Map<string, Responder>();
  const scripts = new Map<string, object[]>();
  let made = 0;
  const app = sharedApp({
    env,
    replies(request) {
      const asked = request.body.messages.find(({ role }: Wire) => role === "user").content;
      return scripts.get(asked)?.[turnOf(request)] ?? answers(`Re: ${asked}`);
    },
    tool: (request, response) => services.get(request.url.split(/[/?]/)[1])?.(request, response),
  });

  async function publish(written: object): Promise<string> {
    const definition = Array.isArray(written) ? { actions: written } : written;
    return (await app.ok("POST", "/workflows", { name: `flow-${++made}`, definition })).id;
  }

  return {
    app,
    publish,
    script: (asked: string, ...replies: object[]) => void scripts.set(asked, replies),

    /** A new action, which POSTs its `value` to `respond`. By default the reply is that value. */
    async service(respond: Responder = ({ body }) => body.value, fields = {}) {
      const name = `service_${++made}`;
      services.set(name, respond);
      const parameters = { type: "object", properties: { value: {} } };
      await app.action(name, { http_method: "POST", parameters, ...fields });
      const calls = () => app.world.toolCalls.filter(({ url }) => url.split(/[/?]/)[1] === name);
      return {
        name,
        calls,
        got: () => calls().map(({ body }) => body.value),
        step: (value: unknown, outputKey?: string) => step(name, { value }, { outputKey }),
        card: (value: unknown, more = {}): [string, object] => [
          "action",
          { action: name, arguments: { value }, ...more },
        ],
      };
    },

    /** Runs a list of steps or a whole definition until it pauses or ends, and gives its status. */
    async play(written: object, input: unknown = {}) {
      const run = await app.ok("POST", `/workflows/${await publish(written)}/execute?wait=30`, input);
      expect(run.status, "a run that neither paused nor ended").not.toBe("running");
      return run;
    },

    /** The events of a run that has ended. */
    async eventsOf({ run_id }: Wire) {
      const events = [];
      for await (const { event, data } of app.events(run_id)) events.push({ event, ...data });
      return events;
    },
  };
}
