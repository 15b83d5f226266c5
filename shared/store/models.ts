import { type Connection, type Model, Schema } from "mongoose";
import { ROWS_INDEX, UNCOUNTED_INDEX } from "./batch-rows.ts";
import type { BatchDocument, ReceiptDocument } from "./batches.ts";
import type {
  CodeToolDocument,
  DefinitionDocument,
  DeliveryDocument,
  KeyDocument,
  LineDocument,
  RunDocument,
  TallyDocument,
  TextDocument,
  TraceDocument,
  VersionDocument,
} from "./documents.ts";
import { ORDER_IN_LINE } from "./runs.ts";

export interface Models {
  tallies: Model<TallyDocument>;
  runs: Model<RunDocument>;
  traces: Model<TraceDocument>;
  lines: Model<LineDocument>;
  plans: Model<TextDocument>;
  results: Model<TextDocument>;
  definitions: Model<DefinitionDocument>;
  versions: Model<VersionDocument>;
  tools: Model<CodeToolDocument>;
  keys: Model<KeyDocument>;
  deliveries: Model<DeliveryDocument>;
  batches: Model<BatchDocument>;
  receipts: Model<ReceiptDocument>;
}

/** A schema for the fields that queries cast and index. The documents' types hold the rest. */
function schema(fields: Record<string, unknown> = {}): Schema {
  return new Schema({ _id: String, ...fields }, { strict: false, minimize: false, versionKey: false });
}

const onlyWith = (field: string): object => ({ partialFilterExpression: { [field]: { $exists: true } } });

export function defineModels(connection: Connection): Models {
  const newestFirst = { createdAt: -1, _id: -1 } as const;
  const schemas: Record<keyof Models, Schema> = {
    runs: schema({ org: String, status: String, createdAt: Number })
      .index({ org: 1, ...newestFirst })
      .index({ org: 1, status: 1, ...newestFirst })
      .index({ org: 1, "workflow.id": 1, ...newestFirst })
      .index({ org: 1, "workflow.id": 1, status: 1, ...newestFirst })
      .index({ org: 1, tags: 1, ...newestFirst }, onlyWith("tags"))
      .index({ org: 1, tags: 1, status: 1, ...newestFirst }, onlyWith("tags"))
      .index({ org: 1, "batch.id": 1, ...newestFirst }, onlyWith("batch.id"))
      .index({ org: 1, "batch.id": 1, status: 1, ...newestFirst }, onlyWith("batch.id"))
      .index(ROWS_INDEX, onlyWith("batch.id"))
      .index(UNCOUNTED_INDEX, onlyWith("uncounted"))
      .index({ org: 1, askedAt: 1, _id: 1 }, onlyWith("askedAt"))
      .index({ "parent.runId": 1 }, onlyWith("parent.runId"))
      .index({ inLine: 1, ...ORDER_IN_LINE }, onlyWith("inLine"))
      .index({ purgeAt: 1 }, onlyWith("purgeAt"))
      .index({ dueAt: 1, _id: 1 }, onlyWith("dueAt")),
    traces: schema().index({ unsettled: 1, _id: 1 }, onlyWith("unsettled")),
    deliveries: schema()
      .index({ channel: 1, dueAt: 1, org: 1 }, onlyWith("dueAt"))
      .index({ org: 1, "webhook.id": 1, ...newestFirst }, onlyWith("webhook.id"))
      .index({ org: 1, "webhook.id": 1, status: 1, ...newestFirst }, onlyWith("webhook.id"))
      .index({ org: 1, ...newestFirst })
      .index({ org: 1, status: 1, ...newestFirst }),
    batches: schema()
      .index({ org: 1, ...newestFirst })
      .index({ dueAt: 1 }, onlyWith("dueAt"))
      .index({ emptied: 1, createdAt: 1 }),
    receipts: schema(),
    lines: schema(),
    tallies: schema({ expiresAt: Date }).index({ expiresAt: 1 }, { expireAfterSeconds: 0 }),
    plans: schema(),
    results: schema(),
    definitions: schema({ org: String, kind: String, name: String })
      .index({ org: 1, kind: 1, name: 1 }, { unique: true })
      .index({ "schedule.dueAt": 1, _id: 1 }, onlyWith("schedule.dueAt")),
    versions: schema({ workflow: String, version: Number }).index({ workflow: 1, version: 1 }),
    tools: schema({ orgs: [String] }),
    keys: schema({ org: String, hash: String }).index({ hash: 1 }, { unique: true }),
  };
  const models = Object.entries(schemas).map(([name, shape]) => [name, connection.model(name, shape, name)]);
  return Object.fromEntries(models);
}
