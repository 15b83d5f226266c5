import type { Builder, Site } from "./builder.ts";
import type { Flow, Step } from "./plan.ts";
import type { WrittenStep } from "./steps.ts";

/** A list of steps as a flow. `path` is where the list is written. */
export function compileSteps(builder: Builder, written: WrittenStep[], path: string, idPrefix: string = "step-"): Flow {
  let steps: Step[] = [];
  // From the last, since each must know what follows it.
  for (const [index, step] of [...written.entries()].reverse()) {
    steps = [...withFilter(builder, step, `${idPrefix}${index + 1}`, `${path}.${index}`, steps[0]?.id), ...steps];
  }
  return { steps };
}

/** The step, behind a branch if it has a filter. Both ways lead on to `next`. */
function withFilter(
  builder: Builder,
  written: WrittenStep,
  id: string,
  path: string,
  next: string | undefined,
): Step[] {
  const step = { ...compileStep(builder, written, { id, place: `${path}.properties.` }, path), next };
  if (!written.filter) {
    if (written.onFalse) builder.report(`${path}.onFalse`, "never runs, since the step has no filter");
    return [step];
  }
  const otherwise = written.onFalse ? withFilter(builder, written.onFalse, `${id}-else`, `${path}.onFalse`, next) : [];
  const branch: Step = {
    type: "branch",
    id: builder.locate({ id: `${id}-filter`, place: `${path}.filter.` }),
    condition: written.filter.condition,
    next: id,
    otherwise: otherwise[0]?.id ?? next,
    // Like a gate's `when`: in doubt, a person is asked.
    ifUnknown: step.type === "approval" ? true : undefined,
    isImplied: true,
  };
  return [branch, step, ...otherwise];
}

function compileStep(builder: Builder, written: WrittenStep, site: Site, path: string): Step {
  const { outputKey } = written;
  const { place } = site;
  if (written.type === "action") {
    const use = { type: "action", name: written.action, at: `${path}.type`, place } as const;
    return { ...builder.call(site, use, written.properties), outputKey };
  }
  if (written.type === "workflow") {
    const use = { type: "workflow", name: written.properties.name, at: `${place}name`, place } as const;
    return { ...builder.call({ ...site, place: `${place}input.` }, use, written.properties.input), outputKey };
  }
  if (written.type === "PbotApproval") return { ...builder.approval(site, written.properties), outputKey };

  const { properties } = written;
  const key = properties.result_key ?? outputKey;
  if (outputKey && outputKey !== key) builder.report(`${path}.outputKey`, "differs from result_key: keep one of them");
  if (properties.mode === "foreach") {
    const body = compileSteps(builder, properties.actions_to_execute, `${place}actions_to_execute`, `${site.id}-`);
    return { ...builder.loop(site, properties, body), outputKey: key };
  }
  const uses = properties.tools.map((tool, index) => ({
    ...tool,
    at: `${place}tools.${index}.name`,
    place: `${place}tools.${index}.`,
  }));
  return { ...builder.agent(site, properties, uses), outputKey: key ?? "result" };
}
