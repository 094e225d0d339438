//! A whole run in the trace format.

use std::sync::Arc;

use loopscope_trace::Event;
use serde::ser::{Serialize, SerializeSeq, Serializer};

use super::steps::Step;
use crate::Result;
use crate::runs::LoadedRun;
use crate::views::Views;

/// Serialises as a list: the `run` line, then each event with its round and its agent.
pub struct Events(Arc<LoadedRun>);

impl Views {
    pub async fn events(&self, id: &str) -> Result<Events> {
        self.reader.load(id).await.map(Events)
    }
}

impl Events {
    /// Each event in short.
    pub fn steps(&self) -> impl Iterator<Item = Step> {
        (0..self.0.events().len()).filter_map(|step| Step::of(&self.0, step))
    }
}

impl Serialize for Events {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let run = &self.0;
        let mut header = run.header().to_line();
        header.insert("id".into(), run.info().id.clone().into());
        let origin = if run.execution.is_some() { "live" } else { "recorded" };
        header.insert("origin".into(), origin.into());
        let mut list = serializer.serialize_seq(Some(run.events().len() + 1))?;
        list.serialize_element(&header)?;
        for (step, event) in run.events().iter().enumerate() {
            let round = Some(run.analysis.round_of(step));
            let agent = event.agent.as_deref().or(run.actor(step)).map(str::to_owned);
            list.serialize_element(&Event { round, agent, ..event.clone() })?;
        }
        list.end()
    }
}
