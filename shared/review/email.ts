import { quote } from "../text.ts";
import { asOneItem, type Briefing, LINE_BREAK } from "./briefing.ts";
import { type Html, html } from "./html.ts";

/** In characters. Even if all are escaped, they keep an email under the 100 kB or so at which mail programs clip it. */
const ROOM = { prose: 2_000, values: 4_000, name: 60, option: 100, rows: 20 };
const FINE_PRINT = "Opening the link decides nothing. It is yours alone: whoever has it can decide in your name.";
const SHORTENED = "This email is shortened. The page shows all of it.";

type Excerpt = Briefing & { isShortened: boolean };

/** An email holds no button that decides, since scanners follow every link. It leads to the page, which shows all. */
export function composeEmail(briefing: Briefing, link: string): { subject: string; text: string; html: string } {
  const shown = abridge(briefing);
  return { subject: subjectOf(briefing), text: asText(shown, link), html: asHtml(shown, link).markup };
}

function subjectOf({ kind, title, question }: Briefing): string {
  if (kind !== "question") return title;
  // A mail program would decode whatever stands between "=?" and "?=", into any character at all.
  return `${title}: ${quote(question.replace(/\s+/g, " ").replaceAll("=?", "= ?"), 80)}`;
}

function abridge(briefing: Briefing): Excerpt {
  const { question, reasoning, options, arguments: rows, request } = briefing;
  let isShortened = Math.max(options.length, rows.length) > ROOM.rows;
  const cut = (text: string, room: number): string => {
    isShortened ||= text.length > room;
    return quote(text, room);
  };
  const perValue = Math.floor(ROOM.values / Math.min(rows.length, ROOM.rows));
  const parts = {
    question: cut(question, ROOM.prose),
    reasoning: cut(reasoning, ROOM.prose),
    options: options.slice(0, ROOM.rows).map((option) => cut(option, ROOM.option)),
    arguments: rows
      .slice(0, ROOM.rows)
      .map((row) => ({ ...row, name: cut(row.name, ROOM.name), text: cut(row.text, perValue) })),
    request: request && cut(request, ROOM.prose),
  };
  return { ...briefing, ...parts, isShortened };
}

function asText(
  { title, question, reasoning, options, arguments: rows, request, expires, isShortened }: Excerpt,
  link: string,
): string {
  // Quoted, so that no line of a model's can pass for one of Pawl's.
  const section = (heading: string, text: string | undefined): string =>
    text ? `${heading}\n> ${text.replace(LINE_BREAK, "\n> ")}` : "";
  const list = (items: string[]): string => items.map(asOneItem).join("\n");
  const sections = [
    section(title, question),
    `Review and decide, until ${expires}:\n${link}`,
    section("Options", list(options)),
    section("Arguments", list(rows.map(({ name, text }) => `${name}: ${text}`))),
    section("What will be sent", request),
    section("The agent's reasoning", reasoning),
    isShortened && SHORTENED,
    FINE_PRINT,
  ];
  return `${sections.filter(Boolean).join("\n\n")}\n`;
}

// Mail programs drop style sheets, so each element carries its own.
const WRAPS = "white-space:pre-wrap;overflow-wrap:anywhere;word-break:break-word";
const STYLE = {
  body: "margin:0;padding:24px 12px;background:#f4f4f2;color:#1c1d1f;font:16px/1.5 -apple-system,'Segoe UI',Roboto,Arial,sans-serif",
  card: "max-width:560px;margin:0 auto;padding:24px;background:#fff;border:1px solid #e0e0dc;border-radius:12px",
  title: `margin:0 0 8px;font-size:20px;line-height:1.3;${WRAPS}`,
  heading: "margin:20px 0 6px;font-size:13px;color:#62656b",
  text: `margin:0;${WRAPS}`,
  list: "margin:0;padding-left:20px",
  table: "width:100%;table-layout:fixed;border-top:1px solid #e0e0dc",
  name: `width:30%;padding:6px 16px 6px 0;border-bottom:1px solid #e0e0dc;color:#62656b;vertical-align:top;${WRAPS}`,
  value: `padding:6px 0;border-bottom:1px solid #e0e0dc;vertical-align:top;${WRAPS}`,
  code: `margin:0;padding:12px;background:#f4f4f2;border-radius:8px;font:13px/1.5 ui-monospace,Menlo,Consolas,monospace;${WRAPS}`,
  button:
    "display:inline-block;padding:12px 24px;background:#1f6f4a;color:#fff;font-weight:600;text-decoration:none;border-radius:8px",
  small: "margin:12px 0 0;font-size:13px;color:#62656b",
};

function asHtml(
  { title, question, reasoning, options, arguments: rows, request, expires, isShortened }: Excerpt,
  link: string,
): Html {
  const section = (heading: string, content: Html): Html =>
    html`<h2 style="${STYLE.heading}">${heading}</h2>${content}`;
  const prose = (text: string): Html => html`<p style="${STYLE.text}">${text}</p>`;
  const items = options.map((option) => html`<li style="${STYLE.text}">${option}</li>`);
  const table = rows.map(
    ({ name, text }) => html`<tr><td style="${STYLE.name}">${name}</td><td style="${STYLE.value}">${text}</td></tr>`,
  );
  return html`<!doctype html>
<html lang="en">
<head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1"><title>${title}</title></head>
<body style="${STYLE.body}"><div style="${STYLE.card}">
<h1 style="${STYLE.title}">${title}</h1>
${prose(question)}
${options.length > 0 && section("Options", html`<ul style="${STYLE.list}">${items}</ul>`)}
${rows.length > 0 && section("Arguments", html`<table style="${STYLE.table}" cellspacing="0" cellpadding="0">${table}</table>`)}
${request && section("What will be sent", html`<pre style="${STYLE.code}">${request}</pre>`)}
${reasoning && section("The agent's reasoning", prose(reasoning))}
${isShortened && html`<p style="${STYLE.small}">${SHORTENED}</p>`}
<p style="margin:24px 0 0"><a href="${link}" style="${STYLE.button}">Review and decide</a></p>
<p style="${STYLE.small}">Open until ${expires}. ${FINE_PRINT}</p>
</div></body>
</html>`;
}
