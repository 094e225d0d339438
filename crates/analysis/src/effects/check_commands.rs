//! The commands that run checks, and what each run of one covers.

use loopscope_trace::effect::CheckKind::{self, Build, Lint, Other, Tests, Types};

use super::paths::file_name;
use super::plan::Intent;
use crate::text::wording::{is_among, name_words};

/// Programs, the subcommands that they need if any, and what they then check.
const COMMANDS: &[(&str, &str, CheckKind)] = &[
    ("pytest py.test unittest nosetests nose2 tox nox doctest trial", "", Tests),
    ("jest vitest mocha ava jasmine karma rspec phpunit pest ctest bats prove", "", Tests),
    ("cargo go dotnet deno swift mix flutter dart bazel zig sbt rails playwright", "test", Tests),
    ("manage.py django-admin django setup.py", "test", Tests),
    ("cargo", "nextest t", Tests),
    ("node", "--test", Tests),
    ("flake8 pylint pycodestyle pyflakes eslint oxlint stylelint rubocop", "", Lint),
    ("shellcheck hadolint yamllint markdownlint staticcheck clang-tidy", "", Lint),
    ("ruff biome", "check lint ci", Lint),
    ("cargo", "clippy", Lint),
    ("go", "vet", Lint),
    ("golangci-lint pre-commit", "run", Lint),
    ("deno next", "lint", Lint),
    ("mypy pyright basedpyright pytype tsc vue-tsc svelte-check", "", Types),
    ("ty pyre pyrefly flow cargo deno", "check", Types),
    ("gcc g++ cc clang clang++ javac rustc ninja webpack sphinx-build py_compile", "", Build),
    ("cargo go dotnet swift bazel zig vite next docker uv poetry mkdocs", "build", Build),
    ("cmake", "--build", Build),
];

/// Programs that run the project's own tasks, whose names say what they check.
const TASK_RUNNERS: &str = "npm pnpm yarn bun make just task rake mvn mvnw gradle gradlew composer";

/// Options that make a check list its tests or settings, or compile them, without running any.
const LISTING_OPTIONS: &str = "-h --collect-only --collectonly --co --markers --fixtures \
    --fixtures-per-test --setup-plan --setup-only --list -list --listTests --list-tests --listenvs \
    --list-sessions --show-only --no-run --dry-run --showConfig --print-config --show-settings \
    --show-files --clearCache --init";
/// Options whose value narrows a check.
const FILTERS: &str = "-k -m -t -g --grep -run --run --filter --tests --test --testNamePattern \
    --tag --package --deselect --ignore";
/// Options whose value is a setting, and not a file or test to check.
const SETTINGS: &str = "-W -c -o -p -n -e -j -C -f -b --tb --settings --parallel --config --cov \
    --rootdir --reporter --verbosity --maxfail --timeout --features --target --project --prefix \
    --manifest-path --python --select --output-format --dir";

/// The check that a command line runs, if it runs one. `path` is the program as it was written.
pub(super) fn check(path: &str, args: &[String], line: &str) -> Option<Intent> {
    let program = file_name(path);
    // Zig runs a project's tests as a step of its build.
    let is_zig_test = program == "zig" && args.starts_with(&["build".into(), "test".into()]);
    let args = &args[usize::from(is_zig_test)..];
    let first =
        args.iter().position(|it| !it.starts_with(['-', '+']) || it == "--test" || it == "--build");
    let listed = COMMANDS.iter().find_map(|&(programs, subcommands, kind)| {
        let skipped = match subcommands {
            _ if !is_among(program, programs) => return None,
            "" => 0,
            _ => first.filter(|&at| is_among(&args[at], subcommands))? + 1,
        };
        Some((kind, scope(program, &args[skipped..])))
    });
    let (kind, scope) = match listed {
        Some(listed) => listed,
        None if is_among(program, TASK_RUNNERS) => task(program, args)?,
        None if is_test_script(path) => (Tests, scope(program, args)),
        None => return None,
    };
    if args.iter().any(|arg| is_among(arg, LISTING_OPTIONS)) {
        return Some(Intent::read());
    }
    Some(Intent::Check { kind, command: line.to_owned(), scope })
}

/// A project's own runner, such as `runtests.py` or `scripts/test`.
pub(super) fn is_test_script(path: &str) -> bool {
    let name = file_name(path);
    let stem = name.split('.').next().unwrap_or(name).replace(['_', '-'], "");
    matches!(&*stem, "runtests" | "runtest") || path.contains('/') && is_among(name, "test test.sh")
}

fn task(program: &str, args: &[String]) -> Option<(CheckKind, Vec<String>)> {
    let mut operands = scope(program, args);
    let is_java = program.starts_with("mvn") || program.starts_with("gradle");
    operands.retain(|it| !is_among(it, "run run-script clean") && !it.contains('='));
    let Some(name) =
        operands.iter().position(|it| !it.starts_with('-')).map(|at| operands.remove(at))
    else {
        return (program == "make").then_some((Build, operands));
    };
    let words = name_words(&name);
    let has = |any: &str| words.iter().any(|word| is_among(word, any));
    let kind = match () {
        () if has("fix watch") => return None,
        () if has("test tests t e2e spec") => Tests,
        () if has("lint clippy") => Lint,
        () if has("typecheck types type tsc mypy") => Types,
        () if has("build compile assemble all") || is_java && has("package install") => Build,
        () if has("check verify ci") && name != "ci" => Other,
        () => return None,
    };
    // `test:unit` is a part of the tests.
    if kind == Tests && words.len() > 1 {
        operands.insert(0, name);
    }
    let named = args.iter().filter_map(|arg| arg.strip_prefix("-Dtest="));
    Some((kind, operands.into_iter().chain(named.map(str::to_owned)).collect()))
}

fn scope(program: &str, args: &[String]) -> Vec<String> {
    let mut scope = Vec::new();
    let mut args = args.iter().map(String::as_str);
    while let Some(arg) = args.next() {
        let (option, joined) = arg.split_once('=').map_or((arg, None), |it| (it.0, Some(it.1)));
        if is_among(option, FILTERS) || program == "cargo" && option == "-p" {
            scope.extend(joined.or_else(|| args.next()).map(|value| format!("{option} {value}")));
        } else if is_among(arg, SETTINGS) {
            args.next();
        } else if is_among(arg, "--lf --last-failed --lib --doc")
            || !arg.starts_with('-')
                && arg.parse::<u32>().is_err()
                && !is_among(arg, ". ./ ./... run discover")
        {
            scope.push(arg.to_owned());
        }
    }
    scope
}
