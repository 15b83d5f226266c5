import escapeHtml from "escape-html";

/** Markup that Pawl wrote. Whatever else goes into a page or an email is escaped. */
export class Html {
  readonly markup: string;

  constructor(markup: string) {
    this.markup = markup;
  }
}

type Content = Html | string | number | false | undefined | Content[];

export function html(literals: TemplateStringsArray, ...contents: Content[]): Html {
  return new Html(literals.map((literal, index) => literal + render(contents[index])).join(""));
}

function render(content: Content): string {
  if (content instanceof Html) return content.markup;
  if (Array.isArray(content)) return content.map(render).join("");
  return content === false || content === undefined ? "" : escapeHtml(String(content));
}
