//! Tool schemas: read in any provider's shape, or inferred from recorded calls.

mod built_in;

use std::borrow::Cow;

use loopscope_trace::ToolRequest;
use loopscope_trace::json::{self, Object, field};
use serde_json::{Value, json};

use crate::items;

/// A function that a model may call.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolSchema {
    pub name: String,
    /// The fields of OpenAI's `function` object, `name` included, in their recorded order.
    pub(crate) function: Object,
    /// Whether it stands in for a tool of a type that only one provider has.
    pub(crate) is_rewritten: bool,
}

impl ToolSchema {
    /// The schema as an entry of an OpenAI `tools` list.
    pub fn to_openai(&self) -> Value {
        json!({"type": "function", "function": self.function})
    }
}

const DECLARATIONS: [&str; 2] = ["functionDeclarations", "function_declarations"];

/// Reads a list of tools in OpenAI's, Anthropic's, Gemini's or Bedrock's shape, without the
/// [`unportable_tools`].
pub fn read_tools(value: &Value) -> Vec<ToolSchema> {
    let mut read = ToolList::default();
    read.add(value, None);
    read.tools
}

/// The names of the tools in a list that no function can stand in for, such as a provider's search.
pub fn unportable_tools(value: &Value) -> Vec<String> {
    let mut read = ToolList::default();
    read.add(value, None);
    read.unportable
}

#[derive(Default)]
struct ToolList {
    tools: Vec<ToolSchema>,
    unportable: Vec<String>,
}

impl ToolList {
    fn add(&mut self, list: &Value, namespace: Option<&str>) {
        for entry in items(&json::unwrapped(list)) {
            let entry = json::unwrapped(entry);
            if entry["type"] == "namespace" {
                self.add(&entry["tools"], entry["name"].as_str());
            } else if let Some(tool) = read_tool(&entry) {
                if self.tools.iter().all(|known| known.name != tool.name) {
                    self.tools.push(tool);
                } else if let Some(namespace) = namespace {
                    self.unportable.push(format!("{namespace}.{}", tool.name));
                }
            } else if let Some(kind) = entry["type"].as_str() {
                self.unportable.push(entry["name"].as_str().unwrap_or(kind).into());
            } else {
                // Gemini names a tool by its key.
                for (name, value) in entry.as_object().into_iter().flatten() {
                    if DECLARATIONS.contains(&name.as_str()) {
                        self.add(value, None);
                    } else if value.is_object() && name != "cachePoint" {
                        self.unportable.push(name.clone());
                    }
                }
            }
        }
    }
}

fn read_tool(entry: &Value) -> Option<ToolSchema> {
    let inner =
        Some(field(entry, &["function", "toolSpec", "custom"])).filter(|inner| inner.is_object());
    let fields = inner.unwrap_or(entry);
    let mut function = Object::new();
    for (key, value) in fields.as_object()?.iter().filter(|(_, value)| !value.is_null()) {
        match key.as_str() {
            "name" | "description" | "strict" => drop(function.insert(key.clone(), value.clone())),
            "parameters"
            | "input_schema"
            | "inputSchema"
            | "parameters_json_schema"
            | "parametersJsonSchema" => {
                let schema = json::unwrapped(value.get("json").unwrap_or(value));
                if schema.is_object() {
                    function.insert("parameters".into(), json_schema(schema.into_owned()));
                }
            }
            _ => {}
        }
    }
    let is_function = entry["type"].as_str().is_none_or(|kind| kind == "function");
    let is_rewritten = !is_function && !function.contains_key("parameters");
    if is_rewritten {
        function.extend(built_in::as_function(json::text(&entry["type"]), fields)?);
    }
    Some(ToolSchema { name: json::name(&fields["name"])?, function, is_rewritten })
}

/// Gemini's own kind of schema has its types in capitals, and a field that others refuse.
pub(crate) fn json_schema(mut schema: Value) -> Value {
    let Some(fields) = schema.as_object_mut() else { return schema };
    fields.retain(|name, _| name != "propertyOrdering" && name != "property_ordering");
    for (name, value) in fields {
        let convert = |inner: &mut Value| *inner = json_schema(inner.take());
        match (name.as_str(), value) {
            ("type", Value::String(kind)) => kind.make_ascii_lowercase(),
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(convert),
            ("anyOf", Value::Array(choices)) => choices.iter_mut().for_each(convert),
            ("items", inner) => convert(inner),
            _ => {}
        }
    }
    schema
}

