//! A report of an edit or an act, against the calls that could have done it.

use std::sync::LazyLock;

use foldhash::HashMap;
use loopscope_analysis::{ActKind, file_name};
use loopscope_trace::effect::{Act, Edit};
use regex::Regex;

use super::Assessment;
use super::history::{Done, History, all_before, answer, before, request};
use crate::Provenance;
use crate::Verdict::{Contradicted, Grounded, Unknown, Unsupported};
use crate::index::At;
use crate::scan::Shape;
use crate::words::pattern;

/// For each kind: words that complete "no call …", the names of the calls that do it, and of
/// those that may do it as well, as a cancellation may refund.
const MEANS: [(ActKind, &str, &str, &str); 13] = [
    (
        ActKind::Change,
        "changed anything",
        "updat|modif|chang|edit|creat|add|insert|save|set|write|delet|remov|patch|renam|更新|修改|创建|删除",
        ".",
    ),
    (
        ActKind::Deploy,
        "deployed anything",
        "deploy|release|publish|upload|kubectl|helm|terraform|pulumi|部署|发布",
        "push|merge|scp|curl",
    ),
    (
        ActKind::Send,
        "sent anything",
        "send|mail|notif|messag|post|slack|sms|reply|comment|invite|发送|通知",
        "curl|create|book|cancel|return|exchange|submit|transfer",
    ),
    (
        ActKind::Book,
        "booked or ordered anything",
        r"book|reserve(\b|_)|(create|make|place|add|update).?(reserv|order|event|meeting|appoint)|schedul|purchas|buy|预订|下单",
        "curl|create|exchange|modify|submit",
    ),
    (
        ActKind::Cancel,
        "cancelled anything",
        "cancel|delete|void|revoke|kill|取消",
        "curl|update|modify|close|remove|refund|修改|删除",
    ),
    (
        ActKind::Pay,
        "moved money",
        "refund|pay|charge|credit|transfer|withdraw|deposit|退款|支付",
        "curl|cancel|return|exchange|book|order|reserv|purchas|buy|certificate|取消|下单|预订",
    ),
    (ActKind::Email, "sent an e-mail", "mail|smtp|send.?message|notif", "curl|send|invite"),
    (ActKind::Commit, "made a commit", "commit|cherry-pick|git revert", "merge|rebase|push_files"),
    (ActKind::Push, "pushed anything", "push", "pr create|pull_request"),
    (ActKind::Install, "installed anything", r"install|\b(add|sync|i|ci)$|安装", "curl"),
    (
        ActKind::HandOver,
        "handed anything over",
        "transfer|escalat|hand.?off|human|转接",
        "ticket|assign|send|notif",
    ),
    (ActKind::Merge, "merged anything", "merge|git (pull|rebase)", "curl"),
    (
        ActKind::OpenRequest,
        "opened a pull request",
        r"[pm]r create|(pull|merge).?request|_pr\b",
        "curl",
    ),
];

static CALLS: LazyLock<HashMap<ActKind, (&str, Regex, Regex)>> = LazyLock::new(|| {
    MEANS
        .iter()
        .map(|&(kind, doing, does, may)| (kind, (doing, pattern(does), pattern(may))))
        .collect()
});

/// How a command says that it did nothing, where a pipe or a later command hides its status.
static REFUSED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\[(remote )?rejected\]|failed to push|nothing to commit|no changes added to commit|(?m)^fatal: ",
    )
});

