import { Command, Keyboard, Moon, PanelLeft, Sun } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import type { IndexProgress } from "../api/types";
import { IconButton } from "../components/controls";
import { lastAddress } from "../lib/route";
import { toggleTheme, useTheme } from "../lib/theme";
import { RunSwitcher } from "../runs/RunSwitcher";
import { NAVIGATION } from "./pages";

interface Props {
  wide: boolean;
  indexing: IndexProgress | undefined;
  onToggle: () => void;
  onOverlay: (overlay: "palette" | "help") => void;
}

export function Sidebar({ wide, indexing, onToggle, onOverlay }: Props): ReactNode {
  const [here] = useLocation();
  const dark = useTheme() === "dark";
  return (
    <aside className={wide ? "sidebar" : "sidebar narrow"} aria-label="Sidebar">
      <header className="row">
        <img src="/icon.svg" alt="" />
        <span className="label">Loopscope</span>
      </header>
      <nav aria-label="Pages">
        {NAVIGATION.map(({ path, label, icon: Icon }) => (
          <Link
            key={path}
            href={path === here ? path : lastAddress(path)}
            // On the page itself, it would throw the view away.
            onClick={(event) => path === here && event.preventDefault()}
            className="nav-item"
            aria-label={label}
            title={wide ? undefined : label}
            aria-current={path === here ? "page" : undefined}
          >
            <Icon />
            <span className="label">{label}</span>
          </Link>
        ))}
      </nav>
      {wide && here !== "/" && <RunSwitcher />}
      {indexing && <Indexing {...indexing} />}
      <footer className="row">
        <IconButton icon={Command} label="Commands (Ctrl K)" onClick={() => onOverlay("palette")} />
        <IconButton icon={Keyboard} label="Keys (?)" onClick={() => onOverlay("help")} />
        <IconButton
          icon={dark ? Sun : Moon}
          label={dark ? "Light theme" : "Dark theme"}
          onClick={toggleTheme}
        />
        <span className="grow label" />
        <IconButton
          icon={PanelLeft}
          label={wide ? "Narrow the sidebar" : "Widen the sidebar"}
          onClick={onToggle}
        />
      </footer>
    </aside>
  );
}

function Indexing({ runs, runs_done, events, events_done }: IndexProgress): ReactNode {
  const [done, all, unit] =
    events > 0 ? [events_done, events, "events"] : [runs_done, runs, "runs"];
  const text = `Indexing: ${done.toLocaleString("en")} of ${all.toLocaleString("en")} ${unit}`;
  return (
    <div className="indexing" role="status" title={text}>
      <span className="label">{text}</span>
      <progress aria-label="Indexing" value={done} max={all} />
    </div>
  );
}
