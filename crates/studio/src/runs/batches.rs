//! The batches that a run is in. It is in several if copies of it were imported from several places.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use loopscope_store::Store;
use loopscope_trace::RunHeader;
use serde::{Deserialize, Serialize};

use super::Summary;
use crate::{Error, Result};

/// The store's value that maps each batch's name to the path that had it first.
const PLACES: &str = "batch_places";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Batches(Vec<Membership>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Membership {
    name: String,
    /// What was imported. If it is empty, the name holds wherever the run is imported from.
    path: PathBuf,
    /// Whether the user chose the name.
    is_given: bool,
}

impl Batches {
    pub const NAME: &str = "batches";

    pub fn given(names: impl IntoIterator<Item = String>) -> Self {
        let given = |name| Membership { name, path: PathBuf::new(), is_given: true };
        Self(names.into_iter().map(given).collect())
    }

    /// The trace's own batch wins over a name from a path, and the user's over both.
    pub fn names(&self, header: &RunHeader) -> Vec<String> {
        let own = header.batch();
        let listed = self.0.iter().filter(|it| it.is_given || own.is_none());
        let mut names: Vec<String> = Vec::new();
        for Membership { name, .. } in listed {
            names.extend((!names.contains(name)).then(|| name.clone()));
        }
        if names.is_empty() { Vec::from_iter(own) } else { names }
    }

    pub fn names_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.0.iter_mut().map(|it| &mut it.name)
    }

    /// Importing a run again, alone or with a folder around it, moves it only if a name is given.
    fn join(&mut self, new: Membership) {
        let is_same_place =
            |it: &Membership| it.path.starts_with(&new.path) || new.path.starts_with(&it.path);
        if new.is_given {
            self.0.retain(|it| !is_same_place(it));
        }
        if !self.0.iter().any(is_same_place) {
            self.0.push(new);
        }
    }
}

/// A name that the user gave, without the spaces around it.
pub(crate) fn checked_batch(name: Option<&str>) -> Result<Option<String>> {
    match name.map(str::trim) {
        Some("") => Err(Error::usage("a batch needs a name")),
        name => Ok(name.map(str::to_owned)),
    }
}

/// Puts the runs of each imported path into the batch `given`, or else into one named after it.
pub(crate) async fn assign_batches(
    store: &Store,
    imported: Vec<(PathBuf, &[String])>,
    given: Option<&str>,
) -> Result<()> {
    let mut reading = store.read().await?;
    let ids = Vec::from_iter(imported.iter().flat_map(|(_, runs)| *runs));
    let stored = reading.values_of_runs::<Batches>(&ids, Batches::NAME).await?;
    let mut places: BTreeMap<String, PathBuf> = reading.value(PLACES).await?.unwrap_or_default();
    drop(reading);
    let current = |runs: &[String]| {
        runs.iter()
            .filter_map(|id| stored.get(id))
            .map(|(id, old)| (id, old))
            .collect::<BTreeMap<_, _>>()
    };
    let mut imported: Vec<_> =
        imported.into_iter().map(|(path, runs)| (path, current(runs))).collect();
    // `import results/*` names each run's own file or folder, and means one batch.
    let mut single: Vec<_> =
        imported.iter_mut().filter(|(_, runs)| runs.len() == 1).map(|it| &mut it.0).collect();
    if let Some(folder) = common_folder(&single) {
        single.iter_mut().for_each(|path| path.clone_from(&folder));
    }
    let mut changed: BTreeMap<String, Batches> = BTreeMap::new();
    for (path, runs) in imported {
        let Some(name) = given.map(str::to_owned).or_else(|| free_name(&path, &places)) else {
            continue;
        };
        for (id, old) in runs {
            let old = changed.get(id).or(old.as_ref());
            let mut new = old.cloned().unwrap_or_default();
            new.join(Membership {
                name: name.clone(),
                path: path.clone(),
                is_given: given.is_some(),
            });
            if old != Some(&new) {
                changed.insert(id.clone(), new);
                places.entry(name.clone()).or_insert_with(|| path.clone());
            }
        }
    }
    if changed.is_empty() {
        return Ok(());
    }
    let mut store = store.write().await?;
    store.set_values_of_runs(Batches::NAME, &changed).await?;
    store.set_value(PLACES, &places).await?;
    Ok(store.commit().await?)
}

fn common_folder(paths: &[&mut PathBuf]) -> Option<PathBuf> {
    let [first, _, ..] = paths else { return None };
    let mut folders = first.ancestors().filter(|folder| folder.file_name().is_some());
    folders.find(|folder| paths.iter().all(|path| path.starts_with(folder))).map(Path::to_owned)
}

/// The shortest end of `path` that no other path's batch is called, such as `night-2/results`.
fn free_name(path: &Path, places: &BTreeMap<String, PathBuf>) -> Option<String> {
    let ends = path.ancestors().skip(1).filter_map(|folder| path.strip_prefix(folder).ok());
    let mut names = ends.map(|end| end.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"));
    names.find(|name| places.get(name).is_none_or(|place| place == path))
}

/// The batch that the user means, who may leave out a file's extension.
pub(crate) fn batch_called<'a>(wanted: &'a str, runs: &'a [std::sync::Arc<Summary>]) -> &'a str {
    let names = || runs.iter().flat_map(|run| &run.batches);
    if names().any(|name| name == wanted) {
        return wanted;
    }
    let mut files =
        names().filter(|name| name.strip_prefix(wanted).is_some_and(|rest| rest.starts_with('.')));
    let first = files.next();
    first.filter(|first| files.all(|other| other == *first)).map_or(wanted, |name| name)
}
