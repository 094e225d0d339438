import { useMutation } from "@tanstack/react-query";
import { Pencil, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { send } from "../api/client";
import { useApi, useChange, useOnce } from "../api/queries";
import { apiPath } from "../api/routes";
import type { ConfigView, JsonValue, ProviderConfig } from "../api/types";
import { Badge } from "../components/basics";
import { Button, IconButton } from "../components/controls";
import { Dialog } from "../components/Dialog";
import { Part } from "../components/Document";
import { InlineForm } from "../components/InlineForm";
import { Problem } from "../components/Loaded";
import { plural } from "../lib/format";
import { toast } from "../lib/toasts";
import { type Box, EntryDialog, type Typed, useRemoveEntry } from "./EntryDialog";

const APIS: Record<ProviderConfig["api"], string> = {
  openai: "OpenAI chat",
  responses: "OpenAI responses",
  anthropic: "Anthropic",
  gemini: "Gemini",
  azure: "Azure OpenAI chat",
  "azure-responses": "Azure OpenAI responses",
};

const BOXES: Box[] = [
  { key: "name", label: "Name", placeholder: "my-server" },
  { key: "base_url", label: "Address", placeholder: "https://host/v1" },
  { key: "api", label: "Its API", options: APIS },
  {
    key: "key_env",
    label: "The variable that holds its key, if it needs one",
    placeholder: "MY_API_KEY",
  },
];

function providerOf({ api = "openai", base_url = "", key_env }: Typed): JsonValue {
  return { api, base_url: base_url.trim(), key_env: key_env?.trim() || null };
}

export function Providers({ config }: { config: ConfigView }): ReactNode {
  const providers = useApi("/providers");
  const [asking, setAsking] = useState<string | null>(null);
  const [editing, setEditing] = useState<Typed | null>(null);
  const remove = useRemoveEntry("providers");
  const forget = useChange((variable: string) =>
    send("DELETE", apiPath("/keys/{variable}", variable)),
  );
  const own = config.providers ?? {};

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
                    <TestButton provider={name} />
                    {name in own && (
                      <>
                        <IconButton
                          icon={Pencil}
                          label={`Edit ${name}`}
                          onClick={() => setEditing({ name, ...own[name] })}
                        />
                        <IconButton
                          icon={X}
                          label={`Remove ${name}`}
                          onClick={() => remove.mutate(name)}
                        />
                      </>
                    )}
                  </div>
                </td>
              </tr>
            );
          })}
        </tbody>
      </table>
      <p>
        <Button onClick={() => setEditing({})}>Add a provider…</Button>
      </p>
      {editing && (
        <EntryDialog
          section="providers"
          title={editing.name ? `The provider ${editing.name}` : "Add a provider"}
          boxes={BOXES}
          start={editing}
          entryOf={providerOf}
          onClose={() => setEditing(null)}
        />
      )}
      <Problem error={remove.error ?? forget.error ?? providers.error} />
      {asking && <KeyDialog variable={asking} onClose={() => setAsking(null)} />}
    </Part>
  );
}

function TestButton({ provider }: { provider: string }): ReactNode {
  const test = useOnce(
    useMutation({
      mutationFn: () => send("GET", apiPath("/providers/{name}/models", provider)),
      onSuccess: (models) =>
        void toast(`${provider} answers, and offers ${plural(models.length, "model")}.`),
      onError: (error) => void toast(<Problem error={error} />, { stay: true }),
    }),
  );
  return (
    <Button
      look="compact"
      title={`Ask ${provider} for its models`}
      disabled={test.isPending}
      onClick={test.mutate}
    >
      {test.isPending ? "Testing…" : "Test"}
    </Button>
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
