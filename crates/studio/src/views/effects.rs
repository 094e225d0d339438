//! A one-line form of an effect, for the transcript.

use loopscope_analysis::EffectKind;
use loopscope_trace::effect::{Change, CheckResult, Effect};
use serde::Serialize;
use ts_rs::TS;

#[derive(Clone, Debug, Serialize, TS)]
pub struct EffectLine {
    pub kind: EffectKind,
    /// The file, the command or the tool.
    pub subject: Option<String>,
    /// How it ended, such as `rejected`, `40% new` or `2 failed, 9 passed`.
    pub result: Option<String>,
    /// Whether an edit was applied, an action succeeded or a check passed.
    pub succeeded: Option<bool>,
}

impl EffectLine {
    /// An unknown effect has nothing to show.
    pub(super) fn of(effect: &Effect) -> Option<Self> {
        let bare = |kind| Self { kind, subject: None, result: None, succeeded: None };
        Some(match effect {
            Effect::Read(read) => Self {
                subject: Some(read.subject.clone()),
                result: match read.new_share {
                    _ if read.empty => Some("nothing found".into()),
                    Some(0.0) => Some("nothing new".into()),
                    share => share.map(|share| format!("{:.0}% new", (share * 100.0).max(1.0))),
                },
                ..bare(EffectKind::Read)
            },
            Effect::Edit(edit) => {
                let result = match (&edit.change, edit.took, edit.created) {
                    (_, Some(false), _) => Some("rejected"),
                    (Change::Delete, ..) => Some("deleted"),
                    (Change::Restore, ..) => Some("put back"),
                    (_, _, Some(true)) => Some("created"),
                    _ => None,
                };
                let (subject, result) = (edit.path.clone(), result.map(str::to_owned));
                Self { kind: EffectKind::Edit, subject, result, succeeded: edit.took }
            }
            Effect::Check(check) => Self {
                kind: EffectKind::Check,
                subject: Some(check.command.clone()),
                result: Some(check.summary()),
                succeeded: (check.result != CheckResult::Unknown)
                    .then_some(check.result == CheckResult::Passed),
            },
            Effect::Act(act) => Self {
                subject: Some(act.what.clone()),
                succeeded: act.took,
                ..bare(EffectKind::Act)
            },
            Effect::Note => bare(EffectKind::Note),
            Effect::Wait => bare(EffectKind::Wait),
            Effect::Finish => bare(EffectKind::Finish),
            Effect::HandOver => bare(EffectKind::HandOver),
            Effect::Unknown => return None,
        })
    }
}
