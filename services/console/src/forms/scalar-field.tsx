import { type ClipboardEvent, type ReactNode, useId, useState } from "react";
import { type Json, parseUnambiguous, toJson, toText, tryParse } from "../../../../shared/json.ts";
import { stringifyJson } from "../api/client.ts";
import { Checkbox, Field, FieldNotes, Input, Select, Textarea } from "../ui/field.tsx";
import { type FieldProps, type Look, useLook, useProblem } from "./context.ts";
import { labelOf, type Shape } from "./shape.ts";

/** A field with one control. What has no better one is written as JSON. */
export function ScalarField(field: FieldProps): ReactNode {
  const { shape, path, label, isRequired, value, onChange } = field;
  const look = useLook(path);
  const notes = { hint: look.hint ?? shape.description, error: useProblem(path, true) };
  if (shape.type === "boolean" && typeof shape.default === "boolean") {
    return (
      <div>
        <Checkbox label={label} checked={(value ?? shape.default) === true} onChange={onChange} />
        <FieldNotes {...notes} />
      </div>
    );
  }
  const choices = look.choices ?? choicesOf(shape);
  return (
    <Field label={label} isRequired={isRequired} {...notes}>
      {choices ? (
        <Choice {...field} look={look} choices={choices} />
      ) : shape.type === "string" ? (
        <Text {...field} look={look} />
      ) : (
        <Parsed {...field} look={look} />
      )}
    </Field>
  );
}

type Choices = [value: Json, label: string][];
type ControlProps = FieldProps & { look: Look };

function choicesOf(shape: Shape): Choices | undefined {
  if (shape.type !== "boolean") return shape.enum?.map((value) => [value, labelOf(toText(value))]);
  return [
    [true, "Yes"],
    [false, "No"],
  ];
}

function Choice({ shape, look, choices, isRequired, value, onChange }: ControlProps & { choices: Choices }): ReactNode {
  const current = value ?? shape.default;
  // A value that is not on offer is still shown, so that nothing is changed unseen.
  const isStray = current !== undefined && !choices.some(([each]) => each === current);
  const all: Choices = isStray ? [...choices, [current, toText(current)]] : choices;
  const mayBeUnset = current === undefined || (!isRequired && shape.default === undefined);
  return (
    <Select
      disabled={look.disabled}
      options={all.map(([each, label]) => [toText(each), label])}
      none={mayBeUnset ? (look.placeholder ?? (isRequired ? "Choose…" : "Not set")) : undefined}
      value={current === undefined ? "" : toText(current)}
      onChange={(chosen) => onChange(all.find(([each]) => toText(each) === chosen)?.[0])}
    />
  );
}

const placeholderOf = ({ shape, look }: ControlProps): string | undefined =>
  look.placeholder ?? (shape.default === undefined ? undefined : toText(shape.default));

function Text(props: ControlProps): ReactNode {
  const { shape, look, value, onChange } = props;
  const list = useId();
  const text = toText(value ?? "");
  const control = {
    value: text,
    disabled: look.disabled,
    placeholder: placeholderOf(props),
    onChange: ({ target }: { target: { value: string } }) => onChange(target.value || undefined),
  };
  // A single line would turn the breaks into spaces, and so spoil a private key unseen.
  if (look.multiline || text.includes("\n")) return <Textarea {...control} spellCheck={!shape.writeOnly} />;
  function onPaste(event: ClipboardEvent<HTMLInputElement>): void {
    const pasted = event.clipboardData.getData("text");
    if (!pasted.trim().includes("\n")) return;
    event.preventDefault();
    const { selectionStart, selectionEnd } = event.currentTarget;
    onChange(text.slice(0, selectionStart ?? 0) + pasted + text.slice(selectionEnd ?? 0));
  }
  if (shape.writeOnly) return <Input {...control} type="password" autoComplete="new-password" onPaste={onPaste} />;
  return (
    <>
      <Input {...control} list={look.suggestions && list} onPaste={onPaste} />
      {look.suggestions && (
        <datalist id={list}>
          {look.suggestions.map((each) => (
            <option key={each} value={each} />
          ))}
        </datalist>
      )}
    </>
  );
}

/** What is not JSON goes on as text, for the schema to take or turn down. So a slip is never saved as the old value. */
function readJson(text: string): Json | undefined {
  const parsed = tryParse(text, parseUnambiguous);
  return text.trim() === "" ? undefined : parsed === undefined ? text : parsed;
}

/** Where text will do, `1.10` stays text, since as a number it would be sent as `1.1`. */
function readLosslessly(text: string): Json | undefined {
  const value = readJson(text);
  return value === undefined || toJson(value) === text ? value : text;
}

function written(value: Json | undefined): string {
  if (value === undefined || value === "") return "";
  return typeof value === "string" && readJson(value) === value ? value : stringifyJson(value, 2);
}

function Parsed(props: ControlProps): ReactNode {
  const { shape, look, value, onChange } = props;
  const [typed, setTyped] = useState<string>();
  const read = Array.isArray(shape.type) && shape.type.includes("string") ? readLosslessly : readJson;
  const control = {
    // What was typed stands, in its own spelling, until the value is changed from outside.
    value: typed !== undefined && toJson([read(typed)]) === toJson([value]) ? typed : written(value),
    disabled: look.disabled,
    placeholder: placeholderOf(props),
    onChange({ target }: { target: { value: string } }) {
      setTyped(target.value);
      onChange(read(target.value));
    },
  };
  if (shape.type === "number" || shape.type === "integer") return <Input {...control} inputMode="decimal" />;
  if (Array.isArray(shape.type)) return <Input {...control} />;
  return <Textarea {...control} className="mono" spellCheck={false} placeholder={control.placeholder ?? "JSON"} />;
}
