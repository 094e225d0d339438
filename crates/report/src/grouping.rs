//! Grouping rows by a text, which is also how two lists are joined on it.

use polars_core::prelude::{Column, DataFrame, GroupsIndicator};

use crate::Result;

/// The positions of the rows that share each key, in the order in which the keys first appear.
pub(crate) fn rows_by_key<'a>(keys: impl Iterator<Item = &'a str>) -> Result<Vec<Vec<usize>>> {
    let keys = Vec::from_iter(keys);
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let frame = DataFrame::new_infer_height(vec![Column::new("key".into(), keys)])?;
    let rows = |group: GroupsIndicator<'_>| match group {
        GroupsIndicator::Idx((_, rows)) => rows.iter().map(|&row| row as usize).collect(),
        GroupsIndicator::Slice([first, count]) => {
            (first as usize..(first + count) as usize).collect()
        }
    };
    Ok(frame.group_by_stable(["key"])?.get_groups().iter().map(rows).collect())
}
