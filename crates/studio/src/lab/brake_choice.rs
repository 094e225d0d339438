//! Which brakes a request asks for: presets by name, with single settings on top of them.

use loopscope_analysis::lab::{Preset, RoundBasis};
use loopscope_analysis::{Brakes, Settings};
use loopscope_trace::RoundRule;
use loopscope_trace::json::Object;
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::Value;
use ts_rs::TS;

use super::presets::named;
use super::{Lab, LabRun, Presets};
use crate::{Error, Result, RunChoice};

const NAME_A_RULE: &str =
    "Say how to count them: by call (--rounds call) or by turn (--rounds turn).";

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, TS)]
#[ts(optional_fields)]
pub struct BrakeChoice {
    /// Brakes such as `max_rounds=20`, `no_progress=3` or `max_cost=2`. `off` takes a preset's away.
    #[schemars(with = "Option<Vec<String>>")]
    pub brakes: Option<BrakeList>,
    /// Names of presets, such as `openhands`. A later one wins, and `brakes` wins over them all.
    pub presets: Option<Vec<String>>,
}

#[derive(Clone, Debug, Deserialize, TS)]
#[serde(untagged, expecting = "`brakes` is an object of settings, or a list of SETTING=VALUE")]
pub enum BrakeList {
    Pairs(Vec<String>),
    Settings(Object),
}

/// A [`BrakeChoice`] with its presets looked up.
pub struct ChosenBrakes {
    pub brakes: Brakes,
    /// The same as an object, in which `null` turns off a brake that a run would otherwise have.
    pub settings: Object,
    /// The chosen presets that specify how rounds are counted. Empty if no brake depends on that.
    counting: Vec<Preset>,
}

impl Presets {
    pub async fn choose(&self, choice: &BrakeChoice) -> Result<ChosenBrakes> {
        choice.among(&self.all().await?)
    }
}

impl BrakeChoice {
    pub(crate) fn among(&self, known: &[Preset]) -> Result<ChosenBrakes> {
        let (mut settings, mut presets) = (Object::new(), Vec::new());
        for name in self.presets.iter().flatten() {
            let preset = named(known, name)?;
            settings.extend(preset.brakes.to_object());
            presets.push(preset);
        }
        match &self.brakes {
            Some(BrakeList::Settings(given)) => settings.extend(given.clone()),
            Some(BrakeList::Pairs(pairs)) => {
                for pair in pairs {
                    settings.extend(setting(pair)?);
                }
            }
            None => {}
        }
        let brakes = Brakes::from_object(&settings).map_err(Error::usage)?;
        presets.retain(|it| it.rounds.and_then(|basis| basis.where_needed_by(&brakes)).is_some());
        Ok(ChosenBrakes { brakes, settings, counting: presets })
    }
}

/// Reads `SETTING=VALUE`, where `off` becomes `null`.
fn setting(pair: &str) -> Result<Object> {
    let turned_off = pair.split_once('=').filter(|(_, value)| value.trim() == "off");
    let key = turned_off.map(|(key, _)| key.trim().replace('-', "_"));
    match key.filter(|key| Brakes::SETTINGS.iter().any(|setting| setting.key == key)) {
        Some(key) => Ok(Object::from_iter([(key, Value::Null)])),
        None => Ok(Brakes::parse([pair]).map_err(Error::usage)?.to_object()),
    }
}

impl ChosenBrakes {
    /// What the presets count as a round.
    pub fn round_basis(&self) -> Result<Option<RoundBasis>> {
        let Some(first) = self.counting.first() else { return Ok(None) };
        match self.counting.iter().find(|other| other.rounds != first.rounds) {
            Some(other) => Err(Error::usage(format!(
                "the presets `{}` and `{}` count rounds differently",
                first.name, other.name
            ))
            .hint(NAME_A_RULE)),
            None => Ok(first.rounds),
        }
    }

    /// The rule for a run that is yet to start: `given`, or else the presets'.
    pub fn round_rule(&self, given: Option<RoundRule>) -> Result<Option<RoundRule>> {
        if given.is_some() {
            return Ok(given);
        }
        let unclear = |basis: RoundBasis| {
            Error::usage(format!("the preset counts rounds {basis}")).hint(NAME_A_RULE)
        };
        self.round_basis()?.map(|basis| basis.rule().ok_or_else(|| unclear(basis))).transpose()
    }

    /// `settings`, with the presets' round rule if they have none of their own.
    pub fn reading(&self, mut settings: Settings) -> Result<Settings> {
        if settings.rounds.is_none() {
            settings.rounds = self.round_basis()?.and_then(RoundBasis::rule);
        }
        Ok(settings)
    }
}

impl Lab {
    /// Rejects presets that count rounds differently from these runs. Forks need this, because
    /// applying a preset's rule would move the fork point.
    pub async fn check_rounds(&self, brakes: &ChosenBrakes, ids: &[String]) -> Result<()> {
        if brakes.counting.is_empty() {
            return Ok(());
        }
        self.check_presets(&brakes.counting, &self.lab_runs(&RunChoice::of(ids.to_vec())).await?)
    }

    /// If the user chose a round rule, it also applies to the presets, and none is rejected.
    pub(super) fn check_presets(&self, presets: &[Preset], runs: &[LabRun]) -> Result<()> {
        let counted = RoundBasis::of(runs.iter().map(|run| run.case.round_rule));
        let Some(theirs) = counted.filter(|_| self.reader.overrides.rounds.is_none()) else {
            return Ok(());
        };
        for Preset { name, rounds, .. } in presets {
            if let Some(own) = rounds.filter(|&own| own != theirs && own != RoundBasis::Mixed) {
                return Err(Error::usage(format!(
                    "the preset `{name}` counts rounds {own}, but here they are counted {theirs}"
                ))
                .hint(NAME_A_RULE));
            }
        }
        Ok(())
    }
}
