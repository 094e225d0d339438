//! Reads a whole source in one call, as the studio does in stretches.

use std::io::Cursor;
use std::path::Path;

use loopscope_import::{
    Importer, Item, OpenError, Problem, RecordCounts, Source, SubagentLink, spans,
};
use loopscope_trace::{Event, RunHeader};

#[derive(Debug, Default)]
pub struct Imported {
    /// An empty source has no format.
    pub format: Option<&'static str>,
    pub runs: Vec<Run>,
    pub problems: Vec<Problem>,
}

#[derive(Debug)]
pub struct Run {
    pub declared_id: Option<String>,
    pub header: RunHeader,
    pub subagent_of: Option<SubagentLink>,
    pub records: RecordCounts,
    events: Vec<Event>,
}

impl Run {
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    pub fn len(&self) -> usize {
        self.events.len()
    }
}

pub fn read_file(path: &Path) -> Result<Imported, OpenError> {
    Ok(Source::open(path)?.map(|source| read(source, path)).unwrap_or_default())
}

/// Reads bytes as if they were the file at `path`.
pub fn read_bytes(bytes: impl Into<Vec<u8>>, path: &Path) -> Result<Imported, OpenError> {
    let source = Source::from_reader(Cursor::new(bytes.into()))?;
    Ok(source.map(|source| read(source, path)).unwrap_or_default())
}

fn read(source: Source, path: &Path) -> Imported {
    let format = source.format();
    let mut importer = Importer::new(format, path, 0);
    let mut problems = Vec::new();
    for item in source {
        match item {
            Item::Record(record) => importer.feed(&record),
            Item::Problem(problem) | Item::Unfinished(problem) => problems.push(problem),
        }
    }
    let of_spans = spans::runs(&importer.take_spans(), format.name, path.to_str());
    let of_spans = of_spans.into_iter().map(|run| Run {
        declared_id: Some(run.id),
        header: run.header,
        subagent_of: None,
        records: RecordCounts::default(),
        events: run.events,
    });
    let drafted = importer.drafts().iter().map(|draft| Run {
        declared_id: draft.declared_id.clone(),
        header: draft.header.clone(),
        subagent_of: draft.subagent_of.clone(),
        records: draft.records.clone(),
        events: draft.events().to_vec(),
    });
    let runs = drafted.chain(of_spans).collect();
    problems.extend(importer.take_problems().into_iter().chain(importer.missing()));
    problems.sort_by_key(|problem| problem.line);
    Imported { format: Some(format.name), runs, problems }
}
