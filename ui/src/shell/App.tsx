import "./shell.css";

import { type ReactNode, useEffect, useState } from "react";
import { Link, Route, Router, Switch, useLocation } from "wouter";
import { useChanges } from "../api/changes";
import { Failure } from "../api/client";
import { Empty, Sentence } from "../components/basics";
import { Boundary } from "../components/Boundary";
import { EVERYWHERE, runKey, useCommands } from "../lib/commands";
import { desktop } from "../lib/host";
import { useSwitch } from "../lib/preference";
import { lastAddress, settleAddress } from "../lib/route";
import { toggleTheme } from "../lib/theme";
import { DropTarget } from "../sources/DropTarget";
import { useImport } from "../sources/useImport";
import { Help } from "./Help";
import { NAVIGATION, PAGES } from "./pages";
import { Palette } from "./Palette";
import { Sidebar } from "./Sidebar";
import { Toasts } from "./Toasts";

export function App(): ReactNode {
  return (
    <Router aroundNav={settleAddress}>
      <Shell />
    </Router>
  );
}

function Shell(): ReactNode {
  const [path, navigate] = useLocation();
  const [overlay, setOverlay] = useState<"palette" | "help" | null>(null);
  const [wide, toggleWide] = useSwitch("sidebar", true);
  const { failure, indexing } = useChanges();
  const importer = useImport();

  useCommands(EVERYWHERE, [
    ...NAVIGATION.map(({ path, label }, position) => ({
      title: `Go to ${label}`,
      keys: [String(position + 1)],
      run: () => navigate(lastAddress(path)),
    })),
    { title: "Open trace files…", keys: ["o"], run: importer.chooseFiles },
    { title: "Open a folder of traces…", keys: ["O"], run: importer.chooseFolders },
    { title: "Open the sample runs", run: importer.samples },
    { title: "Back", keys: ["Backspace"], run: () => history.back() },
    { title: "Forward", run: () => history.forward() },
    { title: "Widen or narrow the sidebar", keys: ["b"], run: toggleWide },
    { title: "Switch between light and dark", keys: ["D"], run: toggleTheme },
    { title: "Commands (also Ctrl K)", keys: [":"], run: () => setOverlay("palette") },
    { title: "Keys in this view", keys: ["?"], run: () => setOverlay("help") },
  ]);

  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      if (event.key === "k" && (event.ctrlKey || event.metaKey)) {
        event.preventDefault();
        if (!document.querySelector("dialog[open]")) setOverlay("palette");
      } else if (
        desktop &&
        event.altKey &&
        /^Arrow(Left|Right)$/.test(event.key) &&
        !(event.target as Element).matches("input, textarea")
      ) {
        // The window has no buttons of its own for these.
        event.preventDefault();
        history.go(event.key === "ArrowLeft" ? -1 : 1);
      } else runKey(event);
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);

  return (
    <div className="app">
      <Sidebar wide={wide} indexing={indexing} onToggle={toggleWide} onOverlay={setOverlay} />
      <main>
        {failure instanceof Failure && (
          <p className="banner" role="alert">
            Not connected: {failure.message.replace(/\.?$/, ".")}{" "}
            <Sentence of={failure.hint ?? ""} />
          </p>
        )}
        <Boundary resetOn={path}>
          <Switch>
            {PAGES.map((page) => (
              <Route key={page.path} path={page.path}>
                <page.view />
              </Route>
            ))}
            <Route>
              <Empty>
                There is no such page. <Link href="/">Go to the runs.</Link>
              </Empty>
            </Route>
          </Switch>
        </Boundary>
      </main>
      {overlay === "palette" && <Palette onClose={() => setOverlay(null)} />}
      {overlay === "help" && <Help onClose={() => setOverlay(null)} />}
      <DropTarget />
      <Toasts />
    </div>
  );
}
