import type { ReactNode } from "react";
import { useAsk } from "../api/queries";
import { apiPath } from "../api/routes";
import type { Summary } from "../api/types";
import { Check } from "../components/controls";
import { abridged, Diff } from "../components/Diff";
import { Loaded } from "../components/Loaded";
import { Text } from "../components/Text";
import { useSwitch } from "../lib/preference";
import { isLive } from "../runs/Status";
import { Side } from "./Side";

/** What each run said and did in a round, word by word against the first. */
export function RoundTexts({ runs, round }: { runs: Summary[]; round: number }): ReactNode {
  const [whole, toggleWhole] = useSwitch("whole", false);
  const texts = useAsk(apiPath("/compare/rounds/{round}", round), {
    runs: runs.map(({ id }) => id),
  });
  return (
    <Loaded query={texts}>
      {(texts) => {
        const [first, ...others] = texts;
        const isSame = others.every(({ text }) => text === first?.text);
        return (
          <Side
            className="round-texts"
            title={
              <>
                Round {round}
                {isSame ? (
                  <div>The same in all</div>
                ) : (
                  <Check label="Show what they share" checked={whole} onChange={toggleWhole} />
                )}
              </>
            }
          >
            {texts.map(({ text, diff }, position) => {
              const run = runs[position];
              if (text === null)
                return (
                  <p key={position} className="muted">
                    {run && isLive(run.status)
                      ? "Not there yet."
                      : `It ended after round ${run?.rounds}.`}
                  </p>
                );
              // With several others, the first run has no one diff to show.
              const spans =
                position > 0
                  ? first?.text !== null && diff
                  : others.length === 1 && others[0]?.text !== null && others[0]?.diff;
              return (
                <div key={position}>
                  {spans ? (
                    <Diff
                      spans={whole || isSame ? spans : abridged(spans)}
                      side={position === 0 ? "before" : "after"}
                    />
                  ) : (
                    <Text text={text} />
                  )}
                </div>
              );
            })}
          </Side>
        );
      }}
    </Loaded>
  );
}
