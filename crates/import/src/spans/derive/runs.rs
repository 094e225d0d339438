//! Sorts the events, and splits them into the run and its branches.

use foldhash::{HashMap, HashSet};
use loopscope_trace::{ContentHash, Event, ForkOrigin, RunHeader, Timestamp, json};

use super::timelines::Timelines;
use super::{Entry, SortRank, SpanRun};
use crate::spans::Trace;

/// Assigns the entries to their timelines. A branch begins with its parent's events up to the
/// branch point.
pub(super) fn split(
    entries: Vec<Entry>,
    header: &RunHeader,
    traces: &[&Trace],
    timelines: &Timelines,
) -> Vec<SpanRun> {
    let mut order: Vec<_> =
        entries.iter().enumerate().map(|(at, it)| (it.timeline, it.time, it.rank, at)).collect();
    order.sort_unstable();
    let mut events: Vec<_> = entries.into_iter().map(|entry| Some(entry.event)).collect();
    let first = traces.iter().find(|it| !it.spans.is_empty()).or(traces.first());
    let service = first.and_then(|trace| json::name(trace.resource()?.get("service.name")?));
    let mut members: HashMap<usize, Vec<String>> = HashMap::default();
    traces
        .iter()
        .zip(&timelines.of_trace)
        .for_each(|(it, timeline)| members.entry(*timeline).or_default().push(it.id.clone()));

    let declared = traces.iter().find_map(|trace| trace.declared_run());
    let mut runs: Vec<SpanRun> = Vec::new();
    let mut times: Vec<Vec<(u64, SortRank)>> = Vec::new();
    for (number, timeline) in timelines.all.iter().enumerate() {
        let mut run = SpanRun {
            id: ContentHash::of(&timeline.seed).short(),
            declared_id: declared.filter(|_| number == 0).map(str::to_owned),
            format: first.map(|trace| trace.format.clone()).unwrap_or_default(),
            source: first.and_then(|trace| trace.file.clone()).or_else(|| service.clone()),
            header: header.clone(),
            events: Vec::new(),
            traces: members.remove(&number).unwrap_or_default(),
            settled: None,
        };
        let mut own_times = Vec::new();
        if let Some((parent, cut)) = timeline.parent {
            let kept = times[parent].partition_point(|time| *time <= (cut, SortRank::Snapshot));
            run.events.extend_from_slice(&runs[parent].events[..kept]);
            own_times.extend_from_slice(&times[parent][..kept]);
            let parent = runs[parent].id.clone();
            run.header.parent =
                Some(ForkOrigin { run: parent, at: 0, at_event: None, inherited_events: kept });
            run.header.name = header.name.as_ref().map(|name| format!("{name} (branch {number})"));
            run.header.time = Some(Timestamp::from_nanos(timeline.start));
        }
        let own = &order
            [order.partition_point(|it| it.0 < number)..order.partition_point(|it| it.0 <= number)];
        own_times.extend(own.iter().map(|it| (it.1, it.2)));
        run.events.extend(own.iter().filter_map(|it| events[it.3].take()));
        make_ids_distinct(&mut run.events, &HashSet::default(), 0);
        runs.push(run);
        times.push(own_times);
    }
    runs
}

/// Span ids are only unique within a trace, and `loop.*` events choose their own. `earlier` holds
/// the ids of the `first` events of the run that come before these.
pub(super) fn make_ids_distinct(events: &mut [Event], earlier: &HashSet<String>, first: usize) {
    let mut taken = HashSet::default();
    let is_repeat = |&at: &usize| earlier.contains(&events[at].id) || !taken.insert(&events[at].id);
    let repeats: Vec<_> = (0..events.len()).filter(is_repeat).collect();
    for position in repeats {
        events[position].id = format!("{}#{}", events[position].id, first + position);
    }
}
