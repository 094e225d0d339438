//! Brakes on a run that is still going.

use loopscope_trace::{Event, RunHeader};

use super::{BrakePoint, Brakes, Trip};
use crate::rounds::RoundPlanner;
use crate::{Analyser, Analysis, PriceBook, Settings};

/// Follows a live run, and answers before each model call whether it may be made.
///
/// The round rule is fixed at the start: the settings', else the header's, else `call`.
#[derive(Clone, Debug)]
pub struct LiveBrakes {
    brakes: Brakes,
    events: Vec<Event>,
    analyser: Analyser,
}

impl LiveBrakes {
    pub fn new(
        header: &RunHeader,
        settings: &Settings,
        prices: &PriceBook,
        brakes: Brakes,
    ) -> Self {
        let planner = RoundPlanner::new(header, settings.rounds, true);
        let analyser = Analyser::with_planner(header, settings, prices, planner);
        let mut live = Self { brakes, events: Vec::new(), analyser };
        live.extend(&[]);
        live
    }

    /// Adds events that are complete, such as a tool call with its result.
    pub fn extend(&mut self, events: &[Event]) {
        self.events.extend_from_slice(events);
        self.analyser.extend(&self.events);
    }

    /// The brake that trips if the model call `call` comes next.
    pub fn check_before(&self, call: &Event) -> Option<Trip> {
        self.at_brake_point(call, |point, analysis| {
            let overlap_of = |round| analysis.measures.overlap_of(round);
            Some(self.brakes.explain(self.brakes.check(&point.inputs, overlap_of)?, point))
        })?
    }

    /// How many rounds are complete if `call` comes next.
    pub fn rounds_before(&self, call: &Event) -> u32 {
        self.at_brake_point(call, |point, _| point.inputs.rounds).unwrap_or_default()
    }

    pub fn set_brakes(&mut self, brakes: Brakes) {
        self.brakes = brakes;
    }

    pub fn events(&self) -> &[Event] {
        &self.events
    }

    pub fn analysis(&self) -> &Analysis {
        self.analyser.analysis()
    }

    fn at_brake_point<T>(
        &self,
        call: &Event,
        read: impl Fn(&BrakePoint, &Analysis) -> T,
    ) -> Option<T> {
        if let Some(point) = self.analyser.brake_point_before(call) {
            return Some(read(&point, self.analysis()));
        }
        // The call changes how the run divides into rounds, as a first call does. That is rare, so
        // a copy of the whole analysis is affordable.
        let mut ahead = self.clone();
        ahead.extend(std::slice::from_ref(call));
        let history = ahead.analysis().brake_history();
        let point = history.points.iter().rfind(|point| point.index == self.events.len())?;
        Some(read(point, ahead.analysis()))
    }
}
