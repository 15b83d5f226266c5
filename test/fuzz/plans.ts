import { expect } from "vitest";
import { parseStored, toJson } from "../../shared/json.ts";
import { allSteps, exitsOf, type Flow, type Plan } from "../../shared/workflow/plan.ts";

/** As it is read back from the store, its steps have ids of their own, can all be reached, and only lead forward. */
export function expectSound(plan: Plan) {
  expectForward(parseStored(toJson(plan)));
  const ids = allSteps(plan).map(({ id }) => id);
  expect(ids).toEqual([...new Set(ids)]);
}

function expectForward({ steps }: Flow) {
  const ids = steps.map(({ id }) => id);
  expect(ids).not.toEqual([]);
  for (const [index, step] of steps.entries()) {
    for (const exit of exitsOf(step).filter(Boolean)) expect(ids.indexOf(exit)).toBeGreaterThan(index);
    const before = steps.filter((other) => exitsOf(other).includes(step.id));
    expect(before.length > 0).toBe(index > 0);
    if (step.type === "end") expect(before.map(({ type }) => type)).toEqual(["branch"]);
    if (step.type === "foreach") expectForward(step.body);
  }
}
