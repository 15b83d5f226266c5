import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";
import { LOOPBACK } from "../../infra/stores/catalogue.ts";

/** Has a server listen on a free port of loopback, with room for a benchmark's burst of connections. */
export async function listen(server: Server) {
  await once(server.listen({ host: LOOPBACK, port: 0, backlog: 8_192 }), "listening");
  const { port } = server.address() as AddressInfo;
  return { port, host: `${LOOPBACK}:${port}`, url: `http://${LOOPBACK}:${port}` };
}
