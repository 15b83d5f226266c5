import { quote } from "../text.ts";
import type { Briefing } from "./briefing.ts";
import { type Html, html } from "./html.ts";

const EXCERPT = 2_000;
const ROWS = 30;
const FINE_PRINT = "Opening the link decides nothing. It is yours alone: whoever has it can decide in your name.";

/** An email holds no button that decides, since scanners follow every link. It leads to the page, which shows all. */
export function composeEmail(briefing: Briefing, link: string): { subject: string; text: string; html: string } {
  const shown = abridge(briefing);
  const topic = briefing.kind === "question" ? `: ${quote(briefing.question.replace(/\s+/g, " "), 80)}` : "";
  return { subject: briefing.title + topic, text: asText(shown, link), html: asHtml(shown, link).markup };
}

function abridge(briefing: Briefing): Briefing {
  const rows = briefing.arguments
    .slice(0, ROWS)
    .map((row) => ({ ...row, name: quote(row.name, 100), text: quote(row.text, EXCERPT) }));
  if (briefing.arguments.length > ROWS) rows.push({ name: "…", text: "The page shows the rest.", isBound: false });
  return {
    ...briefing,
    question: quote(briefing.question, EXCERPT),
    reasoning: quote(briefing.reasoning, EXCERPT),
    options: briefing.options.slice(0, ROWS).map((option) => quote(option, 200)),
    arguments: rows,
    request: briefing.request && quote(briefing.request, EXCERPT),
  };
}

function asText(
  { title, question, reasoning, options, arguments: rows, request, expires }: Briefing,
  link: string,
): string {
  // Quoted, so that no line of a model's can pass for one of Pawl's.
  const section = (heading: string, text: string | undefined): string =>
    text ? `${heading}\n${text.replace(/^/gm, "> ")}` : "";
  const sections = [
    section(title, question),
    `Review and decide, until ${expires}:\n${link}`,
    section("Options", options.join("\n")),
    section("Arguments", rows.map(({ name, text }) => `${name}: ${text}`).join("\n")),
    section("What will be sent", request),
    section("The agent's reasoning", reasoning),
    FINE_PRINT,
  ];
  return `${sections.filter(Boolean).join("\n\n")}\n`;
}

// Mail programs drop style sheets, so each element carries its own.
const WRAPS = "white-space:pre-wrap;overflow-wrap:anywhere;word-break:break-word";
const STYLE = {
  body: "margin:0;padding:24px 12px;background:#f4f4f2;color:#1c1d1f;font:16px/1.5 -apple-system,'Segoe UI',Roboto,Arial,sans-serif",
  card: "max-width:560px;margin:0 auto;padding:24px;background:#fff;border:1px solid #e0e0dc;border-radius:12px",
  title: "margin:0 0 8px;font-size:20px;line-height:1.3",
  heading: "margin:20px 0 6px;font-size:13px;color:#62656b",
  text: `margin:0;${WRAPS}`,
  name: "padding:4px 16px 4px 0;color:#62656b;vertical-align:top",
  code: `margin:0;padding:12px;background:#f4f4f2;border-radius:8px;font:13px/1.5 ui-monospace,Menlo,Consolas,monospace;${WRAPS}`,
  button:
    "display:inline-block;padding:12px 24px;background:#1f6f4a;color:#fff;font-weight:600;text-decoration:none;border-radius:8px",
  small: "margin:12px 0 0;font-size:13px;color:#62656b",
};

function asHtml(
  { title, question, reasoning, options, arguments: rows, request, expires }: Briefing,
  link: string,
): Html {
  const section = (heading: string, content: Html): Html =>
    html`<h2 style="${STYLE.heading}">${heading}</h2>${content}`;
  const prose = (text: string): Html => html`<p style="${STYLE.text}">${text}</p>`;
  const table = rows.map(
    ({ name, text }) => html`<tr><td style="${STYLE.name}">${name}</td><td>${prose(text)}</td></tr>`,
  );
  return html`<!doctype html>
<html lang="en">
<head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1"><title>${title}</title></head>
<body style="${STYLE.body}"><div style="${STYLE.card}">
<h1 style="${STYLE.title}">${title}</h1>
${prose(question)}
${options.length > 0 && section("Options", prose(options.map((option) => `• ${option}`).join("\n")))}
${rows.length > 0 && section("Arguments", html`<table cellspacing="0" cellpadding="0">${table}</table>`)}
${request && section("What will be sent", html`<pre style="${STYLE.code}">${request}</pre>`)}
${reasoning && section("The agent's reasoning", prose(reasoning))}
<p style="margin:24px 0 0"><a href="${link}" style="${STYLE.button}">Review and decide</a></p>
<p style="${STYLE.small}">Open until ${expires}. ${FINE_PRINT}</p>
</div></body>
</html>`;
}
