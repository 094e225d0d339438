//! Two trials' actions side by side.

use loopscope_studio::{Action, ActionPair, ActionRelation, AlignedActions};

use crate::show;

const SHOWN_BEFORE: usize = 3;
const MOST_SHOWN: usize = 40;

pub fn text(aligned: &AlignedActions, names: &[String]) -> String {
    let first = aligned.first_difference.unwrap_or(0);
    let row = |(position, pair): (usize, &ActionPair)| {
        let mark = match pair.relation {
            _ if position == first => ">",
            ActionRelation::Same => "=",
            ActionRelation::Moved => "~",
            ActionRelation::Changed | ActionRelation::Alone => "≠",
        };
        [mark.to_owned()]
            .into_iter()
            .chain(pair.runs.iter().map(|it| it.as_ref().map(cell).unwrap_or_default()))
            .collect()
    };
    let start = first.saturating_sub(SHOWN_BEFORE);
    let rows = aligned.pairs.iter().enumerate().skip(start).take(MOST_SHOWN).map(row);
    let headings = Vec::from_iter([""].into_iter().chain(names.iter().map(String::as_str)));
    let mut lines = vec![
        show::table(&headings, rows),
        "Each action follows its round. > first difference   = the same   ~ done at another point   ≠ differs".into(),
    ];
    if aligned.pairs.len() > MOST_SHOWN || start > 0 {
        lines.push(format!(
            "These rows begin at row {} of {}; --json has all.",
            start + 1,
            aligned.pairs.len()
        ));
    }
    lines.extend(
        aligned.is_cut.then(|| "Only the first actions of these long runs are aligned.".to_owned()),
    );
    let change = aligned.first_different_change.filter(|&at| at != first);
    let told = [
        ("The first action that differs", Some(first)),
        ("The first edit or outside act that differs", change),
    ];
    for (title, pair) in
        told.into_iter().filter_map(|(title, at)| Some((title, aligned.pairs.get(at?)?)))
    {
        lines.push(format!("\n{title}:"));
        for (name, action) in names.iter().zip(&pair.runs) {
            let done = action
                .as_ref()
                .map(|it| format!("round {}: {}", it.round, show::line(&it.text, 200)));
            lines.push(format!("  {name}, {}", done.as_deref().unwrap_or("nothing like it")));
        }
        lines.extend(pair.fields.iter().map(|(name, one, other)| {
            format!(
                "  {}: [-{}-] {{+{}+}}",
                show::line(name, 40),
                show::line(one, 200),
                show::line(other, 200)
            )
        }));
    }
    lines.join("\n")
}

fn cell(action: &Action) -> String {
    format!(
        "{:>3} {}{}",
        action.round,
        show::line(&action.text, 56),
        if action.failed { " (failed)" } else { "" }
    )
}
