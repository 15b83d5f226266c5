import clsx from "clsx";
import { type ComponentProps, createContext, type ReactNode, use, useId } from "react";

/** What ties a control to its field's label and notes. */
const Control = createContext<{ id?: string; "aria-describedby"?: string; "aria-invalid"?: boolean }>({});

interface FieldProps {
  label: ReactNode;
  hint?: ReactNode;
  error?: string;
  isRequired?: boolean;
  /** One `Input`, `Textarea` or `Select`. */
  children: ReactNode;
}

/** A form that the page sends itself. */
export function Form({
  onSubmit,
  ...rest
}: Omit<ComponentProps<"form">, "onSubmit"> & { onSubmit(): void }): ReactNode {
  return (
    <form
      {...rest}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit();
      }}
    />
  );
}

export function Field({ label, hint, error, isRequired, children }: FieldProps): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <div className="row">
        <label htmlFor={id}>{label}</label>
        {isRequired && <span className="muted small">required</span>}
      </div>
      <Control value={{ id, "aria-describedby": `${id}-notes`, "aria-invalid": Boolean(error) }}>{children}</Control>
      <FieldNotes id={`${id}-notes`} hint={hint} error={error} />
    </div>
  );
}

export function FieldNotes({ id, hint, error }: { id?: string; hint?: ReactNode; error?: string }): ReactNode {
  return (
    <div id={id} className="field-notes">
      {error && <p role="alert">{error}</p>}
      {hint && <p>{hint}</p>}
    </div>
  );
}

export function Input({ className, ...rest }: ComponentProps<"input">): ReactNode {
  return <input autoComplete="off" {...use(Control)} {...rest} className={clsx("control", className)} />;
}

export function Textarea({ className, ...rest }: ComponentProps<"textarea">): ReactNode {
  return <textarea {...use(Control)} {...rest} className={clsx("control", className)} />;
}

export type Option = [value: string, label: string];

interface SelectProps extends Omit<ComponentProps<"select">, "onChange" | "children" | "className"> {
  options: Option[];
  /** The words for choosing none, whose value is empty. Without them that is not offered. */
  none?: string;
  onChange(value: string): void;
}

export function Select({ options, none, onChange, ...rest }: SelectProps): ReactNode {
  return (
    <select {...use(Control)} {...rest} className="control" onChange={({ target }) => onChange(target.value)}>
      {none && <option value="">{none}</option>}
      {options.map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );
}

interface CheckboxProps {
  label: ReactNode;
  checked: boolean;
  onChange(checked: boolean): void;
}

export function Checkbox({ label, checked, onChange }: CheckboxProps): ReactNode {
  return (
    <label className="checkbox">
      <input type="checkbox" checked={checked} onChange={(event) => onChange(event.target.checked)} />
      {label}
    </label>
  );
}
