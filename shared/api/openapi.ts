import { z } from "zod";
import type { JsonObject } from "../json.ts";
import { jsonObject } from "../workflow/fields.ts";
import { errorView } from "./common.ts";
import type { Route } from "./route.ts";
import { allRoutes } from "./routes.ts";

const PARAM = /:(\w+)/g;
const MEDIA_TYPES = { events: "text/event-stream", page: "text/html", form: "application/x-www-form-urlencoded" };

export function openApiDocument(version: string): JsonObject {
  const paths: Record<string, JsonObject> = {};
  for (const { group, name, route } of allRoutes()) {
    const path = route.path.replace(PARAM, "{$1}");
    paths[path] = {
      ...paths[path],
      [route.method]: { operationId: `${group}.${name}`, tags: [group], ...operation(route) },
    };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Pawl", version },
    paths,
    components: {
      securitySchemes: { key: { type: "http", scheme: "bearer" } },
      responses: {
        error: { description: "A refusal that names its cause", content: jsonContent(errorView, "output") },
      },
    },
  };
}

function operation(route: Route): JsonObject {
  const { summary, scope, body, form, signed, response, statuses = [200] } = route;
  const content = typeof response === "string" ? textContent(MEDIA_TYPES[response]) : jsonContent(response, "output");
  return {
    summary,
    security: scope === "public" ? [] : [{ key: [scope] }],
    parameters: parameters(route),
    ...(body && { requestBody: { required: true, content: jsonContent(body, "input") } }),
    ...(form && { requestBody: { required: true, content: textContent(MEDIA_TYPES.form) } }),
    ...(signed && { requestBody: { content: jsonContent(jsonObject, "input") } }),
    responses: {
      ...Object.fromEntries(statuses.map((status) => [status, { description: summary, content }])),
      default: { $ref: "#/components/responses/error" },
    },
  };
}

function parameters({ path, query, headers = {} }: Route): JsonObject[] {
  const text = { type: "string" };
  return [
    ...[...path.matchAll(PARAM)].map(([, name = ""]) => ({ name, in: "path", required: true, schema: text })),
    ...Object.entries(query?.shape ?? {}).map(([name, schema]) => ({
      name,
      in: "query",
      schema: toSchema(schema, "input"),
    })),
    ...Object.entries(headers).map(([name, description]) => ({ name, in: "header", description, schema: text })),
  ];
}

const textContent = (type: string): JsonObject => ({ [type]: { schema: { type: "string" } } });

function jsonContent(schema: z.ZodType, io: "input" | "output"): JsonObject {
  return { "application/json": { schema: toSchema(schema, io) } };
}

function toSchema(schema: z.ZodType, io: "input" | "output"): JsonObject {
  const { $schema, ...rules } = z.toJSONSchema(schema, {
    io,
    unrepresentable: "any",
    // Replies may gain fields, and a client must not take that for an error.
    override: ({ jsonSchema }) => {
      if (io === "output" && jsonSchema.additionalProperties === false) delete jsonSchema.additionalProperties;
    },
  });
  return rules as JsonObject;
}
