import clsx from "clsx";
import { X } from "lucide-react";
import { Dialog as Radix } from "radix-ui";
import { type ReactNode, useState } from "react";
import { IconButton } from "./button.tsx";

interface DialogProps {
  onClose(): void;
  title: ReactNode;
  wide?: boolean;
  /** The buttons, the main one last. */
  footer?: ReactNode;
  children: ReactNode;
}

/** Open for as long as it is drawn. */
export function Dialog({ onClose, title, wide, footer, children }: DialogProps): ReactNode {
  const [opener] = useState(document.activeElement as HTMLElement | null);
  return (
    <Radix.Root open onOpenChange={onClose}>
      <Radix.Portal>
        {/* Radix's own overlay writes a style element, which the content security policy forbids. */}
        <div className="backdrop" />
        <Radix.Content
          className={clsx("dialog", { wide })}
          aria-describedby={undefined}
          onCloseAutoFocus={() => opener?.focus()}
          // A stray click must not throw a form away.
          onInteractOutside={(event) => event.preventDefault()}
        >
          <Radix.Title>{title}</Radix.Title>
          <div className="dialog-body">{children}</div>
          {footer && <div className="dialog-footer">{footer}</div>}
          <IconButton className="dialog-close" icon={X} label="Close" onClick={onClose} />
        </Radix.Content>
      </Radix.Portal>
    </Radix.Root>
  );
}
