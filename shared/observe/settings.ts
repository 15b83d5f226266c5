import { z } from "zod";
import { invalid } from "../errors.ts";

const word = z.string().trim().toLowerCase().optional();

/** The standard settings that Pawl must look at itself. OpenTelemetry's library reads the others from the environment. */
export const tracingSettings = {
  OTEL_SDK_DISABLED: word,
  OTEL_TRACES_EXPORTER: word,
  OTEL_EXPORTER_OTLP_ENDPOINT: z.string().optional(),
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: z.string().optional(),
  OTEL_EXPORTER_OTLP_PROTOCOL: word,
  OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: word,
  OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: word,
};

type TracingSettings = z.output<z.ZodObject<typeof tracingSettings>>;

export interface Tracing {
  url: string;
  protocol: "http/protobuf" | "http/json";
  capturesContent: boolean;
}

/** Undefined if spans are off. A setting that Pawl cannot honour is refused only if they are on. */
export function tracingOf(settings: TracingSettings): Tracing | undefined {
  const { OTEL_TRACES_EXPORTER: exporter, OTEL_EXPORTER_OTLP_ENDPOINT: base } = settings;
  const whole = settings.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT;
  if (settings.OTEL_SDK_DISABLED === "true" || exporter === "none" || !(exporter || base || whole)) return undefined;
  if (exporter && exporter !== "otlp")
    throw invalid({ field: "OTEL_TRACES_EXPORTER", message: "must be otlp or none" });

  const nameOf = (what: "ENDPOINT" | "PROTOCOL"): keyof TracingSettings =>
    settings[`OTEL_EXPORTER_OTLP_TRACES_${what}`] ? `OTEL_EXPORTER_OTLP_TRACES_${what}` : `OTEL_EXPORTER_OTLP_${what}`;
  const url = whole ?? `${(base ?? "http://localhost:4318").replace(/\/$/, "")}/v1/traces`;
  if (!/^https?:\/\//.test(url) || !URL.canParse(url))
    throw invalid({ field: nameOf("ENDPOINT"), message: "must be an http:// or https:// address" });
  const protocol = settings[nameOf("PROTOCOL")] ?? "http/protobuf";
  if (protocol !== "http/protobuf" && protocol !== "http/json") {
    const message = "must be http/protobuf or http/json: use the collector's HTTP port, which is usually 4318";
    throw invalid({ field: nameOf("PROTOCOL"), message });
  }
  const content = settings.OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT ?? "";
  return { url, protocol, capturesContent: ["true", "span_only", "span_and_event"].includes(content) };
}
