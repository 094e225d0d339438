//! Which signatures get a row. This never looks at outcomes, so it favours none of them.

use std::collections::HashSet;

use loopscope_analysis::{Occurrence, Trouble};

use crate::grouping::rows_by_key;
use crate::{ProfiledRun, Result};

/// Among this many runs, a signature in fewer than `LEAST_RUNS` is rare.
const MANY_RUNS: usize = 20;
const LEAST_RUNS: usize = 3;

pub(crate) struct Signature<'a> {
    pub name: String,
    pub trouble: Trouble,
    /// Whether it stands for several signatures, such as any error of one tool.
    pub is_group: bool,
    /// Each with the position of its run, in that order. A run can have several.
    pub hits: Vec<(usize, &'a Occurrence)>,
}

/// The signatures to show, and how many tool errors are too rare to be among them.
///
/// The same trouble often has other words in each run. So where the rare signatures of a group are
/// not rare together, the group gets a row.
pub(crate) fn signatures(runs: &[ProfiledRun]) -> Result<(Vec<Signature<'_>>, usize)> {
    let least = if runs.len() < MANY_RUNS { 1 } else { LEAST_RUNS };
    let all = runs.iter().enumerate();
    let all: Vec<_> =
        all.flat_map(|(at, run)| run.profile.occurrences.iter().map(move |it| (at, it))).collect();
    let by_signature = rows_by_key(all.iter().map(|(_, it)| it.signature.as_str()))?;
    let first = |rows: &[usize]| all[rows[0]].1;
    let (mut shown, mut rare_errors) = (Vec::new(), 0);
    for members in rows_by_key(by_signature.iter().map(|rows| first(rows).group()))? {
        let members = Vec::from_iter(members.into_iter().map(|at| by_signature[at].as_slice()));
        let leader = first(members[0]);
        let rare = members.iter().filter(|rows| rows.len() < least);
        let rare_runs: HashSet<_> =
            rare.flat_map(|rows| rows.iter()).map(|&row| all[row].0).collect();
        let has_row = members.len() > 1
            && (rare_runs.len() >= least
                || members.iter().any(|rows| first(rows).signature == leader.group()));
        let signature = |name: &str, is_group, rows: &[usize]| Signature {
            name: name.into(),
            trouble: leader.trouble,
            is_group,
            hits: rows.iter().map(|&row| all[row]).collect(),
        };
        if has_row {
            let mut rows = members.concat();
            rows.sort_unstable();
            shown.push(signature(leader.group(), true, &rows));
        }
        for rows in members {
            let (name, is_rare) = (&first(rows).signature, rows.len() < least);
            if has_row && (is_rare || name == leader.group()) {
                continue;
            }
            match is_rare && leader.trouble == Trouble::ToolError {
                true => rare_errors += 1,
                false => shown.push(signature(name, false, rows)),
            }
        }
    }
    Ok((shown, rare_errors))
}

impl Signature<'_> {
    /// The trouble and its subject, for people.
    pub fn title(&self) -> String {
        let subject = self.name.split_once(':').map(|(_, subject)| subject);
        match (self.trouble, subject, self.is_group) {
            (Trouble::ToolError, Some(subject), _) => {
                let (tool, error) = subject.split_once(' ').unwrap_or((subject, ""));
                let tool = if tool == Trouble::SCRIPT { "a script" } else { tool };
                if self.is_group {
                    format!("Any error of {tool}")
                } else {
                    format!("Error of {tool}: {error}")
                }
            }
            (Trouble::Answer, Some(question), _) => question.into(),
            (trouble, _, true) => format!("{} (all of them)", trouble.title()),
            (trouble, Some("*"), false) => format!("{}: a script", trouble.title()),
            (trouble, Some(subject), false) => format!("{}: {subject}", trouble.title()),
            (trouble, None, false) => trouble.title().into(),
        }
    }

    /// Each run that has it, with its occurrences there.
    pub fn by_run(&self) -> impl Iterator<Item = &[(usize, &Occurrence)]> {
        self.hits.chunk_by(|one, next| one.0 == next.0)
    }
}
