//! Where the money went, as a table.

use loopscope_analysis::{CostBasis, CostKind, CostPart, CostSplit};
use maud::{Markup, html};

use super::figures::{cost, known, percent};

/// Each split has a heading.
pub(super) fn table(splits: &[(&str, &CostSplit)]) -> Markup {
    let is_shown = |kind: CostKind| splits.iter().any(|(_, it)| it.parts[kind as usize].has_row());
    let basis =
        |part: &CostPart| if part.is_estimate { CostBasis::Estimated } else { CostBasis::Recorded };
    html! {
        h2 { "Where the money went" }
        table {
            tr { th {} @for (heading, split) in splits {
                th { (heading) } th { "Share" } th { "Tokens" @if split.tokens_estimated { " " small { "estimated" } } }
            } }
            @for kind in CostKind::ALL.into_iter().filter(|&kind| is_shown(kind)) {
                tr {
                    td { (kind.title()) }
                    @for (_, split) in splits {
                        @let part = &split.parts[kind as usize];
                        td { (cost(part.cost_usd, basis(part))) }
                        td { (percent(split.share_of(part))) }
                        td { (known(part.tokens)) }
                    }
                }
            }
            tr {
                td { strong { "Total" } }
                @for (_, split) in splits { td { (cost(split.cost_usd, split.cost_basis)) } td {} td { (known(split.tokens)) } }
            }
        }
    }
}
