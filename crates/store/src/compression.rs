//! Zstandard, with contexts that are kept: setting one up costs more than compressing a message.

use std::cell::RefCell;

use zstd::bulk::{Compressor, Decompressor};

use crate::{Result, StoreError};

/// The fastest level that still codes entropy.
const LEVEL: i32 = 1;
const MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> =
        RefCell::new(Compressor::new(LEVEL).unwrap_or_default());
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

pub(crate) fn compress(bytes: &[u8]) -> Result<Vec<u8>> {
    Ok(COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(bytes))?)
}

/// No JSON begins as a compressed frame does.
pub(crate) fn is_compressed(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC)
}

pub(crate) fn decompress(bytes: &[u8]) -> Result<Vec<u8>> {
    let known_size = zstd::zstd_safe::get_frame_content_size(bytes).ok().flatten();
    // No segment or chunk is this long, so a larger claim comes from damage.
    let size = known_size.filter(|&size| size <= u32::MAX.into()).unwrap_or(0);
    DECOMPRESSOR
        .with_borrow_mut(|decompressor| decompressor.decompress(bytes, size as usize))
        .map_err(|error| StoreError::Damaged(error.to_string()))
}
