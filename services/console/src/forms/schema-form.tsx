import "./forms.css";
import { Plus, X } from "lucide-react";
import { type ReactNode, use, useState } from "react";
import type { z } from "zod";
import type { Problem } from "../../../../shared/errors.ts";
import { asObject, isObject, type Json, type JsonObject, toText, withoutGaps } from "../../../../shared/json.ts";
import { Button, IconButton } from "../ui/button.tsx";
import { Disclosure } from "../ui/disclosure.tsx";
import { Checkbox, Field, FieldNotes, Input, Select } from "../ui/field.tsx";
import { type FieldProps, FormContext, isWithin, type Looks, lookAt, useLook, useProblem } from "./context.ts";
import { ScalarField } from "./scalar-field.tsx";
import { blankOf, discriminatorOf, fits, formsOf, inForm, isAsked, labelOf, type Shape, shapeOf } from "./shape.ts";

interface SchemaFormProps {
  /** An object, or a union of them: the zod schema that validates the value, or a JSON Schema. */
  schema: z.ZodType | Shape;
  value: JsonObject;
  /** Fields that the form does not show are handed on as they were. */
  onChange(value: JsonObject): void;
  /** From `problemsWith`, or a refusal's `details`. Each shows at its field. */
  problems?: Problem[];
  looks?: Looks;
  /** The fields to show first, in order. The other optional ones then go under "More settings". */
  main?: string[];
}

/** The fields of a schema. It draws no `form` and no button, so it serves a dialog and a side panel alike. */
export function SchemaForm({ schema, value, onChange, problems = [], looks = {}, main }: SchemaFormProps): ReactNode {
  return (
    <FormContext value={{ problems, looks }}>
      <Fields shape={shapeOf(schema)} path="" value={value} onChange={onChange} main={main} />
    </FormContext>
  );
}

type FieldsProps = Pick<SchemaFormProps, "value" | "onChange" | "main"> & { shape: Shape; path: string };

function Fields({ shape, path, value, onChange, main }: FieldsProps): ReactNode {
  const { looks, problems } = use(FormContext);
  const pathOf = (name: string): string => (path ? `${path}.${name}` : name);
  const forms = formsOf(shape);
  const discriminator = forms.length > 1 ? discriminatorOf(forms) : undefined;
  const tagOf = (form: Shape): Json => form.properties?.[discriminator ?? ""]?.const ?? null;
  const formWith = (tag: Json | undefined): Shape => forms.find((form) => tagOf(form) === tag) ?? forms[0] ?? shape;
  const { properties = {}, required = [] } = formWith(value[discriminator ?? ""]);

  function field(name: string): ReactNode {
    const isTag = name === discriminator;
    return (
      <AnyField
        key={name}
        shape={isTag ? { enum: forms.map(tagOf) } : (properties[name] ?? {})}
        path={pathOf(name)}
        label={lookAt(looks, pathOf(name)).label ?? properties[name]?.title ?? labelOf(name)}
        isRequired={required.includes(name)}
        value={Object.hasOwn(value, name) ? value[name] : undefined}
        onChange={(next) =>
          onChange(isTag ? inForm(formWith(next), value, name) : withoutGaps({ ...value, [name]: next }))
        }
      />
    );
  }

  const names = Object.keys(properties).filter(
    (name) => (name === discriminator || isAsked(properties[name] ?? {})) && !lookAt(looks, pathOf(name)).hidden,
  );
  const first = main ? [...new Set([...main, ...required])].filter((name) => names.includes(name)) : names;
  const more = names.filter((name) => !first.includes(name));
  const isAtFault = problems.some((problem) => more.some((name) => isWithin(problem, pathOf(name))));
  return (
    <div className="stack">
      {first.map(field)}
      {more.length > 0 && (
        <Disclosure summary="More settings" opens={isAtFault}>
          <div className="stack">{more.map(field)}</div>
        </Disclosure>
      )}
    </div>
  );
}

