//! Many configurations over many runs, and the frontier of savings against successes lost.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use ts_rs::TS;

use super::coverage::Coverage;
use super::recommend::recommend;
use super::stops::Stops;
use super::{
    Case, DEFAULT_MAX_LOSS, Grid, Population, Preset, Recommendation, Score, built_in_presets,
};
use crate::Brakes;

#[derive(Clone, Debug)]
pub struct SweepOptions {
    pub grid: Grid,
    /// Scored in addition to the grid. With the default grid, so are the built-in presets.
    pub presets: Vec<Preset>,
    /// The share of successes that the recommendation may lose.
    pub max_loss: f64,
    /// Also recommend for each of these tags. `kind` stands for every `kind=…` as well.
    pub by_tag: Vec<String>,
}

impl Default for SweepOptions {
    fn default() -> Self {
        let (grid, presets, by_tag) = Default::default();
        Self { grid, presets, max_loss: DEFAULT_MAX_LOSS, by_tag }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct Sweep {
    pub population: Population,
    pub configs: Vec<SweptConfig>,
    pub recommended: Recommendation,
    pub by_tag: Vec<TagRecommendation>,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct SweptConfig {
    #[ts(as = "loopscope_trace::json::Object")]
    pub brakes: Brakes,
    /// The preset that has these brakes.
    pub preset: Option<String>,
    #[serde(flatten)]
    pub score: Score,
    /// Its settings that too few successes have the data for, so that it may lose more than it
    /// shows. A configuration with any is not on the frontier.
    pub untested: Vec<&'static str>,
    /// No other configuration saves more without losing more. Of equals, the simplest is marked.
    pub on_frontier: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
pub struct TagRecommendation {
    pub tag: String,
    pub population: Population,
    pub recommended: Recommendation,
}

pub fn sweep(cases: &[&Case], options: &SweepOptions) -> Sweep {
    let population = Population::of(cases);
    let mut presets = if options.grid.is_default() { built_in_presets() } else { Vec::new() };
    presets.retain(|preset| options.presets.iter().all(|it| it.name != preset.name));
    presets.extend_from_slice(&options.presets);
    let mut unnamed = options.grid.configurations(cases);
    unnamed.retain(|brakes| presets.iter().all(|preset| preset.brakes != *brakes));
    let named = presets.into_iter().map(|preset| (preset.brakes, Some(preset.name)));

    let (mut stops, coverage) = (Stops::new(cases), Coverage::of(cases));
    let mut configs: Vec<_> = (unnamed.into_iter().map(|brakes| (brakes, None)).chain(named))
        .map(|(brakes, preset)| {
            let score = stops.score(&population, &brakes);
            let untested = coverage.untested(&brakes);
            SweptConfig { brakes, preset, score, untested, on_frontier: false }
        })
        .collect();
    // Without a success to lose, the tightest brake would look the best.
    if population.successes > 0 {
        mark_frontier(&mut configs);
    }
    let recommended = recommend(&mut stops, &options.grid, options.max_loss);
    Sweep { population, configs, recommended, by_tag: by_tag(cases, options) }
}

fn mark_frontier(configs: &mut [SweptConfig]) {
    let saved = |config: &SweptConfig| config.score.saved_share.unwrap_or(0.0);
    let tested = configs.iter_mut().filter(|it| it.untested.is_empty());
    let mut order: Vec<_> = tested.map(|it| (it.brakes.to_object().len(), it)).collect();
    order.sort_by(|(first_size, first), (second_size, second)| {
        (first.score.successes_lost.cmp(&second.score.successes_lost))
            .then(saved(second).total_cmp(&saved(first)))
            .then(first_size.cmp(second_size))
    });
    let mut most = 0.0;
    for (_, config) in order {
        config.on_frontier = saved(config) > most;
        most = saved(config).max(most);
    }
}

fn by_tag(cases: &[&Case], options: &SweepOptions) -> Vec<TagRecommendation> {
    let is_wanted = |tag: &&String| {
        let kind = tag.split_once('=').map(|(kind, _)| kind);
        options.by_tag.iter().any(|wanted| wanted == *tag || Some(wanted.as_str()) == kind)
    };
    let mut groups: BTreeMap<&String, Vec<&Case>> = BTreeMap::new();
    for case in cases {
        let tags: BTreeSet<_> = case.tags.iter().filter(is_wanted).collect();
        tags.into_iter().for_each(|tag| groups.entry(tag).or_default().push(case));
    }
    let describe = |(tag, cases): (&String, Vec<&Case>)| TagRecommendation {
        tag: tag.clone(),
        population: Population::of(&cases),
        recommended: recommend(&mut Stops::new(&cases), &options.grid, options.max_loss),
    };
    groups.into_iter().map(describe).collect()
}
