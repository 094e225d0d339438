//! How Windows finds and starts commands. It builds on every system, so that it is tested there.

use std::path::{Path, PathBuf};

/// What a process can be started from, in the order in which `cmd` tries them.
const EXTENSIONS: [&str; 4] = ["com", "exe", "bat", "cmd"];
/// The commands that `cmd` runs itself.
const BUILT_IN: &str = "assoc break call cd chdir cls color copy date del dir echo endlocal erase \
    exit for ftype goto if md mkdir mklink move path pause popd prompt pushd rd rem ren rename \
    rmdir set setlocal shift start time title type ver verify vol";

/// The status of a batch file whose command was not found, and of the stub that stands for a
/// Python that is not installed.
pub(crate) const NOT_FOUND: i32 = 9009;

/// The file that `name` starts, looked for in `folders`. The standard library tries only `.exe`,
/// and `npm` is `npm.cmd`, beside an `npm` for other shells that Windows cannot start.
pub(crate) fn find_program(name: &str, folders: &[PathBuf]) -> Option<PathBuf> {
    let extension = Path::new(name).extension().unwrap_or_default();
    let names = match EXTENSIONS.iter().any(|it| extension.eq_ignore_ascii_case(it)) {
        true => vec![name.to_owned()],
        false => EXTENSIONS.map(|it| format!("{name}.{it}")).into(),
    };
    let mut paths = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    paths.find(|path| path.is_file())
}

/// What follows `cmd` for it to run `line` as typed. It must be passed raw, since `cmd` does not
/// know the backslashes with which other programs' quotes are escaped. `/S` takes off the outer
/// quotes and no others, and `/D` skips the registry's start-up commands.
#[cfg(any(windows, test))]
pub(crate) fn cmd_arguments(line: &str) -> String {
    format!("/D /S /C \"{line}\"")
}

/// Whether `line` starts with a program that is in none of `folders`. `cmd` then exits with 1, as
/// a failed check does, and explains in the user's language.
pub(crate) fn lacks_program(line: &str, folders: &[PathBuf]) -> bool {
    let line = line.trim_start_matches([' ', '\t', '@', '(']);
    let name = match line.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => line.split([' ', '\t', '&', '|', '<', '>', ')']).next(),
    };
    // Only `cmd` knows what a variable holds, and after `||` the status is another command's.
    let is_plain =
        |name: &&str| !name.is_empty() && !name.contains(['%', '^']) && !line.contains("||");
    name.filter(is_plain).is_some_and(|name| {
        let start = name.split(['.', '/', '\\', ':']).next().unwrap_or(name);
        !BUILT_IN.split_whitespace().any(|it| it.eq_ignore_ascii_case(start))
            && find_program(name, folders).is_none()
            // A script such as `check.py` is opened with the program for its type.
            && !folders.iter().any(|folder| folder.join(name).is_file())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folders(root: &Path) -> Vec<PathBuf> {
        for name in
            ["a/npm", "a/npm.cmd", "a/my check.bat", "a/check.py", "b/npm.exe", "b/python3.12.exe"]
        {
            std::fs::create_dir_all(root.join(&name[..1])).unwrap();
            std::fs::write(root.join(name), "").unwrap();
        }
        vec![root.join("a"), root.join("b")]
    }

    #[test]
    fn a_program_is_found_in_the_first_folder_that_has_it_with_any_extension() {
        let root = tempfile::tempdir().unwrap();
        let (root, folders) = (root.path(), folders(root.path()));
        assert_eq!(find_program("npm", &folders), Some(root.join("a/npm.cmd")));
        assert_eq!(find_program("npm.exe", &folders), Some(root.join("b/npm.exe")));
        assert_eq!(find_program("python3.12", &folders), Some(root.join("b/python3.12.exe")));
        assert_eq!(find_program("npx", &folders), None);
    }

    #[test]
    fn a_missing_checker_is_told_from_a_failed_check() {
        let root = tempfile::tempdir().unwrap();
        let folders = folders(root.path());
        for line in ["pytest -q", "@pytest>log", "\"no such\" x", "pytest && npm test"] {
            assert!(lacks_program(line, &folders), "{line}");
        }
        for line in
            ["npm test", "\"my check\" x", "check.py", "EXIT 1", "cd..", "%PY% t", "x || npm t"]
        {
            assert!(!lacks_program(line, &folders), "{line}");
        }
    }

    #[test]
    fn quotes_reach_cmd_as_typed() {
        let line = r#""C:\a b\py.exe" -c "print(1)""#;
        assert_eq!(cmd_arguments(line), r#"/D /S /C ""C:\a b\py.exe" -c "print(1)"""#);
    }
}