function AnyField(field: FieldProps): ReactNode {
  const { shape, value } = field;
  const { render, choices } = useLook(field.path);
  if (render) return render(field);
  const forms = formsOf(shape);
  const isGroup = forms.length > 1 ? discriminatorOf(forms) : shape.properties;
  if (isGroup && (value === undefined || isObject(value))) return <Group {...field} />;
  if (forms.length === 2 && forms[0]?.properties && forms[1]?.type === "boolean") return <Switch {...field} />;
  if (forms.length > 1 && !choices) return <Either {...field} />;
  if (shape.items && (value === undefined || Array.isArray(value))) return <List {...field} value={value ?? []} />;
  if (isObject(shape.additionalProperties) && Object.keys(shape.additionalProperties).length > 0)
    return <Pairs {...field} value={asObject(value)} />;
  return <ScalarField {...field} />;
}

function Fieldset({ shape, path, label, children }: FieldProps & { children: ReactNode }): ReactNode {
  return (
    <fieldset className="fieldset">
      <legend>{label}</legend>
      <FieldNotes hint={useLook(path).hint ?? shape.description} error={useProblem(path, false)} />
      {children}
    </fieldset>
  );
}

const unlessEmpty = <Value extends JsonObject | Json[]>(value: Value): Value | undefined =>
  Object.keys(value).length > 0 ? value : undefined;

function Group(field: FieldProps): ReactNode {
  const { shape, path, label, isRequired, value, onChange } = field;
  const [hint, error] = [useLook(path).hint ?? shape.description, useProblem(path, false)];
  const isAtFault = useProblem(path, true) !== undefined;
  const change = (next: JsonObject): void => onChange(isRequired ? next : unlessEmpty(next));
  const fields = <Fields shape={shape} path={path} value={asObject(value)} onChange={change} />;
  if (isRequired) return <Fieldset {...field}>{fields}</Fieldset>;
  return (
    <Disclosure summary={label} opens={isAtFault || unlessEmpty(asObject(value)) !== undefined}>
      <div className="nested stack">
        <FieldNotes hint={hint} error={error} />
        {fields}
      </div>
    </Disclosure>
  );
}

/** Off, on, or on with settings. */
function Switch({ shape, path, label, value, onChange }: FieldProps): ReactNode {
  const [settings = {}] = formsOf(shape);
  const isAtFault = useProblem(path, true) !== undefined;
  const change = (next: JsonObject): void => onChange(unlessEmpty(next) ?? true);
  return (
    <div className="stack tight">
      <Checkbox label={label} checked={Boolean(value)} onChange={(isOn) => onChange(isOn || undefined)} />
      <FieldNotes hint={useLook(path).hint ?? shape.description} error={useProblem(path, false)} />
      {Boolean(value) && (
        <Disclosure summary="When, who and for how long" opens={isAtFault || isObject(value)}>
          <div className="nested">
            <Fields shape={settings} path={path} value={asObject(value)} onChange={change} />
          </div>
        </Disclosure>
      )}
    </div>
  );
}

const FORM_NAMES: Record<string, string> = { string: "Text", array: "A list", object: "Fields", boolean: "Yes or no" };

/** A value that can be written in several forms. */
function Either(field: FieldProps): ReactNode {
  const { shape, label, value, onChange } = field;
  const forms = formsOf(shape);
  const [chosen, setChosen] = useState(0);
  const fitting = forms.findIndex((form) => fits(form, value));
  const at = fitting < 0 || fits(forms[chosen] ?? {}, value) ? chosen : fitting;
  const form = { description: shape.description, ...forms[at] };
  const nameOf = (each: Shape): string =>
    FORM_NAMES[isAsked(each) ? `${each.type}` : ""] ?? labelOf(toText(each.const ?? `${each.type}`));
  return (
    <div className="either">
      {isAsked(form) ? <AnyField {...field} shape={form} /> : <Fieldset {...field}>{null}</Fieldset>}
      <Select
        aria-label={`Form of ${label}`}
        options={forms.map((each, index) => [`${index}`, nameOf(each)])}
        value={at}
        onChange={(index) => {
          setChosen(Number(index));
          onChange(blankOf(forms[Number(index)] ?? {}));
        }}
      />
    </div>
  );
}

