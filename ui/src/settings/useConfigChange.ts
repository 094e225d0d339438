import type { UseMutationResult } from "@tanstack/react-query";
import { send } from "../api/client";
import { useChange } from "../api/queries";
import type { ConfigSections } from "../api/types";

export function useConfigChange(): UseMutationResult<unknown, Error, ConfigSections> {
  return useChange((sections: ConfigSections) => send("PATCH", "/config", { body: sections }));
}
