import { Columns2, Save } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Enforcement, Recommendation, RecommendationVerdict } from "../api/types";
import { brakesText } from "../brakes/values";
import { Badge, Facts, type Tone } from "../components/basics";
import { Button } from "../components/controls";
import { Fold } from "../components/Fold";
import { costText, finePercent, rangeText, words } from "../lib/format";
import { SavePreset } from "./SavePreset";

const TONES: Record<RecommendationVerdict, Tone> = {
  helps: "good",
  risky: "bad",
  nothing_helps: "warn",
  too_few_runs: "warn",
};

interface Props {
  title: string;
  advice: Recommendation;
  /** How many of its runs are known to have succeeded. */
  successes: number;
  /** Whether the sweep that it comes from is being replaced. */
  isStale: boolean;
  onPick: (brakes: unknown) => void;
}

export function RecommendationCard({
  title,
  advice,
  successes,
  isStale,
  onPick,
}: Props): ReactNode {
  const [isSaving, setSaving] = useState(false);
  const { held_out: heldOut, cost_basis: basis } = advice;
  const untested = advice.enforcement.filter(({ tested }) => !tested).map((it) => it.setting);
  const isOverstated = advice.enforceable_saved_share !== null;
  const savedRange = heldOut && rangeText(heldOut.saved_share, finePercent);
  return (
    <section className="card" aria-label={title}>
      <header className="row wrap">
        <b className="clip">{title}</b>
        <Badge tone={TONES[advice.verdict]}>{words(advice.verdict)}</Badge>
        {isOverstated && <Badge tone="warn">not fully enforceable</Badge>}
      </header>
      <div className="body stack">
        <p className="code mono">{brakesText(advice.brakes)}</p>
        <p className={isOverstated ? "note warn" : undefined}>{advice.message}</p>
        {heldOut && (
          <div className="lab-figures">
            <p>
              <b>{finePercent(heldOut.saved_share?.value)}</b> of {advice.saved_share_of} saved,
              held out {savedRange && `(${savedRange})`}
            </p>
            <p>
              <b className={heldOut.score.successes_lost > 0 ? "bad" : undefined}>
                {heldOut.score.successes_lost}
              </b>{" "}
              of {heldOut.successes} successes lost ({rangeText(heldOut.loss_share, finePercent)})
            </p>
          </div>
        )}
        <div className="small">
          <Facts
            of={{
              "On these runs": `saves ${finePercent(advice.saved_share)}, ${successes > 0 ? `loses ${advice.successes_lost}` : "at an unknown loss"}`,
              "Worst run": advice.worst_run_usd !== null && costText(advice.worst_run_usd, basis),
              Untested: untested.length > 0 && `${untested.join(", ")}: too few runs record it`,
            }}
          />
        </div>
        <div className="row wrap">
          <Button icon={Save} look="primary" disabled={isStale} onClick={() => setSaving(true)}>
            Save as a preset…
          </Button>
          <Button icon={Columns2} onClick={() => onPick(advice.brakes)}>
            See it side by side
          </Button>
        </div>
        <Fold title="How to enforce it">
          <div className="stack tight">
            {advice.hook_command !== null && (
              <>
                <p className="small">In your own Claude Code or Codex sessions:</p>
                <p className="code mono">{advice.hook_command}</p>
              </>
            )}
            <EnforcementTable settings={advice.enforcement} />
          </div>
        </Fold>
        {heldOut && (
          <Fold title="How it was scored">
            <div className="stack tight small">
              <p>
                The tasks were split into {heldOut.choices.length} parts. Each part was scored with
                the brakes below, chosen in the same way on the other parts. Ranges are 95%
                intervals.
              </p>
              {heldOut.choices.map((brakes, part) => (
                <code key={part}>{brakesText(brakes)}</code>
              ))}
            </div>
          </Fold>
        )}
      </div>
      {isSaving && (
        <SavePreset
          brakes={advice.brakes}
          rounds={advice.rounds}
          note={advice.message}
          isStale={isStale}
          onClose={() => setSaving(false)}
        />
      )}
    </section>
  );
}

function EnforcementTable({ settings }: { settings: Enforcement[] }): ReactNode {
  return (
    <table className="small">
      <thead>
        <tr>
          <th>Brake</th>
          <th>By the recorder</th>
          <th>By a framework</th>
        </tr>
      </thead>
      <tbody>
        {settings.map(({ setting, recorder, note, equivalents }) => (
          <tr key={setting}>
            <td className="mono">{setting}</td>
            <td>
              {recorder}
              {note && <p className="muted">{note}</p>}
            </td>
            <td>
              {equivalents.map((own) => (
                <p key={own.framework}>
                  {own.framework}: <code>{own.setting}</code>
                </p>
              ))}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
