import type {
  Button,
  InputBlockElement,
  KnownBlock,
  ModalView,
  PlainTextElement,
  PlainTextInput,
  PlainTextOption,
} from "@slack/web-api";
import { type JsonObject, toJson } from "../json.ts";
import { slice, visible } from "../text.ts";
import { asOneItem, type Briefing } from "./briefing.ts";

type Block = KnownBlock;

/** Slack's own limits, in characters after escaping. */
const MAX = { header: 150, label: 75, input: 3_000, options: 100 };
/** What each part of a card may take. Together they stay under the 13,000 or so at which Slack refuses a message. */
const ROOM = { question: 1_500, arguments: 2_500, request: 1_500, reasoning: 1_200, outcome: 1_000, optionButtons: 8 };

export const ACTIONS = { approve: "approve", reject: "reject", respond: "respond", option: "option_" } as const;

/** Escaped, so that it can mention nobody and disguise no link, and then cut to fit. */
export function fit(text: string, room: number): string {
  const escaped = text.toWellFormed().replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  if (escaped.length > room) return `${slice(escaped, 0, room - 1).replace(/&\w*$/, "")}…`;
  return escaped.trim() ? escaped : "(empty)";
}

const plain = (text: string, room: number): PlainTextElement => ({
  type: "plain_text",
  text: fit(text, room),
  emoji: false,
});
const paragraph = (text: string, room: number): Block => ({ type: "section", text: plain(text, room) });
const caption = (text: string): Block => ({ type: "context", elements: [{ type: "mrkdwn", text, verbatim: true }] });

function labelled(label: string, text: string | undefined, room: number): Block[] {
  if (!text) return [];
  const isCut = fit(text, room) !== fit(text, Number.POSITIVE_INFINITY);
  return [caption(isCut ? `*${label}* (shortened: the link below shows all)` : `*${label}*`), paragraph(text, room)];
}

/** The message for an approval, open or settled. Each button carries `reference`, which says who may press it. */
export function composeCard(briefing: Briefing, reference: string, link: string): { text: string; blocks: Block[] } {
  const { title, question, arguments: rows, request, reasoning, outcome, expires } = briefing;
  // Short values first, so that a long one cannot push an amount out of sight.
  const lines = rows
    .map(({ name, text }) => asOneItem(`${name}: ${text}`))
    .sort((a, b) => Math.max(a.length, 200) - Math.max(b.length, 200));
  return {
    text: fit(`${title}. ${outcome?.headline ?? question}`, 300),
    blocks: [
      { type: "header", text: plain(title, MAX.header) },
      paragraph(question, ROOM.question),
      ...labelled("Arguments", lines.join("\n"), ROOM.arguments),
      ...labelled("What is sent", request, ROOM.request),
      ...labelled("The agent's reasoning", reasoning, ROOM.reasoning),
      ...(outcome
        ? labelled("Outcome", [outcome.headline, ...outcome.details].join("\n"), ROOM.outcome)
        : buttons(briefing, reference)),
      caption(`<${link}|See it in full>${outcome ? "" : ` · Open until ${expires}`}`),
    ],
  };
}

function buttons({ kind, request, options, approve, reject }: Briefing, value: string): Block[] {
  const button = (action_id: string, label: string): Button => ({
    type: "button",
    action_id,
    value,
    text: plain(visible(label), MAX.label),
  });
  const choices = options.slice(0, ROOM.optionButtons).map((option, index) => button(ACTIONS.option + index, option));
  const more =
    kind === "question" ? "Answer…" : kind === "tool" || (kind === "step" && request) ? "Edit or comment…" : "Comment…";
  const verdicts: Button[] = [
    { ...button(ACTIONS.approve, approve), style: "primary" },
    { ...button(ACTIONS.reject, reject), style: "danger" },
    button(ACTIONS.respond, more),
  ];
  return [choices, verdicts]
    .filter((elements) => elements.length > 0)
    .map((elements) => ({ type: "actions", elements }));
}

/** The inputs of the modal. Each has its name as both its block's id and its element's. */
export type ModalField = "decision" | "option" | "answer" | "action_input" | "comment";

/** Markup and hidden characters are written as escapes, which a reviewer sees and Slack neither reads nor changes. */
function toEditableJson(args: JsonObject): string {
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return toJson(args).replace(/[<>&]|[^ -~]/gu, (character) =>
    "<>&".includes(character) || visible(character) !== character ? character.replace(/./gs, escaped) : character,
  );
}

/** `args` are those that a reviewer may change, if there are any. */
export function composeModal(briefing: Briefing, reference: string, args: JsonObject | undefined): ModalView {
  const editable = args && toEditableJson(args);
  const { kind, question, options, approve, reject } = briefing;
  const choice = (value: string, label: string): PlainTextOption => ({
    value,
    text: plain(visible(label), MAX.label),
  });
  const input = (name: ModalField, label: string, element: InputBlockElement): Block => ({
    type: "input",
    block_id: name,
    optional: name !== "decision",
    label: plain(label, MAX.label),
    element: { ...element, action_id: name },
  });
  const textBox = (initial_value?: string): PlainTextInput => ({
    type: "plain_text_input",
    multiline: true,
    initial_value,
  });

  const blocks = [paragraph(question, ROOM.question)];
  if (options.length > 0) {
    const choices = options.slice(0, MAX.options).map((option, index) => choice(`${index}`, option));
    blocks.push(input("option", "Pick an answer", { type: "static_select", options: choices }));
  }
  if (kind === "question") blocks.push(input("answer", "Your own answer", textBox()));
  if (editable && editable.length <= MAX.input)
    blocks.push(input("action_input", "Arguments, as JSON", textBox(editable)));
  else if (editable) blocks.push(caption("The arguments are too long to edit in Slack."));
  blocks.push(
    input("comment", "Comment", textBox()),
    input("decision", "Decision", {
      type: "radio_buttons",
      options: [choice("approve", approve), choice("reject", reject)],
    }),
  );
  return {
    type: "modal",
    callback_id: "decide",
    private_metadata: reference,
    title: plain("Decide", 24),
    submit: plain("Submit", 24),
    blocks,
  };
}
