//! Writes the page's API types and its table of routes, and fails when they are stale.

use std::any::TypeId;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use axum::http::Method;
use axum::routing::MethodRouter;
use ts_rs::{Config, TS, TypeVisitor};

use super::table::{RouteTable, Signature};
use crate::Studio;

const HEADING: &str = "// Generated from the Rust types and routes. To renew it, run:\n\
    // LOOPSCOPE_BLESS=1 cargo test -p loopscope-studio --lib typescript\n";

/// TypeScript for the types that were added, and for all that they use.
pub(super) struct Declarations {
    config: Config,
    seen: HashSet<TypeId>,
    by_name: BTreeMap<String, String>,
}

impl Declarations {
    /// Adds `T`, and returns how TypeScript refers to it.
    pub fn name<T: TS + 'static>(&mut self) -> String {
        self.visit::<T>();
        T::name(&self.config)
    }
}

/// The TypeScript for each part of one route's request, and for its answer.
pub(super) struct RouteTypes<'a> {
    pub types: &'a mut Declarations,
    pub path: Option<String>,
    pub query: Vec<String>,
    pub body: Option<String>,
    pub answer: String,
}

struct Table {
    types: Declarations,
    /// The values that fill each path that has places for some.
    path_values: BTreeMap<String, String>,
    by_method: BTreeMap<String, BTreeMap<String, String>>,
}

impl RouteTable for Table {
    fn add<H: Signature<A>, A>(&mut self, method: Method, path: &str, _: MethodRouter<Studio>) {
        let (types, query, answer) = (&mut self.types, Vec::new(), String::new());
        let mut route = RouteTypes { types, path: None, query, body: None, answer };
        H::describe(&mut route);
        let RouteTypes { path: values, query, body, answer, .. } = route;
        assert_eq!(values.is_some(), path.contains('{'), "{method} {path} and its handler differ");
        if let Some(values) = values {
            let values = if values.starts_with('[') { values } else { format!("[{values}]") };
            let other = self.path_values.insert(path.into(), values.clone());
            assert!(other.is_none_or(|it| it == values), "the handlers of {path} differ");
        }
        let query = if query.is_empty() { "undefined".into() } else { query.join(" & ") };
        let body = body.unwrap_or("undefined".into());
        let route = format!("{{ query: {query}, body: {body}, answer: {answer} }}");
        self.by_method.entry(method.to_string()).or_default().insert(path.into(), route);
    }
}

impl Table {
    fn typescript(self) -> String {
        let entries = |by_path: &BTreeMap<String, String>, indent: &str| -> String {
            by_path.iter().map(|(path, types)| format!("{indent}{path:?}: {types},\n")).collect()
        };
        let methods = self.by_method.iter();
        let methods = methods
            .map(|(name, routes)| format!("  {name}: {{\n{}  }},\n", entries(routes, "    ")));
        format!(
            "{HEADING}\n{}\n\
             /** The values that fill each path's places, in order. */\n\
             export type PathValues = {{\n{}}};\n\n\
             /** What each route under `/api` takes and gives. */\n\
             export type Routes = {{\n{}}};\n",
            Vec::from_iter(self.types.by_name.into_values()).join("\n"),
            entries(&self.path_values, "  "),
            String::from_iter(methods),
        )
    }
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        if !self.seen.insert(TypeId::of::<T>()) {
            return;
        }
        if T::output_path().is_some() {
            let text =
                format!("{}export {}\n", T::docs().unwrap_or_default(), T::decl(&self.config));
            let name = T::ident(&self.config);
            if let Some(other) = self.by_name.insert(name.clone(), text.clone()) {
                assert_eq!(other, text, "two types are named {name}");
            }
        }
        T::visit_generics(self);
        T::visit_dependencies(self);
    }
}

#[test]
fn the_pages_types_are_current() {
    let config = Config::new().with_large_int("number");
    let mut types = Declarations { config, seen: HashSet::new(), by_name: BTreeMap::new() };
    types.name::<crate::Error>();
    let mut table = Table { types, path_values: BTreeMap::new(), by_method: BTreeMap::new() };
    super::routes::declare(&mut table);
    let text = table.typescript();
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../ui/src/api/types.ts");
    if std::env::var_os("LOOPSCOPE_BLESS").is_some() {
        std::fs::write(&path, &text).unwrap();
    }
    let stored = std::fs::read_to_string(&path).unwrap_or_default().replace("\r\n", "\n");
    assert!(stored == text, "ui/src/api/types.ts is stale.\n{HEADING}");
}
