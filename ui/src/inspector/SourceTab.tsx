import { type ReactNode, useMemo } from "react";
import { useApi } from "../api/queries";
import { apiPath } from "../api/routes";
import { Empty, Section } from "../components/basics";
import { Fold } from "../components/Fold";
import { Json, unwrapped } from "../components/Json";
import { Loaded } from "../components/Loaded";
import { Text } from "../components/Text";
import { useRun } from "../run/context";

/** The step as its source wrote it, and as Loopscope read it. */
export function SourceTab(): ReactNode {
  const { id, cursor } = useRun();
  const path = cursor ? apiPath("/runs/{id}/steps/{step}", id, cursor.step) : null;
  const record = useApi(cursor ? apiPath("/runs/{id}/steps/{step}/record", id, cursor.step) : null);
  const detail = useApi(path);
  if (!cursor) return <Empty>Select a step to see where it came from.</Empty>;
  return (
    <div key={cursor.step} className="stack padded">
      <Section title="Source record">
        <Loaded query={record}>
          {(record) =>
            record ? (
              <>
                <p className="small muted plain">
                  {record.path}
                  {record.line != null && `, line ${record.line}`}
                </p>
                <Fold title="As written">
                  <div className="code mono">
                    <Text text={record.text} exact />
                  </div>
                </Fold>
                <Record text={record.text} index={detail.data?.event.source_index} />
              </>
            ) : (
              <p className="muted">This step was not read from a record.</p>
            )
          }
        </Loaded>
      </Section>
      <Section title="As an event, without a model's input">
        <Loaded query={detail}>{({ event }) => <Json value={event} />}</Loaded>
      </Section>
    </div>
  );
}

/** A record that holds a whole conversation leads with the step's own message in it. */
function Record({ text, index }: { text: string; index: number | undefined }): ReactNode {
  const record = useMemo(() => unwrapped(text), [text]);
  const lists = Array.isArray(record)
    ? [record]
    : typeof record === "object"
      ? Object.values(record ?? {})
      : [];
  const [messages, other] = lists.filter(
    (list) => Array.isArray(list) && typeof list[0]?.role === "string",
  );
  if (index === undefined || other || messages?.[index] === undefined)
    return <Json value={record} />;
  return (
    <>
      <Fold title="The whole record">
        <Json value={record} />
      </Fold>
      <p className="small muted">Its message {index}, counted from 0:</p>
      <Json value={messages[index]} />
    </>
  );
}
