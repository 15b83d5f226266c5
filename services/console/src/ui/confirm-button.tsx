import { useMutation } from "@tanstack/react-query";
import type { LucideIcon } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Button, IconButton } from "./button.tsx";
import { Dialog } from "./dialog.tsx";

interface Props {
  icon: LucideIcon;
  label: string;
  /** Shows the icon alone. */
  compact?: boolean;
  question: string;
  /** The words on the button that confirms. */
  verb: string;
  act(): Promise<unknown>;
  /** What will happen. */
  children: ReactNode;
}

/** Asks before something that cannot be undone. */
export function ConfirmButton({ icon, label, compact, question, verb, act, children }: Props): ReactNode {
  const [isAsking, setAsking] = useState(false);
  const close = (): void => setAsking(false);
  const acting = useMutation({ mutationFn: act, onSettled: close });
  const ask = { icon, onClick: () => setAsking(true) };
  const footer = (
    <>
      <Button onClick={close}>Go back</Button>
      <Button variant="danger" busy={acting.isPending} onClick={() => acting.mutate()}>
        {verb}
      </Button>
    </>
  );
  return (
    <>
      {compact ? <IconButton {...ask} label={label} /> : <Button {...ask}>{label}</Button>}
      {isAsking && (
        <Dialog title={question} footer={footer} onClose={close}>
          {children}
        </Dialog>
      )}
    </>
  );
}
