//! Says where the built page is, and builds it for an install from source that has none. It also
//! gives the rules a version, so that results stored by other rules are computed again.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// All that stored results depend on. The lock file stands for the libraries and the listed prices.
const RULES: [&str; 5] =
    ["../trace/src", "../analysis/src", "../provenance/src", "src", "../../Cargo.lock"];

fn main() -> io::Result<()> {
    let folder = |name| env::var_os(name).map(PathBuf::from).ok_or(io::ErrorKind::NotFound);
    let ui = folder("CARGO_MANIFEST_DIR")?.join("../../ui");
    let mut page = ui.join("dist");
    fs::create_dir_all(&page)?;
    // A debug build reads the page from disk as it runs, so only a release build needs it now.
    if env::var("PROFILE").is_ok_and(|profile| profile == "release") {
        println!("cargo::rerun-if-changed={}", page.display());
        if !page.join("index.html").exists() {
            match build_page(&ui, &folder("OUT_DIR")?.join("ui")) {
                Ok(built) => page = built,
                Err(error) => println!("cargo::warning=building without the page: npm: {error}"),
            }
        }
    }
    println!("cargo::rustc-env=LOOPSCOPE_PAGE={}", page.display());
    println!("cargo::rerun-if-changed=../../sample-traces");
    let mut version = DefaultHasher::new();
    for path in RULES {
        println!("cargo::rerun-if-changed={path}");
        hash_tree(&folder("CARGO_MANIFEST_DIR")?.join(path), &mut version)?;
    }
    println!("cargo::rustc-env=LOOPSCOPE_RULES_VERSION={:x}", version.finish());
    Ok(())
}

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        hasher.write(&fs::read(path)?);
        return Ok(());
    }
    let mut paths =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    paths.iter().try_for_each(|path| hash_tree(path, hasher))
}

/// Works on a copy, because a build script must not fill the source tree with packages.
fn build_page(source: &Path, copy: &Path) -> io::Result<PathBuf> {
    copy_tree(source, copy)?;
    let npm = if cfg!(windows) { "npm.cmd" } else { "npm" };
    for args in [&["ci", "--include=dev", "--no-audit", "--no-fund"][..], &["run", "build"]] {
        let ran = Command::new(npm).args(args).current_dir(copy).output()?;
        if !ran.status.success() {
            return Err(io::Error::other(String::from_utf8_lossy(&ran.stderr).replace('\n', " ")));
        }
    }
    Ok(copy.join("dist"))
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        if !entry.file_type()?.is_dir() {
            fs::copy(entry.path(), target)?;
        } else if entry.file_name() != "node_modules" {
            copy_tree(&entry.path(), &target)?;
        }
    }
    Ok(())
}
