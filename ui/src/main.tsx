import "@fontsource-variable/inter";
import "@fontsource-variable/jetbrains-mono";
import "./styles/theme.css";
import "./styles/base.css";
import "./styles/layout.css";
import "./components/components.css";
import "./components/controls.css";
import "./components/dialog.css";
import "./components/text.css";

import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { takeToken } from "./api/client";
import { queries } from "./api/queries";
import { followTheme } from "./lib/theme";
import { App } from "./shell/App";

takeToken();
// Pasting a new launch's address into an open tab changes only the fragment.
addEventListener("hashchange", () => {
  takeToken();
  location.reload();
});
followTheme();

createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <QueryClientProvider client={queries}>
      <App />
    </QueryClientProvider>
  </StrictMode>,
);