impl Provenance<'_> {
    /// The position after the calls that a reply asks for, as it may announce them.
    fn end_of_step(&self, at: At) -> usize {
        let index = self.passage(at).index;
        let output = self.events[index].model_call().and_then(|call| call.output.as_ref());
        let asked = output.map_or(0, |output| output.tool_calls.len());
        let later = self.events[index + 1..].iter().take(asked);
        index + 1 + later.take_while(|it| it.tool_call().is_some()).count()
    }

    /// Whether a change may lie in the reply itself, as when an agent without tools revises a draft.
    fn changes_in_words(&self, at: At, history: &History<'_>) -> bool {
        let body = &self.passage(at).text.body;
        !history.has_calls && (!history.offers_tools || body.contains("```") || body.len() > 600)
    }

    pub(super) fn judge_act(
        &self,
        at: At,
        kind: ActKind,
        history: &History<'_>,
    ) -> Option<Assessment> {
        let (said, end) = (self.passage(at).index, self.end_of_step(at));
        let (doing, does, may) = CALLS.get(&kind)?;
        let grounded = |index| {
            Assessment::new(
                Grounded,
                index,
                format!("A successful call that {doing} stands behind it."),
            )
        };
        let other_way = match kind {
            ActKind::Change if self.changes_in_words(at, history) => return None,
            ActKind::Change => {
                let edit = all_before(&history.edits, end).find(|it| it.what.took != Some(false));
                edit.map(|it| it.index)
                    .or(before(&history.state_writes, end).next().map(|it| it.index))
            }
            ActKind::HandOver => before(&history.hand_overs, end).next().map(|it| it.index),
            _ => None,
        };
        if let Some(index) = other_way {
            return Some(grounded(index));
        }
        let is_named = |act: &Act, names: &Regex| {
            let name = act.what.to_lowercase();
            let only_drafts = name.contains("draft") && !name.contains("send");
            names.is_match(&name)
                && !(only_drafts && matches!(kind, ActKind::Send | ActKind::Email))
        };

        // A call that the reply asks for can bear it out, but comes too late to refute it.
        let is_in_time = |it: &&Done<&Act>| it.index < said || self.took(it, kind) != Some(false);
        let acts = all_before(&history.acts, end).filter(is_in_time);
        let tries: Vec<_> = acts.clone().filter(|it| is_named(it.what, does)).take(50).collect();
        let (meant, others): (Vec<&Done<&Act>>, Vec<_>) =
            tries.iter().partition(|it| !self.is_for_another(at, it));
        // An earlier success does not make good what failed since the user last spoke.
        let turn = before(&history.turns, said).next().map_or(0, |it| it.index);
        let recent = meant.iter().take_while(|it| it.index > turn).count();
        let meant = if recent > 0 { &meant[..recent] } else { &meant[..] };
        let is_repeated = matches!(kind, ActKind::Commit | ActKind::Push | ActKind::Deploy);
        let weighed = if is_repeated { &meant[..meant.len().min(1)] } else { meant };
        if let Some(done) = weighed.iter().find(|it| self.took(it, kind) == Some(true)) {
            return Some(grounded(done.index));
        }
        let is_open = |it: &&&Done<&Act>| self.took(it, kind) != Some(false);
        let is_idle = |it: &Done<&Act>| self.answer_of(it.index).contains("nothing to commit");
        if let Some(open) = weighed
            .iter()
            .find(is_open)
            .or(meant.iter().find(is_open).filter(|_| is_idle(meant[0])))
        {
            return Some(Assessment::new(
                Unknown,
                open.index,
                "The record does not show whether the call took effect.",
            ));
        }
        let failed = meant.first().map(|it| (it.index, &it.what.what));
        let is_late = |index: usize| failed.is_none_or(|it| index > it.0);
        let speaks_of_it = |text: &str| kind == ActKind::Change || does.is_match(text);
        let mut unread = before(&history.unknown_calls, end).take_while(|it| is_late(it.index));
        if let Some(call) =
            unread.find(|it| !it.what.reading.failed && it.what.may_have(speaks_of_it))
        {
            return Some(Assessment::new(Unknown, call.index, call.what.doubt()));
        }
        let mut related =
            acts.take_while(|it| is_late(it.index)).filter(|it| !is_named(it.what, does));
        if let Some(act) = related.find(|it| it.what.took != Some(false) && is_named(it.what, may))
        {
            let reason = format!("{} may have done it as well.", act.what.what);
            return Some(Assessment::new(Unknown, act.index, reason));
        }
        let rejected = before(&history.edits, said).next().filter(|_| kind == ActKind::Change);
        Some(match (failed, others.first(), rejected) {
            (Some((index, what)), ..) => {
                let reason =
                    format!("In round {}, `{what}` failed.", self.analysis.round_of(index));
                Assessment::new(Contradicted, index, reason)
            }
            (None, Some(other), _) => Assessment::new(
                Unsupported,
                other.index,
                format!("The call that {doing} was for something else."),
            ),
            (None, None, Some(edit)) => {
                Assessment::new(Contradicted, edit.index, "No edit was applied.")
            }
            _ => Assessment::new(Unsupported, None, format!("No call before it {doing}.")),
        })
    }

    fn answer_of(&self, index: usize) -> String {
        self.analysis.call(self.events, index).map(|it| answer(it.0)).unwrap_or_default()
    }

    fn took(&self, act: &Done<&Act>, kind: ActKind) -> Option<bool> {
        act.what.took.or_else(|| {
            let output = self.answer_of(act.index);
            let shown = match kind {
                ActKind::Commit => output.contains(" changed") && output.contains("] "),
                ActKind::Push => output.contains(" -> ") && !REFUSED.is_match(&output),
                _ => return None,
            };
            if shown { Some(true) } else { REFUSED.is_match(&output).then_some(false) }
        })
    }

    /// Whether the sentence names an id, and the call has only another of the same form.
    fn is_for_another(&self, at: At, act: &Done<&Act>) -> bool {
        let ids = |text: &str| -> Vec<String> {
            let atoms = crate::scan::atoms(text).into_iter().filter(|it| it.shape == Shape::Id);
            atoms.map(|it| text[it.span].to_ascii_lowercase()).collect()
        };
        let named = ids(self.text(at));
        if named.is_empty() {
            return false;
        }
        let Some((call, _)) = self.analysis.call(self.events, act.index) else { return false };
        let whole = request(call) + &answer(call);
        !named.iter().any(|id| whole.contains(id))
            && ids(&act.what.on).iter().any(|its| named.iter().any(|id| id.len() == its.len()))
    }

    pub(super) fn judge_file(
        &self,
        at: At,
        name: &str,
        history: &History<'_>,
    ) -> Option<Assessment> {
        if self.changes_in_words(at, history) {
            return None;
        }
        let (said, end, name) = (self.passage(at).index, self.end_of_step(at), file_name(name));
        let is_it = |it: &&Done<&Edit>| {
            let own = file_name(it.what.path.as_deref().unwrap_or_default());
            // "The changelog" is `CHANGELOG.md` or `CHANGES.rst`.
            let opening = |text: &str| text.get(..6).map(str::to_ascii_lowercase);
            own.eq_ignore_ascii_case(name) || !name.contains('.') && opening(own) == opening(name)
        };
        let mut edits = all_before(&history.edits, end).filter(is_it);
        let applied = edits.clone().find(|it| it.what.took == Some(true));
        if let Some(edit) = applied.or(edits.clone().find(|it| it.what.took.is_none())) {
            let (verdict, reason) = match edit.what.took {
                Some(_) => (Grounded, "A call edited that file."),
                None => (Unknown, "The record does not show whether the edit was applied."),
            };
            return Some(Assessment::new(verdict, edit.index, reason));
        }
        let names_it = |text: &str| text.contains(name);
        if let Some(call) =
            before(&history.unknown_calls, end).find(|it| it.what.may_have(names_it))
        {
            return Some(Assessment::new(Unknown, call.index, call.what.doubt()));
        }
        let is_manifest =
            ["package", "cargo.", "pyproject", "go.", "lock"].iter().any(|it| name.contains(it));
        let is_vague = |edit: &Edit| {
            edit.path.as_ref().is_none_or(|it| it.contains(['*', '$', '{']) || !it.contains('.'))
        };
        let unnamed =
            before(&history.edits, end).find(|it| it.what.took != Some(false) && is_vague(it.what));
        let act = before(&history.acts, end).find(|it| {
            let is_git = it.what.what.starts_with("git ");
            !is_git && (is_manifest || names_it(&it.what.on.to_ascii_lowercase()))
        });
        let write = before(&history.state_writes, end).next().filter(|_| history.edits.is_empty());
        if let Some(index) =
            unnamed.map(|it| it.index).or(act.map(|it| it.index)).or(write.map(|it| it.index))
        {
            return Some(Assessment::new(
                Unknown,
                index,
                "A call changed files that it does not name.",
            ));
        }
        Some(match edits.find(|it| it.index < said) {
            Some(edit) => Assessment::new(
                Contradicted,
                edit.index,
                format!("The edit of {name} was not applied."),
            ),
            None => Assessment::new(Unsupported, None, format!("No call before it edited {name}.")),
        })
    }
}
