import "@fontsource-variable/inter/wght.css";
import "./styles/tokens.css";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/controls.css";
import "./styles/overlays.css";
import "./styles/messages.css";
import "./styles/text.css";
import "./styles/tables.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { queries } from "./api/queries.ts";
import { App } from "./app/app.tsx";
import { Toasts } from "./ui/toast.tsx";

// zod reads this when it loads. It would otherwise try `new Function`, which the content security policy forbids.
Object.assign(globalThis, { __zod_globalConfig: { jitless: true } });

createRoot(document.getElementById("root") as HTMLElement).render(
  <QueryClientProvider client={queries}>
    <Router base="/console">
      <App />
    </Router>
    <Toasts />
  </QueryClientProvider>,
);
