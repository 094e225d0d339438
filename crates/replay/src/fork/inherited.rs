//! What a run does when a brake trips, and its guards. A fork keeps both unless it is told otherwise.

use loopscope_trace::json::Object;
use loopscope_trace::{Body, Event, RunHeader};
use serde::Deserialize;
use serde_json::{Value, json};

use super::ForkRequest;
use crate::{BrakeAction, GuardSwitch};

const ON_BRAKE: &str = "on_brake";
const GUARDS: &str = "guards";

#[derive(Clone, Debug, Default)]
pub struct Conduct {
    pub on_brake: BrakeAction,
    /// The values of those that are on, by key.
    pub guards: Object,
}

impl Conduct {
    /// Where the header does not name the action, the run's first brake shows it.
    pub(super) fn of(header: &RunHeader, own_events: &[Event]) -> Self {
        let first_action = own_events.iter().find_map(|event| match &event.body {
            Body::Brake(trip) => trip.action.as_deref().map(Value::from),
            _ => None,
        });
        let named = header.extra.get(ON_BRAKE).or(first_action.as_ref());
        let on_brake = named.and_then(|it| BrakeAction::deserialize(it).ok()).unwrap_or_default();
        let guards = header.extra.get(GUARDS).and_then(Value::as_object).cloned();
        Self { on_brake, guards: guards.unwrap_or_default() }
    }

    /// `request` with this conduct wherever it makes no choice of its own.
    pub fn under(&self, request: &ForkRequest) -> ForkRequest {
        // A trace or a loop may have guards that this kind of fork lacks.
        let usable = |switch: GuardSwitch| {
            let value = switch.read(self.guards.get(&switch.key)?).ok()?;
            Some((switch.key, value)).filter(|(_, value)| is_on(value))
        };
        let mut guards: Object =
            GuardSwitch::for_any_run().into_iter().filter_map(usable).collect();
        guards.extend(request.guards.iter().map(|(key, it)| (key.replace('-', "_"), it.clone())));
        ForkRequest {
            on_brake: request.on_brake.or(Some(self.on_brake)),
            guards,
            ..request.clone()
        }
    }

    pub fn with_switches(on_brake: BrakeAction, switches: &[GuardSwitch]) -> Self {
        let on = switches.iter().filter(|switch| is_on(&switch.value));
        Self { on_brake, guards: on.map(|it| (it.key.clone(), it.value.clone())).collect() }
    }

    pub fn write_to(&self, header: &mut RunHeader) {
        header.extra.insert(ON_BRAKE.into(), json!(self.on_brake));
        match self.guards.is_empty() {
            true => header.extra.shift_remove(GUARDS),
            false => header.extra.insert(GUARDS.into(), self.guards.clone().into()),
        };
    }
}

fn is_on(value: &Value) -> bool {
    !value.is_null() && *value != false
}
