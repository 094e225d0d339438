//! What-ifs for many configurations at once.
//!
//! A set of brakes stops a run where the first of them does. Configurations share most of their
//! brakes, so each brake is checked against each run once.

use foldhash::HashMap;

use super::{Case, Population, Score};
use crate::{Brake, Brakes};

/// The position of a brake point, and the brake that trips there.
type Stop = Option<(u32, Brake)>;

pub(super) struct Stops<'a> {
    cases: &'a [&'a Case],
    /// Where each single brake stops each run, by the brake's text.
    known: HashMap<String, Vec<Stop>>,
}

impl<'a> Stops<'a> {
    pub fn new(cases: &'a [&'a Case]) -> Self {
        Self { cases, known: HashMap::default() }
    }

    pub fn cases(&self) -> &'a [&'a Case] {
        self.cases
    }

    pub fn score(&mut self, population: &Population, brakes: &Brakes) -> Score {
        self.score_among(0..self.cases.len(), population, brakes)
    }

    /// The score over the cases at these positions, which `population` describes.
    pub fn score_among(
        &mut self,
        positions: impl IntoIterator<Item = usize>,
        population: &Population,
        brakes: &Brakes,
    ) -> Score {
        let (cases, first) = (self.cases, self.first_stops(brakes));
        let what_if = |position: usize| {
            let (case, stop) = (cases[position], first[position]);
            let stop = stop.map(|(at, brake)| (at as usize, brake));
            (case, case.apply_label(case.history.stopped_at(brakes, stop)))
        };
        Score::of(population, positions.into_iter().map(what_if))
    }

    fn first_stops(&mut self, brakes: &Brakes) -> Vec<Stop> {
        let mut first: Vec<Stop> = vec![None; self.cases.len()];
        for single in singles(brakes) {
            let stops = self.known.entry(single.to_string()).or_insert_with(|| {
                let trips = self.cases.iter().map(|case| case.history.first_trip(&single));
                trips.map(|trip| trip.map(|(at, brake)| (at as u32, brake))).collect()
            });
            for (first, stop) in first.iter_mut().zip(stops.iter()) {
                if stop.is_some_and(|(at, _)| first.is_none_or(|(so_far, _)| at < so_far)) {
                    *first = *stop;
                }
            }
        }
        first
    }
}

/// Each brake of the set alone. `overlap_rounds` is only a parameter of `max_overlap`, and goes
/// with it.
pub(super) fn singles(brakes: &Brakes) -> impl Iterator<Item = Brakes> + use<> {
    let overlap_rounds = brakes.overlap_rounds;
    let settings = brakes.to_object().into_iter().filter(|(key, _)| key != "overlap_rounds");
    settings.filter_map(move |setting| {
        let single = Brakes::from_object(&[setting].into_iter().collect()).ok()?;
        Some(Brakes { overlap_rounds: single.max_overlap.and(overlap_rounds), ..single })
    })
}
