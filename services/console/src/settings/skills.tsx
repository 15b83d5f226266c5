import { BookOpen } from "lucide-react";
import type { ReactNode } from "react";
import { skillSchema } from "../../../../shared/workflow/skill.ts";
import { api, type Reply } from "../api/client.ts";
import { DESCRIPTION } from "../ui/table.tsx";
import { Section } from "./section.tsx";

export function Skills(): ReactNode {
  return (
    <Section<Reply<typeof api.skills.get>>
      noun="skill"
      icon={BookOpen}
      purpose="Instructions that an agent loads when it needs them, so that they cost no tokens until then."
      onceDeleted="Runs that have started keep it. A workflow that uses it can start no new run."
      routes={api.skills}
      nameOf={({ name }) => name}
      schema={skillSchema}
      looks={() => ({ instructions: { multiline: true } })}
      columns={[DESCRIPTION]}
    />
  );
}
