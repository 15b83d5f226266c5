import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { signIn } from "../api/client.ts";
import { Button } from "../ui/button.tsx";
import { Checkbox, Field, Form, Input } from "../ui/field.tsx";
import logo from "./logo.svg";

export function SignIn({ problem }: { problem?: string }): ReactNode {
  const [key, setKey] = useState("");
  const [stays, setStays] = useState(false);
  const signing = useMutation({
    mutationFn: () => signIn({ apiKey: key.trim() }, stays ? localStorage : sessionStorage),
    onSuccess: () => location.reload(),
    meta: { showsError: true },
  });
  return (
    <main className="sign-in">
      <title>Sign in · Pawl</title>
      <Form className="card padded stack" onSubmit={signing.mutate}>
        <img src={logo} alt="" width={36} height={36} />
        <h1>Sign in to Pawl</h1>
        <Field
          label="API key"
          error={signing.error?.message ?? problem}
          hint={
            <>
              Make one with <code>pawl keys create --org ORG</code>
            </>
          }
        >
          <Input type="password" required autoFocus value={key} onChange={(event) => setKey(event.target.value)} />
        </Field>
        <Checkbox label="Stay signed in on this device" checked={stays} onChange={setStays} />
        <Button type="submit" variant="primary" busy={signing.isPending}>
          Sign in
        </Button>
      </Form>
    </main>
  );
}