function List(field: FieldProps<Json[]>): ReactNode {
  const { shape, path, label, value, onChange } = field;
  const item = shape.items ?? {};
  const change = (next: Json[]): void => onChange(unlessEmpty(next));
  if (item.enum) {
    const toggle = (choice: Json, isOn: boolean): Json[] =>
      isOn ? [...chosen, choice] : chosen.filter((each) => each !== choice);
    const chosen = value.length === 0 && Array.isArray(shape.default) ? shape.default : value;
    return (
      <Fieldset {...field}>
        <div className="choices">
          {item.enum.map((choice) => (
            <Checkbox
              key={toText(choice)}
              label={toText(choice)}
              checked={chosen.includes(choice)}
              onChange={(isOn) => change(toggle(choice, isOn))}
            />
          ))}
        </div>
      </Fieldset>
    );
  }
  return (
    <Fieldset {...field}>
      {value.map((each, index) => (
        <Item key={index} label={`${label} ${index + 1}`} onRemove={() => change(value.toSpliced(index, 1))}>
          <AnyField
            shape={item}
            path={`${path}.${index}`}
            label={`${label} ${index + 1}`}
            isRequired
            value={each}
            onChange={(next) => change(value.with(index, next ?? ""))}
          />
        </Item>
      ))}
      <Add label={label} onClick={() => change([...value, blankOf(item)])} />
    </Fieldset>
  );
}

/** Names with a value each, such as headers. */
function Pairs(field: FieldProps<JsonObject>): ReactNode {
  const { shape, path, label, value, onChange } = field;
  const item = shape.additionalProperties as Shape;
  // An object cannot hold a name twice, and rows can while one is being typed.
  const [typed, setTyped] = useState<{ rows: [string, Json][]; made: JsonObject }>();
  const rows = typed && toText(typed.made) === toText(value) ? typed.rows : Object.entries(value);
  function change(next: [string, Json][]): void {
    const made = Object.fromEntries(next);
    setTyped({ rows: next, made });
    onChange(unlessEmpty(made));
  }
  return (
    <Fieldset {...field}>
      {rows.map(([name, each], index) => (
        <Item key={index} label={`${label} ${index + 1}`} onRemove={() => change(rows.toSpliced(index, 1))}>
          <div className="pair">
            <Field
              label="Name"
              error={
                rows.findLastIndex(([other]) => other === name) > index
                  ? "Is repeated below, and only the last counts"
                  : undefined
              }
            >
              <Input value={name} onChange={({ target }) => change(rows.with(index, [target.value, each]))} />
            </Field>
            <AnyField
              shape={item}
              path={`${path}.${name}`}
              label="Value"
              isRequired={!item.type || item.type === "object"}
              value={each}
              onChange={(next) => change(rows.with(index, [name, next ?? ""]))}
            />
          </div>
        </Item>
      ))}
      <Add label={label} onClick={() => change([...rows, ["", blankOf(item)]])} />
    </Fieldset>
  );
}

function Item({ label, onRemove, children }: { label: string; onRemove(): void; children: ReactNode }): ReactNode {
  return (
    <div className="form-item">
      <div className="grow">{children}</div>
      <IconButton icon={X} label={`Remove ${label}`} onClick={onRemove} />
    </div>
  );
}

function Add({ label, onClick }: { label: string; onClick(): void }): ReactNode {
  return (
    <Button small icon={Plus} aria-label={`Add to ${label}`} onClick={onClick}>
      Add
    </Button>
  );
}
