import { useMutation } from "@tanstack/react-query";
import { ChevronsUpDown } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { signIn, signOut } from "../api/client.ts";
import { useCaller } from "../api/session.ts";
import { Badge } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { Dialog } from "../ui/dialog.tsx";
import { Field, Form, Input, type Option, Select } from "../ui/field.tsx";

const THEME = "pawl.theme";
const THEMES: Option[] = Object.entries({ system: "As the system", light: "Light", dark: "Dark" });

export function Account(): ReactNode {
  const { org, scopes, key_id } = useCaller();
  const [isOpen, setOpen] = useState(false);
  const [theme, setTheme] = useState(localStorage.getItem(THEME) ?? "system");
  useEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem(THEME, theme);
  }, [theme]);

  return (
    <>
      <button type="button" className="account" onClick={() => setOpen(true)}>
        <span className="avatar" aria-hidden>
          {org[0]}
        </span>
        <span className="visually-hidden">Organisation </span>
        <span className="wide-only truncate">{org}</span>
        <ChevronsUpDown className="wide-only" />
      </button>
      {isOpen && (
        <Dialog onClose={() => setOpen(false)} title={org}>
          <div className="stack">
            <div className="row wrap">
              <span className="muted">
                {key_id ? `Key ${key_id} has the scopes` : "No key is needed under pawl dev."}
              </span>
              {key_id && scopes.map((scope) => <Badge key={scope}>{scope}</Badge>)}
            </div>
            <Field label="Theme">
              <Select options={THEMES} value={theme} onChange={setTheme} />
            </Field>
            {key_id ? <Button onClick={signOut}>Sign out</Button> : <SwitchOrg org={org} />}
          </div>
        </Dialog>
      )}
    </>
  );
}

function SwitchOrg({ org }: { org: string }): ReactNode {
  const [name, setName] = useState(org);
  const change = useMutation({
    mutationFn: () => signIn({ org: name.trim() }, localStorage),
    onSuccess: () => location.assign(import.meta.env.BASE_URL),
    meta: { showsError: true },
  });
  return (
    <Form className="stack" onSubmit={change.mutate}>
      <Field label="Organisation" error={change.error?.message}>
        <Input required value={name} onChange={({ target }) => setName(target.value)} />
      </Field>
      <Button type="submit">Switch</Button>
    </Form>
  );
}
