//! Where a command writes the file that it makes.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use loopscope_studio::{Error, Result, Studio};
use same_file::Handle;
use tempfile::NamedTempFile;

/// A file is written under a temporary name and renamed when complete, so a failure leaves an older
/// one intact.
pub enum Destination {
    File(BufWriter<NamedTempFile>, PathBuf),
    Pipe(BufWriter<Box<dyn Write + Send>>, PathBuf),
}

impl Destination {
    /// The file at `path`, or standard output if that is `-`.
    pub fn open(path: &Path) -> Result<Self> {
        // A new file must not take the place of a pipe or a device.
        if path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir()) {
            let pipe = File::options().write(true).open(path).map_err(|it| failed(path, &it))?;
            return Ok(Self::Pipe(BufWriter::new(Box::new(pipe)), path.into()));
        }
        if path != Path::new("-") {
            let folder =
                path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
            let file = std::fs::create_dir_all(folder).and_then(|()| NamedTempFile::new_in(folder));
            return Ok(Self::File(
                BufWriter::new(file.map_err(|it| failed(path, &it))?),
                path.into(),
            ));
        }
        if io::stdout().is_terminal() {
            return Err(Error::usage("the output is a file, and is not printed to a terminal")
                .hint("Name a file with --out, or pipe it."));
        }
        Ok(Self::Pipe(BufWriter::new(Box::new(io::stdout())), path.into()))
    }

    pub fn save(path: &Path, bytes: &[u8]) -> Result<()> {
        let mut out = Self::open(path)?;
        out.write_all(bytes).map_err(|error| failed(path, &error))?;
        out.finish()
    }

    pub fn finish(self) -> Result<()> {
        match self {
            Self::Pipe(mut out, path) => out.flush().map_err(|error| failed(&path, &error)),
            Self::File(out, path) => {
                let file = out.into_inner().map_err(|error| failed(&path, error.error()))?;
                file.persist(&path).map(drop).map_err(|error| failed(&path, &error.error))
            }
        }
    }

    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::File(out, _) => out,
            Self::Pipe(out, _) => out,
        }
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}

/// Refuses to overwrite a command's input, under any name or link: the files among `names`, the
/// traces that `runs` came from, and the store.
pub async fn protect_inputs(
    studio: &Studio,
    out: &Path,
    names: &[String],
    runs: &[String],
) -> Result<()> {
    let Some(real) = out.canonicalize().ok().filter(|it| it.is_file() && out != Path::new("-"))
    else {
        return Ok(());
    };
    let refusal = |what: &str| {
        let message = format!("{} is {what}, and was not written over", out.display());
        Err(Error::usage(message).hint("Name another file to write."))
    };
    // Compared by path, since opening and closing the database would release this process's locks
    // on it.
    if studio.resolver().owns_file(&real) {
        return refusal("part of Loopscope's data folder");
    }
    let Ok(written) = Handle::from_path(&real) else { return Ok(()) };
    let is_written = |input: &PathBuf| match input == Path::new("-") {
        true => Handle::stdin().is_ok_and(|it| it == written),
        // Opening a pipe could wait for ever.
        false => input.is_file() && Handle::from_path(input).is_ok_and(|it| it == written),
    };
    if studio.resolver().input_files(names, runs).await?.iter().any(is_written) {
        return refusal("a trace that these runs were read from");
    }
    Ok(())
}

fn failed(path: &Path, error: &io::Error) -> Error {
    Error::failed(format!("{} cannot be written: {error}", path.display()))
}

/// The format that a file's extension names, if it is one of `T`'s.
pub fn format_of<T: serde::de::DeserializeOwned>(path: &Path) -> Option<T> {
    crate::options::named(&path.extension()?.to_str()?.to_lowercase()).ok()
}
