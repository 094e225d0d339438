import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useId } from "react";
import { apiQuery, current, useApi } from "../api/queries";
import { apiPath } from "../api/routes";

const MOST_OFFERED = 8;
const SCRIPTED = "scripted";

interface Props {
  label: string;
  /** `PROVIDER/NAME`, `PROVIDER/` while the name is missing, or empty for no change. */
  value: string;
  /** What an empty value means. */
  unchanged: string;
  /** The models that only this run has, from its loop file. */
  scripted?: string[];
  onChange: (value: string) => void;
}

export function isWholeModel(value: string): boolean {
  return /^[^/]+\/\s*\S/.test(value);
}

/** Asks only the chosen provider for its models, so that opening the dialog sends nothing. */
export function ModelPicker({
  label,
  value,
  unchanged,
  scripted = [],
  onChange,
}: Props): ReactNode {
  const id = useId();
  const [provider = "", ...rest] = value.split("/");
  const name = rest.join("/");
  const providers = useApi("/providers").data ?? [];
  const own = scripted.map((model) => model.replace(`${SCRIPTED}/`, ""));
  const models = useQuery({
    ...apiQuery(apiPath("/providers/{name}/models", provider)),
    enabled: provider !== "" && provider !== SCRIPTED,
    // By the next time, the provider may have another address or other models.
    gcTime: 0,
  });
  const found = provider === SCRIPTED ? own : current(models);
  const matching =
    found?.filter(
      (model) => found.includes(name) || model.toLowerCase().includes(name.toLowerCase()),
    ) ?? [];

  return (
    <div className="field">
      <span id={id}>{label}</span>
      <div className="row">
        <select
          className={provider ? "provider" : "grow"}
          aria-label={`${label}: provider`}
          value={provider}
          data-first-focus
          onChange={({ target }) => onChange(target.value && `${target.value}/`)}
        >
          <option value="">{unchanged}</option>
          {own.length > 0 && <option value={SCRIPTED}>{SCRIPTED}</option>}
          {providers.map((each) => (
            <option key={each.name} value={each.name}>
              {each.name}
              {each.needs_key && !each.has_key ? " (no key)" : ""}
            </option>
          ))}
        </select>
        {provider && (
          <input
            className="grow"
            aria-labelledby={id}
            placeholder="The model's name"
            spellCheck={false}
            value={name}
            onChange={({ target }) => onChange(`${provider}/${target.value}`)}
          />
        )}
      </div>
      {provider && (
        <div className="row wrap chips small">
          {matching.slice(0, MOST_OFFERED).map((model) => (
            <button
              key={model}
              type="button"
              className="chip"
              aria-pressed={model === name}
              onClick={() => onChange(`${provider}/${model}`)}
            >
              {model}
            </button>
          ))}
          {matching.length > MOST_OFFERED && (
            <span className="muted">{matching.length - MOST_OFFERED} more: type to narrow</span>
          )}
          {models.error && (
            <span className="muted">No models were found: {models.error.message}</span>
          )}
          {!found && !models.error && <span className="muted loading">Looking for models…</span>}
        </div>
      )}
    </div>
  );
}
