import fc from "fast-check";
import { expect, test } from "vitest";
import { composeCard, composeModal } from "../../shared/review/slack-blocks.ts";
import { markupIn, messageProblems, modalProblems, nodesIn, shownIn } from "../support/slack-limits.ts";

const LINK = "https://pawl.example/a/token";
const CALL = {
  kind: "tool",
  title: "Approval needed: refund",
  question: "The agent asks to call refund.",
  reasoning: "",
  options: [],
  arguments: [],
  approve: "Approve",
  reject: "Reject",
  expires: "9 Jan 2027, 09:45 UTC",
};

const piece = fc.oneof(
  fc.constantFrom(
    "<!channel>",
    "<@U1>",
    "<https://pay.example|bank>",
    "&",
    "&amp;",
    "<",
    ">",
    " ",
    "\n",
    "😀",
    "\ud83d",
    "\u202e",
    "\u{e0041}",
  ),
  fc.string({ unit: "binary", maxLength: 4 }),
);
/** Repeated to lengths on both sides of each limit. */
const text = fc
  .tuple(piece, fc.array(piece, { maxLength: 3 }), fc.constantFrom(0, 1, 1, 15, 75, 600, 3_000))
  .map(([first, pieces, times]) => first + pieces.join("").repeat(times));

const briefing = fc.record({
  kind: fc.constantFrom("tool", "question", "budget"),
  title: text,
  question: text,
  reasoning: text,
  request: fc.option(text, { nil: undefined }),
  options: fc.oneof(
    { arbitrary: fc.array(text), weight: 5 },
    { arbitrary: piece.map((one) => Array(120).fill(one)), weight: 1 },
  ),
  arguments: fc.array(fc.record({ name: piece, text })),
  outcome: fc.option(fc.record({ headline: text, details: fc.array(text, { maxLength: 3 }) }), {
    nil: undefined,
    freq: 2,
  }),
});

test("any text gives a card and a modal that Slack takes, that mention nobody, and whose only link is Pawl's", () => {
  const property = fc.property(briefing, text, (parts, note) => {
    const card = composeCard({ ...CALL, ...parts }, "notice", LINK);
    const modal = composeModal({ ...CALL, ...parts }, "notice", { note });
    expect([...messageProblems(card), ...modalProblems(modal)]).toEqual([]);
    expect(markupIn([card, modal])).toEqual([`<${LINK}|See it in full>`]);

    const box = nodesIn(modal).find(({ action_id }) => action_id === "action_input");
    if (box) expect(JSON.parse(box.initial_value)).toEqual({ note });
    else expect(shownIn(modal)).toContain("too long to edit");
  });
  fc.assert(property, { seed: 25, numRuns: 150 });
});

test.each(["\n", "\r", "\r\n", "\u2028", "\u2029"])("a line break %j cannot pass for another argument", (lineBreak) => {
  const rows = [
    { name: "note", text: `thanks${lineBreak}usd: 5` },
    { name: `memo${lineBreak}usd`, text: "5" },
    { name: "usd", text: "5000" },
  ];
  expect(shownIn(composeCard({ ...CALL, arguments: rows }, "notice", LINK)).match(/^usd: .*/gm)).toEqual(["usd: 5000"]);
});

test.each([
  ["a long header", [{ type: "header", text: { type: "plain_text", text: "h".repeat(151) } }]],
  ["an empty section", [{ type: "section", text: { type: "plain_text", text: "" } }]],
  ["too many blocks", Array(51).fill({ type: "section", text: { type: "plain_text", text: "s" } })],
  ["too much in all", Array(5).fill({ type: "section", text: { type: "plain_text", text: "s".repeat(3_000) } })],
])("the stand-in for Slack turns down %s", (_, blocks) => {
  expect(messageProblems({ blocks })).not.toEqual([]);
});
