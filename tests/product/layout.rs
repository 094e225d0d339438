//! Imports point one way, and each heavy library has one home.

use crate::sandbox::repository;

/// Each package's folder, and which of our crates it may use besides `trace`.
const LAYERS: &[(&str, &[&str])] = &[
    ("src-tauri", &["studio"]),
    ("crates/cli", &["studio"]),
    (
        "crates/studio",
        &[
            "runner",
            "replay",
            "models",
            "report",
            "ingest",
            "import",
            "provenance",
            "analysis",
            "store",
            "wire",
        ],
    ),
    ("crates/runner", &["replay", "models", "analysis", "wire"]),
    ("crates/replay", &["models", "analysis", "wire"]),
    ("crates/models", &["wire"]),
    ("crates/report", &["analysis"]),
    ("crates/ingest", &["import", "analysis", "store"]),
    ("crates/import", &["wire"]),
    ("crates/provenance", &["analysis"]),
    ("crates/analysis", &[]),
    ("crates/store", &[]),
    ("crates/wire", &[]),
    ("crates/trace", &[]),
];

/// The importers use sqlx only to read other programs' databases.
const HOMES: &[(&str, &[&str])] = &[
    ("tauri", &["src-tauri"]),
    ("sqlx", &["crates/store", "crates/import"]),
    ("polars", &["crates/report"]),
    ("plotters", &["crates/report"]),
];

const WITHOUT_IO: &[&str] =
    &["crates/trace", "crates/wire", "crates/analysis", "crates/provenance"];

fn packages() -> Vec<(String, Vec<String>)> {
    let crates = std::fs::read_dir(repository("crates")).unwrap();
    let crates = crates.map(|entry| format!("crates/{}", entry.unwrap().file_name().display()));
    let with_dependencies = |folder: String| {
        let manifest = std::fs::read_to_string(repository(&folder).join("Cargo.toml")).unwrap();
        let manifest: toml::Table = manifest.parse().unwrap();
        let names = manifest["dependencies"].as_table().unwrap().keys().cloned().collect();
        (folder, names)
    };
    crates.chain(["src-tauri".into()]).map(with_dependencies).collect()
}

#[test]
fn imports_point_one_way() {
    for (folder, dependencies) in packages() {
        let layer = LAYERS.iter().find(|(name, _)| *name == folder);
        let (_, allowed) = layer.unwrap_or_else(|| panic!("{folder} has no layer"));
        for used in dependencies.iter().filter_map(|name| name.strip_prefix("loopscope-")) {
            assert!(used == "trace" || allowed.contains(&used), "{folder} may not use {used}");
        }
    }
}

#[test]
fn heavy_libraries_stay_at_home() {
    for (folder, dependencies) in packages() {
        for (library, homes) in HOMES {
            let used = dependencies.iter().any(|name| name.starts_with(library));
            assert!(!used || homes.contains(&folder.as_str()), "{folder} may not use {library}");
        }
    }
}

#[test]
fn the_core_does_no_io() {
    for folder in WITHOUT_IO {
        let (_, dependencies) = packages().into_iter().find(|it| it.0 == *folder).unwrap();
        assert!(!dependencies.contains(&"tokio".into()), "{folder} depends on tokio");
        for file in walkdir::WalkDir::new(repository(folder).join("src")) {
            let path = file.unwrap().into_path();
            let source = std::fs::read_to_string(&path).unwrap_or_default();
            for door in [
                "std::fs",
                "std::net",
                "std::env",
                "std::process",
                "SystemTime::now",
                "Instant::now",
                "Utc::now",
            ] {
                assert!(!source.contains(door), "{} uses {door}", path.display());
            }
        }
    }
}

#[test]
fn no_service_holds_the_whole_studio() {
    // The last is a file of tests.
    let front_ends = ["lib.rs", "studio.rs", "mcp.rs", "http.rs", "http", "provenance/planted.rs"];
    let (folder, studio) =
        (repository("crates/studio/src"), regex::Regex::new(r"\bStudio\b").unwrap());
    for file in walkdir::WalkDir::new(&folder) {
        let path = file.unwrap().into_path();
        let source = std::fs::read_to_string(&path).unwrap_or_default();
        let before_tests = source.split("#[cfg(test)]\nmod tests").next().unwrap();
        let is_front_end = front_ends.iter().any(|it| path.starts_with(folder.join(it)));
        assert!(is_front_end || !studio.is_match(before_tests), "{} uses Studio", path.display());
    }
}
