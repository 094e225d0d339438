//! Where the brakes that findings suggest would first have tripped.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ledger::Bill;
use crate::{Analysis, Brake, BrakePoint, Brakes};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Stop {
    /// As `setting=value`, with spaces between several.
    pub brakes: String,
    pub brake: Brake,
    pub point: BrakePoint,
    /// All that was used before it.
    pub spent: Bill,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Search {
    points_read: usize,
    spent: Bill,
    found: Option<Stop>,
}

/// Each search carries on where it left off. None of these brakes depends on prices.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Stops(BTreeMap<String, Search>);

impl Stops {
    pub fn search(&mut self, settings: &str, analysis: &Analysis) {
        let Ok(brakes) = Brakes::parse(settings.split(' ')) else { return };
        let (search, measures) =
            (self.0.entry(settings.to_owned()).or_default(), &analysis.measures);
        while search.found.is_none()
            && let Some((point, since)) = measures.points.get(search.points_read)
        {
            search.points_read += 1;
            search.spent.add(since);
            search.found =
                brakes.check(&point.inputs, |round| measures.overlap_of(round)).map(|brake| Stop {
                    brakes: settings.to_owned(),
                    brake,
                    point: *point,
                    spent: search.spent.clone(),
                });
        }
    }

    pub fn of(&self, settings: &str) -> Option<&Stop> {
        self.0.get(settings)?.found.as_ref()
    }
}
