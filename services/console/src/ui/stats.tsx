import type { ReactNode } from "react";
import { Link } from "wouter";
import { formatCost, formatCount } from "./format.ts";

interface Stat {
  label: string;
  value: ReactNode;
  note?: ReactNode;
  /** The list behind the figure. */
  to?: string;
}

/** What a run or a batch has spent. */
export function spending({ total_tokens, cost_usd }: { total_tokens: number; cost_usd: number | null }): Stat[] {
  return [
    { label: "Tokens", value: formatCount(total_tokens) },
    { label: "Cost", value: cost_usd === null ? "No price" : formatCost(cost_usd) },
  ];
}

export function Stats({ stats }: { stats: Stat[] }): ReactNode {
  return (
    <dl className="stats card">
      {stats.map(({ label, value, note, to }) => (
        <div key={label}>
          <dt className="caption">
            {to ? (
              <Link className="row-link" to={to}>
                {label}
              </Link>
            ) : (
              label
            )}
          </dt>
          <dd className="stat">{value}</dd>
          {note && <dd className="muted small">{note}</dd>}
        </div>
      ))}
    </dl>
  );
}
