//! Round 0: the task, the inputs, and the state, files and tasks that the loop file gives.

use loopscope_trace::{ContentHash, Event, Snapshot, USER};
use serde_json::json;

use super::{Flow, Runner};
use crate::events::{self, intent};
use crate::file::Loop;
use crate::tools::board::BoardTask;
use crate::workspace::File;

impl Runner<'_> {
    pub(super) fn open(&mut self, source: &Loop) -> Flow {
        let spec = &source.spec;
        let team: Vec<&str> = spec.team().map(|agent| agent.name.as_str()).collect();
        let mut given = vec![events::message(USER, team.clone(), intent::TASK, spec.task.trim())];
        for (name, source, text) in source.inputs() {
            let hash = ContentHash::of(text).to_string();
            let mut message = events::message(USER, team.clone(), intent::INPUT, text.trim());
            message.marks.name = Some(name.into());
            message.marks.source = Some(source.into());
            message.marks.hash = Some(hash.clone());
            given.push(message);
            given.push(events::write(
                format!("input:{name}"),
                json!({"source": source, "hash": hash}),
            ));
        }
        given.extend(spec.state.iter().map(|(key, value)| events::write(key, value.clone())));
        given.extend(spec.board.iter().map(|(id, task)| BoardTask::new(task.clone()).write(id)));
        for (path, text) in &spec.files {
            let file = File::of(text);
            self.workspace.put(path, Some(&file))?;
            given.push(self.workspace.write_event(path, Some(&file)));
        }
        self.record(given.into_iter().map(|event| event.by(USER)));
        self.record([self.snapshot()]);
        Ok(())
    }

    pub(super) fn snapshot(&self) -> Event {
        events::draft(Snapshot { state: self.state.shared.values() })
    }
}
