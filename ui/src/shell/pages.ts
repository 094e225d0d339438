// Every page. One with `nav` is listed in the sidebar and the palette.

import {
  FlaskConical,
  FolderInput,
  GitCompareArrows,
  Group,
  List,
  ListChecks,
  type LucideIcon,
  Search,
  Settings,
  Shapes,
} from "lucide-react";
import type { ComponentType } from "react";
import { BatchesPage } from "../batches/BatchesPage";
import { CohortsPage } from "../cohorts/CohortsPage";
import { ComparePage } from "../compare/ComparePage";
import { LabPage } from "../lab/LabPage";
import { PatternsPage } from "../patterns/PatternsPage";
import { ReviewPage } from "../review/ReviewPage";
import { RunPage } from "../run/RunPage";
import { RunsPage } from "../runs/RunsPage";
import { SearchPage } from "../search/SearchPage";
import { SettingsPage } from "../settings/SettingsPage";
import { SourcesPage } from "../sources/SourcesPage";

export interface Page {
  path: string;
  view: ComponentType;
  nav?: { label: string; icon: LucideIcon };
}

export const PAGES: Page[] = [
  { path: "/", view: RunsPage, nav: { label: "Runs", icon: List } },
  { path: "/runs/:id", view: RunPage },
  { path: "/compare", view: ComparePage },
  { path: "/patterns", view: PatternsPage, nav: { label: "Patterns", icon: Shapes } },
  { path: "/batches", view: BatchesPage, nav: { label: "Batches", icon: GitCompareArrows } },
  { path: "/lab", view: LabPage, nav: { label: "Brake lab", icon: FlaskConical } },
  { path: "/cohorts", view: CohortsPage, nav: { label: "Cohorts", icon: Group } },
  { path: "/search", view: SearchPage, nav: { label: "Search", icon: Search } },
  { path: "/review", view: ReviewPage, nav: { label: "Review", icon: ListChecks } },
  { path: "/sources", view: SourcesPage, nav: { label: "Sources", icon: FolderInput } },
  { path: "/settings", view: SettingsPage, nav: { label: "Settings", icon: Settings } },
];

export const NAVIGATION = PAGES.flatMap(({ path, nav }) => (nav ? [{ path, ...nav }] : []));
