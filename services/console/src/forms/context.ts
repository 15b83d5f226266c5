import { createContext, type ReactNode, use } from "react";
import type { Problem } from "../../../../shared/errors.ts";
import type { Json } from "../../../../shared/json.ts";
import type { Option } from "../ui/field.tsx";
import { capitalised } from "../ui/format.ts";
import type { Shape } from "./shape.ts";

/** What a schema cannot say about how a field is shown. */
export interface Look {
  label?: string;
  hint?: ReactNode;
  placeholder?: string;
  multiline?: boolean;
  /** Offered while typing. Anything else may be typed too. */
  suggestions?: string[];
  /** The only values. */
  choices?: Option[];
  hidden?: boolean;
  disabled?: boolean;
  /** Draws the whole field in place of the usual control. */
  render?(field: FieldProps): ReactNode;
}

/** By the field's path, less any position in a list: `approval.notify.to`. */
export type Looks = Record<string, Look>;

export interface FieldProps<Value = Json | undefined> {
  shape: Shape;
  /** As problems name it: `approval.notify.0.to`. */
  path: string;
  label: string;
  isRequired: boolean;
  value: Value;
  /** Undefined leaves the field out. */
  onChange(value: Json | undefined): void;
}

export const FormContext = createContext<{ problems: Problem[]; looks: Looks }>({ problems: [], looks: {} });

export const lookAt = (looks: Looks, path: string): Look => looks[path.replace(/\.\d+(?=\.|$)/g, "")] ?? {};

export const useLook = (path: string): Look => lookAt(use(FormContext).looks, path);

export const isWithin = ({ field }: Problem, path: string): boolean => field === path || field.startsWith(`${path}.`);

/** What is wrong with the field itself, or with `deep` also with anything in it. */
export function useProblem(path: string, deep: boolean): string | undefined {
  const found = use(FormContext).problems.filter((each) => (deep ? isWithin(each, path) : each.field === path));
  // A name inside the field keeps its spelling, since the reader may have to type it.
  const worded = found.map(({ field, message }) =>
    field === path ? capitalised(message) : `${field.slice(path.length + 1)} ${message}`,
  );
  return worded.join("; ") || undefined;
}
