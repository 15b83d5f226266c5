import type { Json, RunEvent } from "../../../shared/client/client.ts";
import { toText } from "../../../shared/json.ts";
import { jsonLine, outcomeOf } from "./output.ts";
import { MARGIN, oneLine, plain, quoted, styled } from "./terminal.ts";

const LINE_CHARACTERS = 200;

const brief = (value: Json): string => oneLine(typeof value === "string" ? value : jsonLine(value), LINE_CHARACTERS);

/** Tells a run's events on standard error. */
export class Progress {
  /** The live tokens since the last line. */
  #streamed = "";
  #held: string | undefined;

  show(event: RunEvent): void {
    if (event.event === "agent_delta") this.#stream(event.data.content);
    else {
      const wasStreamed = event.event === "agent_message" && toText(event.data.content) === this.#streamed;
      const line = wasStreamed ? undefined : lineOf(event);
      if (this.#streamed) this.#write("\n");
      this.#streamed = "";
      if (line) this.#write(`${line}\n`);
    }
  }

  /** Holds its lines back meanwhile, so that they do not break into a question. */
  async silentDuring(work: () => Promise<void>): Promise<void> {
    this.#held = "";
    try {
      await work();
    } finally {
      process.stderr.write(this.#held);
      this.#held = undefined;
    }
  }

  #stream(content: string): void {
    if (content) this.#write((this.#streamed ? "" : MARGIN) + plain(content).replaceAll("\n", `\n${MARGIN}`));
    this.#streamed += content;
  }

  #write(text: string): void {
    if (this.#held === undefined) process.stderr.write(text);
    else this.#held += text;
  }
}

function lineOf({ event, data }: RunEvent): string | undefined {
  switch (event) {
    case "workflow_node_start":
      return styled("dim", `▸ ${brief(data.node_id)}`);
    case "tool_use":
      return `${data.iteration ? `${data.iteration}.` : " "} ${styled("bold", brief(data.action))} ${brief(data.action_input)}`;
    case "tool_result":
      return `   ${data.success ? styled("green", "✓") : styled("red", "✗")} ${brief(data.action)} ${styled("dim", brief(data.observation))}`;
    case "approval_resolved":
      return styled("yellow", `   ${outcomeOf(data)}`);
    case "agent_message":
      return quoted(toText(data.content));
    default:
      return undefined;
  }
}
