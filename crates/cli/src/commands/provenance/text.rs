//! Claims and chains as people read them.

use loopscope_studio::{Candidate, Chain, Link, LinkRole, Place, Reach, Verdict};
use loopscope_studio::{Claims, Opinion, Review, ReviewedClaim, Traced};

use crate::show;

const LINKS_SHOWN: usize = 25;
const GIVEN_SHOWN: usize = 6;
const MARGIN: usize = 40;

pub fn list(listed: &Claims, all: bool) -> String {
    let counts = listed.counts;
    let shown = listed.claims.iter().filter(|it| all || it.claim.verdict != Verdict::Grounded);
    let rows: Vec<_> = shown.map(row).collect();
    let mut parts = Vec::new();
    if !rows.is_empty() {
        parts.push(show::table(
            &["VERDICT", "CLAIM", "FIRST IN", "RESTS ON IT", "ID", "REVIEW"],
            rows,
        ));
    }
    let mut notes = vec![format!(
        "{} contradicted, {} unsupported, {} altered, {} doubtful, {} unknown, {} computed, {} grounded{}.",
        counts.contradicted,
        counts.unsupported,
        counts.altered,
        counts.doubtful,
        counts.unknown,
        counts.computed,
        counts.grounded,
        if all || counts.grounded == 0 { "" } else { " (--all shows those)" }
    )];
    if counts.contradicted > 0 {
        notes.push("Contradicted: the run shows otherwise.".into());
    }
    if counts.unsupported > 0 {
        notes.push(
            "Unsupported: no source in anything the agent was given. It may still be true.".into(),
        );
    }
    if counts.doubtful > 0 {
        notes.push("Doubtful: its support is weak. It is no finding by itself.".into());
    }
    if counts.unknown > 0 {
        notes.push(
            "Unknown: no source in the record, which lacks some of what the agent was given."
                .into(),
        );
    }
    notes.push("Trace one with --claim TEXT or --id ID.".into());
    parts.push(notes.join("\n"));
    parts.extend(listed.judge.as_ref().map(opinion));
    parts.join("\n\n")
}

fn row(ReviewedClaim { claim, review, .. }: &ReviewedClaim) -> Vec<String> {
    vec![
        claim.verdict.to_string(),
        show::line(&claim.text, 50),
        whereabouts(&claim.origin),
        reach(claim.reach),
        claim.id.clone(),
        review.as_ref().map(|it| show::line(&reviewed(it), 40)).unwrap_or_default(),
    ]
}

