import type { ReactNode } from "react";

export function Captioned({ caption, children }: { caption: string; children: ReactNode }): ReactNode {
  return (
    <div className="stack tight">
      <span className="caption">{caption}</span>
      {children}
    </div>
  );
}
