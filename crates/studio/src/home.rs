//! Where the data folder is.

use std::path::PathBuf;

use crate::{Error, Result};

/// `LOOPSCOPE_HOME`, or else the platform's folder for application data.
pub fn default_home() -> Result<PathBuf> {
    std::env::var_os("LOOPSCOPE_HOME")
        .filter(|home| !home.is_empty())
        .map(PathBuf::from)
        .or_else(|| Some(dirs::data_local_dir()?.join("loopscope")))
        .ok_or_else(|| {
            Error::failed("this account has no folder for application data")
                .hint("Set LOOPSCOPE_HOME to the folder that Loopscope should use.")
        })
}
