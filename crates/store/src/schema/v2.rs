//! Converting the data of a store from format 1 to format 2.

mod events;
mod records;
mod spans;
mod v1_segments;

use super::OnProgress;
use crate::{Result, Store};

/// Each part must be able to go on after an interruption, and to find that it is done.
pub(super) async fn convert(store: &Store, progress: OnProgress<'_>) -> Result<()> {
    records::merge_chunks(store).await?;
    spans::convert(store).await?;
    events::convert(store, progress).await
}
