import "./search.css";

import { type ReactNode, useEffect, useRef, useState } from "react";
import { Link } from "wouter";
import { useApi } from "../api/queries";
import type { SearchHit } from "../api/types";
import { Empty } from "../components/basics";
import { TextButton } from "../components/controls";
import { Loaded } from "../components/Loaded";
import { useCommands } from "../lib/commands";
import { plural } from "../lib/format";
import { useSettled, useTitle } from "../lib/hooks";
import { runAddress, useView } from "../lib/route";
import { KindIcon } from "../run/StepLine";
import { Facet } from "../runs/Filters";

const [FIRST_HITS, MOST_HITS] = [100, 500];

export function SearchPage(): ReactNode {
  const [view, change] = useView();
  const box = useRef<HTMLInputElement>(null);
  const [limit, setLimit] = useState(FIRST_HITS);
  const typed = view.get("q") ?? "";
  const text = useSettled(typed.trim(), 200);
  const batch = view.get("batch");
  const found = useApi(text ? "/search" : null, { q: text, batch, limit });
  const batches = useApi("/runs", { limit: 0 }).data?.facets.batches ?? [];
  const move = (by: number): void => {
    const hits = [...document.querySelectorAll<HTMLElement>(".hit")];
    hits[hits.indexOf(document.activeElement as HTMLElement) + by]?.focus();
  };
  useTitle("Search");
  useEffect(() => box.current?.focus(), []);
  useCommands("Search", [
    { title: "Change the words", keys: ["/"], run: () => box.current?.select() },
    { title: "Next hit", keys: ["j", "ArrowDown"], run: () => move(1) },
    { title: "Previous hit", keys: ["k", "ArrowUp"], run: () => move(-1) },
  ]);

  return (
    <>
      <header className="toolbar">
        <h1>Search</h1>
        <input
          ref={box}
          type="search"
          className="grow search-box"
          aria-label="Search all runs"
          placeholder="Words that an agent, a tool or the user wrote"
          value={typed}
          onChange={({ target }) => change({ q: target.value || null })}
          onKeyDown={({ key, nativeEvent }) =>
            ["Enter", "ArrowDown"].includes(key) && !nativeEvent.isComposing && move(1)
          }
        />
        <Facet
          name="batch"
          values={batches}
          chosen={batch}
          onChoose={(batch) => change({ batch })}
        />
        {found.data && (
          <span className="muted" role="status">
            {found.data.more && "Over "}
            {plural(found.data.hits.length, "hit")}
          </span>
        )}
      </header>
      {!text ? (
        <Empty>
          Search every run. A hit is the step that wrote the words, and not each prompt that repeats
          them.
        </Empty>
      ) : (
        <Loaded query={found}>
          {({ hits, more }) =>
            hits.length === 0 ? (
              <Empty>
                No step {batch && "in this batch "}wrote “{text}”. Try fewer words.
              </Empty>
            ) : (
              <div className="scroll">
                {hits.map((hit, position) => (
                  <Hit
                    key={`${hit.run} ${hit.step}`}
                    hit={hit}
                    text={text}
                    isFirst={hits[position - 1]?.run !== hit.run}
                  />
                ))}
                {more && (
                  <Empty>
                    {limit < MOST_HITS ? (
                      <TextButton onClick={() => setLimit(MOST_HITS)}>Show more</TextButton>
                    ) : (
                      "There are more. Add words to narrow the search."
                    )}
                  </Empty>
                )}
              </div>
            )
          }
        </Loaded>
      )}
    </>
  );
}

function Hit({
  hit,
  text,
  isFirst,
}: {
  hit: SearchHit;
  text: string;
  isFirst: boolean;
}): ReactNode {
  return (
    <>
      {isFirst && <h2 className="hit-run clip">{hit.run_name ?? hit.run}</h2>}
      <Link className="hit row" href={runAddress(hit.run, { step: hit.step, q: text })}>
        <span className="who clip small">{hit.agent}</span>
        <KindIcon kind={hit.kind} />
        <span className="grow words">
          {hit.before}
          <mark>{hit.text}</mark>
          {hit.after}
        </span>
        {isFirst && <span className="small muted number">first in this run</span>}
      </Link>
    </>
  );
}