/// Schemas that admit every one of `calls`, in the order that the tools were first called.
/// An argument is required only if every call of its tool has it.
pub fn infer_tools<'a>(calls: impl IntoIterator<Item = (&'a str, &'a Value)>) -> Vec<ToolSchema> {
    let mut by_tool: Vec<(&str, Vec<Cow<'_, Value>>)> = Vec::new();
    for (name, args) in calls.into_iter().filter(|(name, _)| !name.is_empty()) {
        match by_tool.iter_mut().find(|(known, _)| *known == name) {
            Some((_, seen)) => seen.push(json::unwrapped(args)),
            None => by_tool.push((name, vec![json::unwrapped(args)])),
        }
    }
    let infer = |(name, seen): (&str, Vec<Cow<'_, Value>>)| {
        let objects: Vec<&Object> = seen.iter().filter_map(|args| args.as_object()).collect();
        let mut parameters = object_schema(&objects);
        if seen.iter().any(|args| args.as_str().is_some_and(|text| !text.is_empty())) {
            parameters["properties"][BARE_ARGUMENT] = json!({"type": "string"});
        }
        let fields = [("name".into(), name.into()), ("parameters".into(), parameters)];
        ToolSchema {
            name: name.into(),
            function: fields.into_iter().collect(),
            is_rewritten: false,
        }
    };
    by_tool.into_iter().map(infer).collect()
}

/// The APIs take only objects as arguments, so a tool's bare text goes under this key.
const BARE_ARGUMENT: &str = "input";

/// A call's arguments as an object, whatever the model wrote.
pub(crate) fn arguments_object(request: &ToolRequest) -> Value {
    match request.args() {
        object @ Value::Object(_) => object,
        _ if request.arguments.trim().is_empty() => json!({}),
        other => json!({ BARE_ARGUMENT: other }),
    }
}

/// The bare text in the `arguments` of a function that stands in for a tool which takes only that.
pub(crate) fn bare_input(arguments: &Value) -> String {
    json::display(json::unwrapped(arguments).get(BARE_ARGUMENT).unwrap_or(arguments)).into()
}

fn object_schema(objects: &[&Object]) -> Value {
    let mut properties = Object::new();
    let mut required = Vec::new();
    for key in objects.iter().flat_map(|object| object.keys()) {
        if !properties.contains_key(key) {
            let values: Vec<&Value> = objects.iter().filter_map(|object| object.get(key)).collect();
            if values.len() == objects.len() {
                required.push(key);
            }
            properties.insert(key.clone(), schema_of(&values));
        }
    }
    json!({"type": "object", "properties": properties, "required": required})
}

fn schema_of(values: &[&Value]) -> Value {
    let values: Vec<&Value> = values.iter().copied().filter(|value| !value.is_null()).collect();
    let all = |test: fn(&Value) -> bool| !values.is_empty() && values.iter().all(|it| test(it));
    if all(Value::is_object) {
        object_schema(&values.iter().filter_map(|value| value.as_object()).collect::<Vec<_>>())
    } else if all(Value::is_array) {
        let entries: Vec<&Value> = values.iter().flat_map(|value| items(value)).collect();
        json!({"type": "array", "items": schema_of(&entries)})
    } else if all(Value::is_string) {
        json!({"type": "string"})
    } else if all(Value::is_boolean) {
        json!({"type": "boolean"})
    } else if all(Value::is_number) {
        json!({"type": "number"})
    } else {
        json!({})
    }
}

/// The name under which a tool is offered: the APIs take only `[A-Za-z0-9_-]{1,64}`.
pub fn portable_name(name: &str) -> String {
    let allowed = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let portable: String = name.chars().map(allowed).collect();
    if name.is_ascii() && (1..=64).contains(&portable.len()) {
        return portable;
    }
    // Names that differ only in what was replaced or cut must stay apart.
    let start: String = portable.chars().take(50).collect();
    format!("{start}_{}", loopscope_trace::ContentHash::of(name).short())
}