pub fn reach(reach: Reach) -> String {
    let counts = [
        (reach.uses, "use"),
        (reach.other_agents, "other agent"),
        (reach.tool_calls, "tool call"),
        (reach.state_writes, "state write"),
    ];
    let counted =
        counts.into_iter().filter(|it| it.0 > 0).map(|(count, noun)| show::count(count, noun));
    counted
        .chain(reach.final_answer.then(|| "the final answer".into()))
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn reviewed(review: &Review) -> String {
    let parts = [review.decision.map(|decision| decision.to_string()), review.note.clone()];
    parts.into_iter().flatten().collect::<Vec<_>>().join(": ")
}

fn whereabouts(place: &Place) -> String {
    let agent = place.agent.as_ref().map(|it| show::line(it, 24) + ", ").unwrap_or_default();
    format!("{agent}round {} ({})", place.round, show::line(&place.event, 24))
}

/// The words in brackets, with a little of their sentence.
fn quoted(place: &Place) -> String {
    let quote = &place.quote;
    if quote.text.is_empty() || quote.before.is_empty() && quote.after.is_empty() {
        return show::line(&quote.sentence(), 140);
    }
    let skipped = quote.before.chars().count().saturating_sub(MARGIN);
    let before: String = quote.before.chars().skip(skipped).collect();
    let cut = if skipped > 0 { "…" } else { "" };
    let marked = format!("{cut}{before}[{}]", show::line(&quote.text, 80));
    show::line(&format!("{marked}{}", quote.after), marked.chars().count() + MARGIN)
}

pub fn passage(place: &Place) -> String {
    format!("{}, in {}: {}", whereabouts(place), place.part.describe(), quoted(place))
}

pub fn traced(traced: &Traced) -> String {
    let mut parts = Vec::new();
    match traced.claims.first() {
        Some(it) => parts.extend(chain(&it.chain, it.review.as_ref())),
        None => parts.push("The run does not have this text.".into()),
    }
    parts.extend(section("Passages with some of its words:", traced.similar.iter().map(passage)));
    parts.extend(traced.judge.as_ref().map(opinion));
    parts.join("\n\n")
}

fn section(heading: &str, lines: impl IntoIterator<Item = String>) -> Option<String> {
    let lines: Vec<_> = lines.into_iter().map(|line| format!("\n  {line}")).collect();
    (!lines.is_empty()).then(|| format!("{heading}{}", lines.concat()))
}

fn chain(chain: &Chain, review: Option<&Review>) -> Vec<String> {
    let claim = &chain.claim;
    let mut head = vec![
        format!(
            "\"{}\" is {}. {}",
            show::line(&claim.text, 160),
            claim.verdict.to_string(),
            show::line(&claim.reason, 400)
        ),
        format!("First: {}", passage(&claim.origin)),
    ];
    head.extend(claim.evidence.as_ref().map(|it| format!("Compare: {}", passage(it))));
    if !claim.uncovered.is_empty() {
        head.push(format!("In no source: {}", show::line(&claim.uncovered.join(", "), 400)));
    }
    head.extend(
        Some(reach(claim.reach)).filter(|it| !it.is_empty()).map(|it| format!("Rests on it: {it}")),
    );
    head.extend(review.map(|it| format!("Review: {}", show::line(&reviewed(it), 400))));
    let mut parts = vec![head.join("\n")];
    if let Some(given) = &chain.given {
        let heading = match (given.recorded_messages, given.complete) {
            (Some(count), true) => {
                format!("Its writer had been given {}, last of all:", show::count(count, "message"))
            }
            (Some(_), false) => {
                "Its writer had been given these, and more that is not recorded:".into()
            }
            (None, _) => "No input is recorded. Before this, its writer could have seen:".into(),
        };
        let newest = &given.passages[given.passages.len().saturating_sub(GIVEN_SHOWN)..];
        parts.extend(section(&heading, newest.iter().map(passage)));
    }
    let headings = [">ROUND", "AGENT", "EVENT", "WHAT", "KNOWN BY", "PASSAGE"];
    let left_out = chain.links.len().saturating_sub(LINKS_SHOWN);
    let more = if left_out > 0 {
        format!("\n… and {left_out} more, which --json lists.")
    } else {
        String::new()
    };
    parts.push(show::table(&headings, chain.links.iter().take(LINKS_SHOWN).map(link)) + &more);
    let compactions = chain.compactions.iter().take(LINKS_SHOWN).map(|it| {
        let fate = it
            .survived
            .map_or("not recorded", |kept| if kept { "it survived" } else { "it was dropped" });
        format!("round {} ({}): {fate}", it.round, show::line(&it.event, 24))
    });
    parts.extend(section("Compactions:", compactions));
    parts.extend(rewordings(chain));
    parts
}

fn link(link: &Link) -> Vec<String> {
    let place = &link.place;
    let what = match link.role {
        LinkRole::Exposure => "was shown it".into(),
        role => format!("{role}: {}", place.part.to_string().replace('_', " ")),
    };
    vec![
        place.round.to_string(),
        show::line(&show::known(place.agent.as_ref()), 24),
        show::line(&place.event, 24),
        what + if link.is_final_answer { " (final)" } else { "" },
        link.basis.to_string().replace('_', " ").replace("judged", "model's opinion"),
        if link.role == LinkRole::Exposure { String::new() } else { quoted(place) },
    ]
}

fn rewordings(chain: &Chain) -> Vec<String> {
    let scored = |it: &Candidate| format!("{:.2} {}", it.score, passage(&it.place));
    let candidates = chain.trail.first().into_iter().flat_map(|hop| &hop.candidates).zip(1..);
    let numbered = candidates.map(|(it, number)| format!("{number}. {}", scored(it)));
    let followed =
        chain.trail.iter().filter(|hop| hop.followed).filter_map(|hop| hop.candidates.first());
    [
        section("It may reword one of these; --link N confirms one:", numbered),
        section(
            "The likeliest way back, unconfirmed:",
            followed.map(|it| format!("← {}", passage(&it.place))),
        ),
        section("These later passages may reword it:", chain.retellings.iter().map(scored)),
    ]
    .into_iter()
    .flatten()
    .collect()
}

pub fn opinion(opinion: &Opinion) -> String {
    let mut lines = vec![opinion.label.clone()];
    for it in &opinion.claims {
        let (run, text) = (show::line(&it.run, 40), show::line(&it.text, 100));
        lines.push(format!("  {}: \"{text}\" ({run}, claim {})", it.support, it.claim));
        lines.push(format!("    {}", show::line(&it.reason, 400)));
        lines.extend(it.passage.as_ref().map(|it| format!("    Compare: {}", passage(it))));
    }
    for remark in &opinion.remarks {
        lines.extend(remark.place.as_ref().map(|it| format!("  {}: {}", remark.kind, passage(it))));
        lines.push(format!("    {}", show::line(&remark.reason, 400)));
    }
    if opinion.remarks.is_empty() && opinion.claims.is_empty() && opinion.unasked.questions == 0 {
        lines.push("  It had nothing to add.".into());
    }
    let discarded = opinion.discarded.iter();
    lines.extend(discarded.map(|it| {
        format!(
            "  Discarded, as the trace does not say this there: \"{}\"",
            show::line(&it.quote, 100)
        )
    }));
    if opinion.abridged && opinion.calls + opinion.reused > 0 {
        lines.push("  It was shown an abridged run.".into());
    }
    let cost = opinion.cost_usd.map(|usd| format!(" for about {}", show::dollars(Some(usd))));
    lines.push(format!(
        "{}{}, and {}.",
        show::count(opinion.calls as usize, "call"),
        cost.unwrap_or_default(),
        show::count(opinion.reused as usize, "stored answer")
    ));
    if opinion.unasked.questions > 0 {
        lines.push(format!("Not asked: {}.", super::judging::price(opinion.unasked)));
    }
    lines.join("\n")
}
