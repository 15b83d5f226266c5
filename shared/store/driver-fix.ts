import type { EventEmitter } from "node:events";
import { createRequire } from "node:module";
import type { Socket } from "node:net";
import mongoose from "mongoose";

interface Connection extends EventEmitter {
  socket: Socket;
  writeCommand(...args: unknown[]): Promise<void>;
  onError(error: Error): void;
}

/**
 * The MongoDB driver (7.10) waits for `drain` after a write, also on a socket that has closed and so never drains. No
 * time-out covers that wait, and one such call would hold up every call batched behind it for good. It also lets a
 * failed write out as a bare EPIPE. This makes both the network error that they are. Mongoose's version is pinned for it.
 */
export function mendDriver(): void {
  const fromMongoose = createRequire(createRequire(import.meta.url).resolve("mongoose"));
  const prototype: Connection = fromMongoose("mongodb/lib/cmap/connection.js").Connection.prototype;
  const { writeCommand } = prototype;

  prototype.writeCommand = function (...args) {
    return new Promise((resolve, reject) => {
      const fail = (cause?: Error): void => {
        const error = new mongoose.mongo.MongoNetworkError("the connection closed during a write", { cause });
        this.onError(error);
        reject(error);
      };
      if (!this.socket.writable) return fail();
      this.once("close", fail);
      writeCommand
        .apply(this, args)
        .then(resolve, (error) => (error.syscall ? fail(error) : reject(error)))
        .finally(() => this.off("close", fail));
    });
  };
}
