import mongoose from "mongoose";
import { expect, inject, onTestFinished, test } from "vitest";
import { startTestApp, type TestApp, testEnv } from "../support/app.ts";
import { startMongoProxy } from "../support/mongo-proxy.ts";
import { answers } from "../support/replies.ts";
import { expectRefusal, pagesOf, reactDefinition, sharedApp, withKey } from "../support/scenes.ts";
import type { Wire } from "../support/valid-history.ts";

const app = sharedApp({ replies: ({ body }) => answers(body.messages[1].content) });

const save = (name: string, objective: string, draft = false, { send }: TestApp = app) =>
  send("PUT", `/workflows/${name}`, { definition: reactDefinition({ objective }), draft });

/** Each version's objective, from the first on. */
async function history(name: string, { ok }: TestApp = app) {
  const { data } = await ok("GET", `/workflows/${name}/versions`);
  expect(data.map(({ version }: Wire) => version)).toEqual(data.map((_: Wire, index: number) => data.length - index));
  const versions = await Promise.all(
    data.map(({ version }: Wire) => ok("GET", `/workflows/${name}/versions/${version}`)),
  );
  return versions.map(({ definition }) => definition.actions[0].properties.objective).reverse();
}

test("every published version is kept and listed, and no draft is", async () => {
  await save("kept", "Never", true);
  expect(await history("kept")).toEqual([]);
  for (const objective of ["One", "Two", "Two", "Three"]) await save("kept", objective);
  await save("kept", "Not yet", true);

  expect(await history("kept")).toEqual(["One", "Two", "Three"]);
  expect(await pagesOf(app, "/workflows/kept/versions?limit=1")).toEqual(
    [3, 2, 1].map((version) => [{ version, published_at: expect.stringMatching(/Z$/) }]),
  );
});

test("going back publishes the earlier definition as the next version, once, and leaves the draft", async () => {
  for (const objective of ["One", "Two"]) await save("back", objective);
  await save("back", "Draft", true);
  const expected = { version: 3, definition: reactDefinition({ objective: "Draft" }), has_unpublished_changes: true };
  expect(await app.ok("POST", "/workflows/back/publish", { version: 1 })).toMatchObject(expected);
  expect(await app.ok("POST", "/workflows/back/publish", { version: 1 })).toMatchObject(expected);

  expect(await history("back")).toEqual(["One", "Two", "One"]);
  expect(await app.ok("POST", "/workflows/back/execute?wait=30")).toMatchObject({ final_answer: "One" });
});

test("a version that can no longer run, is not there or is another's is refused", async () => {
  const id = await app.workflow({ tools: [await app.action("gone")] });
  await save(id, "Two");
  await app.ok("DELETE", "/actions/gone");
  const publish = (body: object) => app.send("POST", `/workflows/${id}/publish`, body);
  expectRefusal(await publish({ version: 1 }), 400, "gone");
  expectRefusal(await publish({ version: 3 }), 404, "no version 3");
  expectRefusal(await publish({ version: "1" }), 400, "version");
  for (const n of ["0", "3", "1.0", "latest", "9".repeat(400)]) {
    expectRefusal(await app.send("GET", `/workflows/${id}/versions/${n}`), 404, "no version");
  }
  const other = await withKey(app, "other");
  for (const path of ["versions", "versions/1"]) {
    expectRefusal(await other.send("GET", `/workflows/${id}/${path}`), 404, "no workflow");
  }
  expect(await history(id)).toEqual(["Do the job.", "Two"]);
});

test("simultaneous publishes each get a version of their own", async () => {
  await save("raced", "First");
  const objectives = ["A", "B", "C", "D", "E", "F"];
  const replies = await Promise.all(objectives.map((objective) => save("raced", objective)));
  const kept = await history("raced");
  expect(replies.map(({ body }) => kept[body.version - 1])).toEqual(objectives);
  expect(kept).toHaveLength(7);
});

test("deleting a workflow deletes its versions, and no other's", async () => {
  const client = await mongoose.mongo.MongoClient.connect(app.env.MONGODB_URI);
  onTestFinished(() => client.close());
  for (const name of ["doomed", "spared"]) for (const objective of ["One", "Two"]) await save(name, objective);
  const { id } = await app.ok("GET", "/workflows/doomed");
  const stored = () => client.db().collection("versions").countDocuments({ workflow: id });
  expect(await stored()).toBe(1);

  await app.ok("DELETE", "/workflows/doomed");
  expect(await stored()).toBe(0);
  expect(await history("spared")).toEqual(["One", "Two"]);
});

test("a publish that breaks off before or after either of its writes leaves no version missing or wrong", async () => {
  await using proxy = await startMongoProxy(inject("mongoUrl"));
  const { MONGODB_URI } = testEnv(app.world, { mongoUrl: proxy.url });
  await using shaky = await startTestApp({ worker: false, env: { MONGODB_URI } });

  for (const collection of ["versions", "definitions"]) {
    for (const lands of [false, true]) {
      const name = `${collection}-${lands}`;
      await save(name, "One", false, shaky);
      proxy.trap(
        ({ update }) => update === collection,
        async (forward) => {
          if (lands) await forward();
          return { ok: 0, code: 8, errmsg: "broken off" };
        },
      );
      expect(await save(name, "Broken", false, shaky)).toMatchObject({ status: 503 });
      const published = collection === "definitions" && lands ? ["One", "Broken"] : ["One"];
      expect(await history(name, shaky)).toEqual(published);
      await save(name, "Next", false, shaky);
      expect(await history(name, shaky)).toEqual([...published, "Next"]);
    }
  }
});
