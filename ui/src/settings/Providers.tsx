import { X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { send } from "../api/client";
import { useApi, useChange } from "../api/queries";
import { apiPath } from "../api/routes";
import type { ConfigView, ProviderConfig } from "../api/types";
import { Badge } from "../components/basics";
import { Button, IconButton } from "../components/controls";
import { Dialog } from "../components/Dialog";
import { Part } from "../components/Document";
import { InlineForm } from "../components/InlineForm";
import { Problem } from "../components/Loaded";
import { plural } from "../lib/format";
import { toast } from "../lib/toasts";
import { useEntries } from "./useEntries";

export function Providers({ config }: { config: ConfigView }): ReactNode {
  const providers = useApi("/providers");
  const [asking, setAsking] = useState<string | null>(null);
  const entries = useEntries<ProviderConfig>("providers");
  const forget = useChange((variable: string) =>
    send("DELETE", apiPath("/keys/{variable}", variable)),
  );
  const own = config.providers ?? {};
  const add = ({
    name = "",
    base_url = "",
    api,
    key_env,
  }: Record<string, string>): Promise<unknown> =>
    entries.add(name, {
      api: api as ProviderConfig["api"],
      base_url,
      key_env: key_env || undefined,
    });
  const check = (name: string): void =>
    void send("GET", apiPath("/providers/{name}/models", name)).then(
      (models) => toast(`${name} answers, and offers ${plural(models.length, "model")}.`),
      (error: Error) => toast(<Problem error={error} />, { stay: true }),
    );

  return (
    <Part
      title="Providers"
      about="Where forks ask their models. A key comes from the environment or your system's keychain, and is never written to the data folder."
    >
      <table>
        <thead>
          <tr>
            <th>Name</th>
            <th>Address</th>
            <th>Key</th>
            <th>
              <span className="visually-hidden">Actions</span>
            </th>
          </tr>
        </thead>
        <tbody>
          {providers.data?.map(({ name, base_url, has_key, needs_key, key_env }) => {
            const isKept = key_env !== null && config.keychain.includes(key_env);
            return (
              <tr key={name}>
                <td>
                  <b>{name}</b>
                </td>
                <td className="plain muted small">{base_url}</td>
                <td>
                  {has_key ? (
                    <Badge tone="good">{isKept ? "in the keychain" : key_env}</Badge>
                  ) : (
                    <span className="muted small number">
                      {needs_key ? `${key_env} is not set` : "none needed"}
                    </span>
                  )}
                </td>
                <td>
                  <div className="row" style={{ justifyContent: "end" }}>
                    {key_env &&
                      (isKept ? (
                        <Button look="compact" onClick={() => forget.mutate(key_env)}>
                          Forget the key
                        </Button>
                      ) : (
                        <Button look="compact" onClick={() => setAsking(key_env)}>
                          Add a key
                        </Button>
                      ))}
                    <Button
                      look="compact"
                      title={`Ask ${name} for its models`}
                      onClick={() => check(name)}
                    >
                      Test
                    </Button>
                    {name in own && (
                      <IconButton
                        icon={X}
                        label={`Remove ${name}`}
                        onClick={() => entries.remove(name)}
                      />
                    )}
                  </div>
                </td>
              </tr>
            );
          })}
        </tbody>
      </table>
      <InlineForm label="Add a provider" submit="Add" busy={entries.busy} onSubmit={add}>
        <input name="name" required pattern="[^\/]+" aria-label="Name" placeholder="Name" />
        <input
          name="base_url"
          type="url"
          required
          aria-label="Address"
          placeholder="https://host/v1"
          style={{ flex: 2 }}
        />
        <select name="api" aria-label="Its API">
          <option value="openai">OpenAI chat</option>
          <option value="responses">OpenAI responses</option>
          <option value="anthropic">Anthropic</option>
          <option value="gemini">Gemini</option>
          <option value="azure">Azure OpenAI chat</option>
          <option value="azure-responses">Azure OpenAI responses</option>
        </select>
        <input
          name="key_env"
          aria-label="The name of its key's variable"
          placeholder="Key's variable"
        />
      </InlineForm>
      {entries.feedback}
      <Problem error={forget.error ?? providers.error} />
      {asking && <KeyDialog variable={asking} onClose={() => setAsking(null)} />}
    </Part>
  );
}

function KeyDialog({ variable, onClose }: { variable: string; onClose: () => void }): ReactNode {
  const keep = useChange(
    (key: string) => send("PUT", apiPath("/keys/{variable}", variable), { body: { key } }),
    onClose,
  );
  return (
    <Dialog title={variable} onClose={onClose}>
      <div className="stack">
        <InlineForm
          label="Keep a key"
          submit="Keep in the keychain"
          busy={keep.isPending}
          onSubmit={({ key = "" }) => keep.mutateAsync(key)}
        >
          <input
            name="key"
            type="password"
            required
            autoComplete="off"
            data-first-focus
            aria-label="The key"
            placeholder="The key"
          />
        </InlineForm>
        <Problem error={keep.error} />
      </div>
    </Dialog>
  );
}
