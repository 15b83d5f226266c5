import { ChevronRight } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";

interface DisclosureProps {
  summary: ReactNode;
  /** Opens it on becoming true. The reader may still close it. */
  opens?: boolean;
  /** Drawn only while it is open. */
  children: ReactNode;
}

export function Disclosure({ summary, opens = false, children }: DisclosureProps): ReactNode {
  const [isOpen, setOpen] = useState(opens);
  useEffect(() => {
    if (opens) setOpen(true);
  }, [opens]);
  return (
    <div className="disclosure">
      <button type="button" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        <ChevronRight />
        {summary}
      </button>
      {isOpen && <div>{children}</div>}
    </div>
  );
}
