//! What a fork, or one run of a loop file, changes in a [`RunSpec`].

use loopscope_analysis::{BrakeError, Brakes, ByAgent, Check, Edit, RunSpec};
use loopscope_trace::BrakeAction;
use loopscope_trace::json::{self, Object};

use crate::GuardSwitch;

/// An empty overlay changes nothing, and so makes a control.
#[derive(Clone, Debug, Default)]
pub struct Overlay {
    pub models: ByAgent,
    pub prompts: ByAgent,
    pub edits: Vec<Edit>,
    pub max_output_tokens: Option<u64>,
    /// By setting; `null` takes one away.
    pub brakes: Object,
    pub on_brake: Option<BrakeAction>,
    /// By key, as a form or the command line gives them.
    pub guards: Object,
    pub check_command: Option<String>,
    pub check_timeout_ms: Option<u64>,
    /// It is never inherited: a further fork starts from the recorded code again.
    pub runs_todays_code: bool,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum OverlayError {
    #[error(
        "this run has no guard `{0}`; a fork of a trace or a program has north_star, consult and \
         reframe, and the others need a loop file"
    )]
    NoSuchGuard(String),
    #[error("the guard `{key}` cannot be `{value}`; it takes {expected}")]
    BadGuard { key: String, value: String, expected: &'static str },
    #[error("this run has no check to set a timeout for; give it a check (--verify)")]
    NoCheck,
    #[error("a check's timeout must be more than 0")]
    NoTime,
    #[error(transparent)]
    Brake(#[from] BrakeError),
}

impl Overlay {
    /// `spec` with these changes, for a run that can have `guards`. It loses any other guard.
    pub fn apply(
        &self,
        mut spec: RunSpec,
        guards: &[GuardSwitch],
    ) -> Result<RunSpec, OverlayError> {
        spec.models.update(&self.models);
        spec.prompts.update(&self.prompts);
        spec.edits.retain(|old| self.edits.iter().all(|new| new.event != old.event));
        spec.edits.extend(self.edits.iter().cloned());
        let removed = self.brakes.iter().filter(|(_, value)| value.is_null());
        removed.for_each(|(key, _)| spec.brakes.unset(key));
        Ok(RunSpec {
            max_output_tokens: self.max_output_tokens.or(spec.max_output_tokens),
            brakes: Brakes::from_object(&self.brakes)?.or(&spec.brakes),
            on_brake: self.on_brake.unwrap_or(spec.on_brake),
            guards: self.guards_over(&spec.guards, guards)?,
            check: self.check_over(spec.check)?,
            runs_todays_code: self.runs_todays_code,
            ..spec
        })
    }

    fn guards_over(&self, values: &Object, guards: &[GuardSwitch]) -> Result<Object, OverlayError> {
        let mut guards: Vec<_> = guards.iter().map(|guard| guard.set_from(values)).collect();
        for (key, value) in &self.guards {
            let guard = guards.iter_mut().find(|guard| guard.key == key.replace('-', "_"));
            let guard = guard.ok_or_else(|| OverlayError::NoSuchGuard(key.clone()))?;
            guard.value = guard.read(value).map_err(|expected| OverlayError::BadGuard {
                key: key.clone(),
                value: json::display(value).into(),
                expected,
            })?;
        }
        Ok(GuardSwitch::values_of(guards))
    }

    fn check_over(&self, check: Option<Check>) -> Result<Option<Check>, OverlayError> {
        let timeout_ms = self.check_timeout_ms.or(check.as_ref().map(|it| it.timeout_ms));
        match (self.check_command.clone().map(Check::new).or(check), timeout_ms) {
            _ if self.check_timeout_ms == Some(0) => Err(OverlayError::NoTime),
            (Some(check), Some(timeout_ms)) => Ok(Some(Check { timeout_ms, ..check })),
            (None, Some(_)) => Err(OverlayError::NoCheck),
            (check, None) => Ok(check),
        }
    }
}
