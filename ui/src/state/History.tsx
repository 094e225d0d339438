import { type ReactNode, useState } from "react";
import { useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import { Badge, Swatch } from "../components/basics";
import { TextButton } from "../components/controls";
import { Json } from "../components/Json";
import { Loaded } from "../components/Loaded";
import { Pager } from "../components/Pager";
import { useRun } from "../run/context";

const PAGE = 25;

/** Every write to one key, with its writer. */
export function History({ name }: { name: string }): ReactNode {
  const { id, change, colorOf } = useRun();
  const [offset, setOffset] = useState(0);
  const history = useApi(apiPath("/runs/{id}/state/history", id), {
    key: name,
    offset,
    limit: PAGE,
  });
  return (
    <Loaded query={history}>
      {({ total, writes }) => (
        <>
          <Pager offset={offset} size={PAGE} total={total} onChange={setOffset} />
          {writes.map(({ index, round, agent, version, kind, rejected, changed, value }) => (
            <div key={index} className="history-entry">
              <div className="row small">
                <TextButton look="number" onClick={() => change({ step: index, tab: "step" })}>
                  round {round}
                </TextButton>
                {agent && <Swatch color={colorOf(agent)} />}
                <span className="grow clip">
                  {agent} <span className="muted">{kind}</span>
                </span>
                {rejected !== null ? (
                  <Badge tone="bad">rejected</Badge>
                ) : (
                  <Badge tone={changed ? "accent" : "neutral"}>
                    v{version}
                    {!changed && ", the same"}
                  </Badge>
                )}
              </div>
              {rejected && <p className="small bad">{rejected}</p>}
              {(changed || rejected !== null) && <Json value={value} />}
            </div>
          ))}
        </>
      )}
    </Loaded>
  );
}
