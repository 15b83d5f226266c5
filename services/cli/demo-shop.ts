import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { AllowRule } from "../../shared/net/allow-list.ts";

const RECORDS: Record<string, object> = {
  "/orders/1042": { item: "Cast-iron teapot", paid_usd: 140, parcel: "PX-77" },
  "/parcels/PX-77": { status: "returned to sender", note: "crushed in transit" },
  "/orders/1042/refunds": { refund: "issued" },
};

/** The demo's tool: a real HTTP server on loopback, which only the organisation `local` may call. */
export async function startDemoShop(): Promise<{ url: string; allowRule: AllowRule }> {
  const server = createServer((request, response) => {
    const record = RECORDS[request.url ?? ""];
    response.writeHead(record ? 200 : 404, { "content-type": "application/json" });
    response.end(JSON.stringify(record ?? { error: "no such record" }));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = server.address() as AddressInfo;
  return { url: `http://127.0.0.1:${port}`, allowRule: { org: "local", target: { name: "127.0.0.1" }, port } };
}
