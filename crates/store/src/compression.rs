//! Zstandard frames, alone or against text that the store already holds.

use std::cell::RefCell;
use std::io;

use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

use crate::{Result, StoreError};

/// The fastest level that still codes entropy. Level 3 saves a fiftieth on real logs.
const LEVEL: i32 = 1;
/// Level 1 alone looks back 512 KiB, but a log restates files and images from further back.
const WINDOW_LOG: u32 = 23;
const HASH_LOG: u32 = 16;

thread_local! {
    // Setting a context up costs more than a short frame does.
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

pub(crate) fn compress(text: &[u8]) -> Result<Vec<u8>> {
    COMPRESSOR.with_borrow_mut(|context| frame(context, text, WINDOW_LOG, HASH_LOG))
}

/// What `text` repeats of `dictionary` takes almost no room. Reading it needs the same dictionary.
pub(crate) fn compress_against(text: &[u8], dictionary: &[u8]) -> Result<Vec<u8>> {
    if dictionary.is_empty() {
        return compress(text);
    }
    let window_log = ((dictionary.len() + text.len()).ilog2() + 1).clamp(12, 27);
    let mut context = CCtx::create();
    context.ref_prefix(dictionary).map_err(failure)?;
    // Zstandard indexes only as much of a dictionary as its hash table has room for.
    frame(&mut context, text, window_log, (window_log - 3).min(20))
}

fn frame(context: &mut CCtx<'_>, text: &[u8], window_log: u32, hash_log: u32) -> Result<Vec<u8>> {
    for parameter in [
        CParameter::CompressionLevel(LEVEL),
        CParameter::WindowLog(window_log),
        CParameter::HashLog(hash_log),
    ] {
        context.set_parameter(parameter).map_err(failure)?;
    }
    let mut data = Vec::with_capacity(zstd_safe::compress_bound(text.len()));
    context.compress2(&mut data, text).map_err(failure)?;
    data.shrink_to_fit();
    Ok(data)
}

fn failure(code: usize) -> io::Error {
    io::Error::other(zstd_safe::get_error_name(code))
}

/// The length of the text in a frame.
pub(crate) fn text_len(data: &[u8]) -> usize {
    let known = zstd_safe::get_frame_content_size(data).ok().flatten();
    // No segment or chunk is this long, so a larger claim comes from damage.
    known.filter(|&size| size <= u32::MAX.into()).unwrap_or(0) as usize
}

pub(crate) fn decompress(data: &[u8]) -> Result<Vec<u8>> {
    DECOMPRESSOR.with_borrow_mut(|context| text(context, data))
}

pub(crate) fn decompress_against(data: &[u8], dictionary: &[u8]) -> Result<Vec<u8>> {
    if dictionary.is_empty() {
        return decompress(data);
    }
    let mut context = DCtx::create();
    context.ref_prefix(dictionary).map_err(failure)?;
    text(&mut context, data)
}

fn text(context: &mut DCtx<'_>, data: &[u8]) -> Result<Vec<u8>> {
    let mut text = Vec::with_capacity(text_len(data));
    let damaged = |code| StoreError::Damaged(zstd_safe::get_error_name(code).into());
    context.decompress(&mut text, data).map_err(damaged)?;
    Ok(text)
}
