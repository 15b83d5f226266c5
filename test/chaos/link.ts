import { connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { LOOPBACK } from "../../infra/stores/catalogue.ts";
import { listen } from "../support/loopback.ts";
import { latch } from "../support/world.ts";

/** The network between one process and one server. What it holds back still arrives, even after its sender has given up. */
export async function startLink(targetPort: number) {
  const sockets = new Set<Socket>();
  let isCut = false;
  let delayMs = 0;
  let silence: ReturnType<typeof latch> | undefined;

  function carry(from: Socket, to: Socket) {
    let line: Promise<unknown> = Promise.resolve();
    function inTurn(pass: () => void) {
      const held = silence?.opened ?? (delayMs > 0 && sleep(delayMs));
      line = line.then(() => held).then(pass);
    }
    sockets.add(from);
    from.on("error", () => {});
    from.on("data", (chunk) => inTurn(() => to.write(chunk)));
    from.on("close", () => {
      sockets.delete(from);
      inTurn(() => to.destroySoon());
    });
  }

  const server = createServer({ noDelay: true }, (client) => {
    if (isCut) return void client.on("error", () => {}).resetAndDestroy();
    const upstream = connect({ host: LOOPBACK, port: targetPort, noDelay: true });
    carry(client, upstream);
    carry(upstream, client);
  });
  const { port } = await listen(server);

  function cut() {
    isCut = true;
    for (const socket of sockets) socket.destroy();
  }

  return {
    targetPort,
    port,
    connections: () => sockets.size / 2,
    cut,
    slow() {
      delayMs = 300;
    },
    silence() {
      silence = latch();
    },
    mend() {
      silence?.open();
      [isCut, delayMs, silence] = [false, 0, undefined];
    },
    close() {
      cut();
      server.close();
    },
  };
}

export type Link = Awaited<ReturnType<typeof startLink>>;
