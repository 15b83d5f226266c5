import { connect, createServer, type Socket } from "node:net";
import mongoose from "mongoose";
import { listen } from "./loopback.ts";
import type { Wire } from "./valid-history.ts";
import { latch } from "./world.ts";

const { BSON } = mongoose.mongo;
const OP_MSG = 2013;
/** Where an OP_MSG's sections begin: after the header and the flags. */
const SECTIONS = 20;

/** `forward` passes the command on and gives the server's reply. The client gets what this returns, or is hung up on. */
type Meddler = (forward: () => Promise<Wire>) => Promise<Wire>;

/** A network between Pawl and a test's MongoDB, which sees each command and can fail in the ways that networks do. */
export async function startMongoProxy(mongoUrl: string) {
  const target = new URL(mongoUrl);
  const commands: Wire[] = [];
  const traps: { matches: (command: Wire) => boolean; meddle: Meddler }[] = [];
  const clients = new Set<Socket>();
  let isCut = false;
  let thaw = latch();
  thaw.open();

  function relay(client: Socket) {
    const upstream = connect({ port: Number(target.port), host: target.hostname, noDelay: true });
    let divertReply: ((message: Buffer) => void) | undefined;
    let meddling = Promise.resolve();

    async function intercept(message: Buffer, meddle: Meddler) {
      let genuine = message;
      const reply = await meddle(async () => {
        upstream.write(message);
        genuine = await new Promise<Buffer>((resolve) => (divertReply = resolve));
        divertReply = undefined;
        return bodyOf(genuine);
      });
      if (reply) client.write(withBody(genuine, reply));
      else client.destroy();
    }

    onMessage(client, (message) => {
      const command = bodyOf(message);
      commands.push(command);
      const index = traps.findIndex(({ matches }) => matches(command));
      if (index < 0) upstream.write(message);
      else meddling = intercept(message, traps.splice(index, 1)[0].meddle);
    });
    onMessage(upstream, (message) => (divertReply ? divertReply(message) : client.write(message)));
    clients.add(client);
    client.on("close", () => {
      clients.delete(client);
      // A command that is held up still arrives after its sender has given up.
      meddling.then(() => upstream.destroy());
    });
    upstream.on("close", () => client.destroy());
  }

  function onMessage(socket: Socket, handle: (message: Buffer) => void) {
    let buffer = Buffer.alloc(0);
    socket.on("error", () => {});
    socket.on("data", async (chunk) => {
      await thaw.opened;
      buffer = Buffer.concat([buffer, chunk]);
      while (buffer.length >= 4 && buffer.length >= buffer.readInt32LE(0)) {
        const message = buffer.subarray(0, buffer.readInt32LE(0));
        buffer = buffer.subarray(message.length);
        handle(message);
      }
    });
  }

  function cut() {
    isCut = true;
    for (const client of clients) client.resetAndDestroy();
  }

  const server = createServer({ noDelay: true }, (client) => (isCut ? client.resetAndDestroy() : relay(client)));
  const url = new URL(target);
  url.port = `${(await listen(server)).port}`;

  return {
    url: url.href,
    commands,
    /** Hands the next command that matches to `meddle`. */
    trap: (matches: (command: Wire) => boolean, meddle: Meddler) => void traps.push({ matches, meddle }),
    /** Resets every connection, and each new one. */
    cut,
    /** Closes every connection in good order, as a server that shuts down does. */
    hangUp() {
      for (const client of clients) client.destroy();
    },
    /** Keeps connections open, and lets nothing through. */
    freeze() {
      thaw = latch();
    },
    mend() {
      isCut = false;
      thaw.open();
    },
    async [Symbol.asyncDispose]() {
      cut();
      server.close();
    },
  };
}

/** The first handshake comes in an older framing, and is of no interest. */
function bodyOf(message: Buffer): Wire {
  if (message.readInt32LE(12) !== OP_MSG) return {};
  const body = {};
  for (let at = SECTIONS; at < message.length; ) {
    const section = message.subarray(at + 1, at + 1 + message.readInt32LE(at + 1));
    Object.assign(body, message[at] === 0 ? BSON.deserialize(section) : sequenceIn(section));
    at += 1 + section.length;
  }
  return body;
}

/** The documents of a write may travel beside its command, under a field's name. */
function sequenceIn(section: Buffer) {
  const nameEnd = section.indexOf(0, 4);
  const documents = [];
  for (let at = nameEnd + 1; at < section.length; at += section.readInt32LE(at)) {
    documents.push(BSON.deserialize(section.subarray(at, at + section.readInt32LE(at))));
  }
  return { [section.toString("utf8", 4, nameEnd)]: documents };
}

function withBody(message: Buffer, body: Wire): Buffer {
  const rewritten = Buffer.concat([message.subarray(0, SECTIONS), Buffer.of(0), BSON.serialize(body)]);
  rewritten.writeInt32LE(rewritten.length, 0);
  return rewritten;
}

/** The trace entries that a command inserts. */
export const entriesIn = (command: Wire): Wire[] => (command.insert === "traces" ? command.documents : []);

export const appends = (type: string) => (command: Wire) => entriesIn(command).some((entry) => entry.type === type);
