import type { mongo } from "mongoose";
import type { Collection } from "./mongo.ts";

/** Where the last page ended: its last row's sort key and id. */
export type Bookmark = [key: number, id: string];

interface Page {
  key: string;
  order: 1 | -1;
  after: Bookmark | undefined;
  limit: number;
}

/** A page in the order of `key` and then `_id`. It starts from the bookmark, so a late page costs no more than the first. */
export function findPage<Document extends { _id: string }>(
  collection: Collection<Document>,
  filter: mongo.Filter<Document>,
  { key, order, after, limit }: Page,
): mongo.FindCursor<mongo.WithId<Document>> {
  const [beyond, from] = order === 1 ? ["$gt", "$gte"] : ["$lt", "$lte"];
  const rest = after
    ? [{ [key]: { [from]: after[0] } }, { $or: [{ [key]: { [beyond]: after[0] } }, { _id: { [beyond]: after[1] } }] }]
    : [];
  const options = { sort: { [key]: order, _id: order }, limit, batchSize: limit };
  return collection.find({ $and: [filter, ...rest] } as mongo.Filter<Document>, options);
}
