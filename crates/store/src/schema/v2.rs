//! Converting the data of a store from format 1 to format 2.

use super::OnProgress;
use crate::{Result, Store};

/// Each part must be able to go on after an interruption, and to find that it is done.
pub(super) async fn convert(_store: &Store, _progress: OnProgress<'_>) -> Result<()> {
    Ok(())
}
