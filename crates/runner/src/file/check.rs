//! Validates a loop file that has been parsed.

use loopscope_analysis::Brakes;
use loopscope_trace::USER;
use loopscope_trace::json::{self, Object};
use serde_json::Value;

use super::{LoopError, LoopSpec, Order, VERIFIER, suggestion};
use crate::tools::{self, schema};
use crate::{script, workspace};

type Checked = Result<(), LoopError>;

pub(super) fn check(spec: &LoopSpec) -> Checked {
    let checks = [agents, order, tools, inputs_and_files, board, verifier, guards, brakes];
    checks.iter().try_for_each(|check| check(spec))
}

fn require(holds: bool, what: impl Into<String>, hint: &str, path: &[&str]) -> Checked {
    if holds { Ok(()) } else { Err(LoopError::new(what, hint).at(path)) }
}

fn known_agent(spec: &LoopSpec, name: &str, path: &[&str]) -> Checked {
    let unknown = || LoopError::unknown("agent", name, spec.agent_names()).at(path);
    spec.agent(name).map(drop).ok_or_else(unknown)
}

fn known_model(spec: &LoopSpec, model: &str, path: &[&str]) -> Checked {
    match script::name_in(model).filter(|name| !spec.scripts.contains_key(*name)) {
        Some(name) => {
            Err(LoopError::unknown("script", name, spec.scripts.keys().map(String::as_str))
                .at(path))
        }
        None => Ok(()),
    }
}

fn patterns(patterns: &[String], path: &[&str]) -> Checked {
    let hint = "write a pattern such as \"tests/**\"";
    let bad = |error: globset::Error| LoopError::new(error.to_string(), hint).at(path);
    patterns.iter().try_for_each(|pattern| globset::Glob::new(pattern).map(drop).map_err(bad))
}

fn usable_schema(schema: Option<&Value>, path: &[&str]) -> Checked {
    let hint = "write a JSON Schema, such as { type = \"object\", required = [\"id\"] }";
    let bad = |why| LoopError::new(format!("this schema cannot be used: {why}"), hint).at(path);
    schema.map_or(Ok(()), |it| schema::Schema::new(it).map(drop).map_err(bad))
}

fn agents(spec: &LoopSpec) -> Checked {
    let hint = "say what the loop should achieve";
    require(!spec.task.trim().is_empty(), "the task is empty", hint, &["task"])?;
    let hint = "add an agent that is neither on_call nor an observer";
    require(spec.team().any(|it| !it.observer), "no agent does the work", hint, &["agents"])?;
    for (index, agent) in spec.agents.iter().enumerate() {
        let (position, name) = (index.to_string(), agent.name.as_str());
        let at = |field| ["agents", position.as_str(), field];
        let is_free = !["", USER, VERIFIER, "all"].contains(&name.trim())
            && spec.agents[..index].iter().all(|earlier| earlier.name != name);
        let hint = "give the agent a name of its own";
        require(is_free, format!("the name `{name}` is taken"), hint, &at("name"))?;
        require(agent.steps != Some(0), "`steps` is 0", "write 1 or more", &at("steps"))?;
        known_model(spec, &agent.model, &at("model"))?;
        patterns(&agent.decides, &at("decides"))?;
    }
    Ok(())
}

fn order(spec: &LoopSpec) -> Checked {
    if let Some(lead) = &spec.lead {
        known_agent(spec, lead, &["lead"])?;
        let hint = "set order = \"coordinator\" or \"supervised\"";
        require(spec.lead().is_some(), "this order has no lead", hint, &["lead"])?;
        let takes_turns = spec.team().any(|agent| agent.name == *lead && !agent.observer);
        let hint = "name an agent that is neither on_call nor an observer";
        require(takes_turns, format!("`{lead}` cannot lead"), hint, &["lead"])?;
    }
    let is_led = spec.lead().is_none() || spec.team().filter(|it| !it.observer).count() > 1;
    require(is_led, "the lead is the only agent that works", "add a second agent", &["order"])?;
    let fits = spec.supervise_every.is_none_or(|it| it > 0 && spec.order == Order::Supervised);
    let hint = "set order = \"supervised\" and a number of rounds from 1";
    require(
        fits,
        "`supervise_every` needs a supervisor and a number above 0",
        hint,
        &["supervise_every"],
    )?;
    let fits = spec.order != Order::Pipeline || spec.team().all(|agent| !agent.observer);
    require(fits, "a pipeline has no observers", "make the observer a stage", &["order"])
}

fn tools(spec: &LoopSpec) -> Checked {
    let is_served = |name: &str| spec.mcp.keys().any(|server| tools::is_from(server, name));
    for (name, rules) in &spec.tools {
        let path = ["tools", name.as_str()];
        let exists = tools::built_in_names().any(|it| it == name) || is_served(name);
        match rules.command {
            Some(_) => require(!exists, format!("`{name}` is taken"), "rename the tool", &path)?,
            None => {
                require(exists, format!("`{name}` runs nothing"), "add command = \"…\"", &path)?
            }
        }
        let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
        let hint = "use only letters, digits, _ and -";
        require(is_plain, format!("providers refuse the tool name `{name}`"), hint, &path)?;
        usable_schema(rules.schema.as_ref(), &["tools", name, "schema"])?;
    }
    let declared = spec.tools.keys().chain(spec.mcp.keys()).map(String::as_str);
    let mut known: Vec<&str> = tools::listable_names().collect();
    known.extend(declared);
    for (index, agent) in spec.agents.iter().enumerate() {
        let is_unknown = |name: &String| !known.contains(&name.as_str()) && !is_served(name);
        if let Some(place) = agent.tools.iter().position(is_unknown) {
            let path = ["agents", &index.to_string(), "tools", &place.to_string()];
            return Err(LoopError::unknown("tool", &agent.tools[place], known).at(path));
        }
    }
    spec.intents.iter().try_for_each(|(name, intent)| {
        usable_schema(intent.schema.as_ref(), &["intents", name, "schema"])
    })
}

fn inputs_and_files(spec: &LoopSpec) -> Checked {
    for (name, input) in &spec.inputs {
        let (what, hint) = ("an input is a file or a text", "give it either `file` or `text`");
        require(input.file.is_some() != input.text.is_some(), what, hint, &["inputs", name])?;
    }
    for path in spec.files.keys() {
        let is_plain = workspace::relative(path).is_ok_and(|plain| plain == *path);
        let hint = "write a path inside the workspace, such as \"src/app.py\"";
        require(
            is_plain,
            format!("`{path}` is not a simple relative path"),
            hint,
            &["files", path],
        )?;
    }
    for key in spec.state.keys() {
        let hint = "use a key without that prefix";
        require(!tools::is_reserved(key), format!("`{key}` is reserved"), hint, &["state", key])?;
    }
    Ok(())
}

fn board(spec: &LoopSpec) -> Checked {
    for (id, task) in &spec.board {
        let path = ["board", id, "depends_on"];
        let mut needed: Vec<&String> = task.depends_on.iter().collect();
        let mut visited = 0;
        while let Some(&next) = needed.get(visited) {
            let unknown =
                || LoopError::unknown("task", next, spec.board.keys().map(String::as_str));
            let further = &spec.board.get(next).ok_or_else(|| unknown().at(path))?.depends_on;
            require(
                next != id,
                format!("`{id}` waits for itself"),
                "remove one dependency of the cycle",
                &path,
            )?;
            let new: Vec<_> = further.iter().filter(|it| !needed.contains(it)).collect();
            needed.extend(new);
            visited += 1;
        }
        if let Some(owner) = &task.owner {
            known_agent(spec, owner, &["board", id, "owner"])?;
        }
        if let Some(test) = task.test.as_ref().filter(|test| !spec.tools.contains_key(*test)) {
            let known = spec.tools.keys().map(String::as_str);
            return Err(LoopError::unknown("tool", test, known).at(["board", id, "test"]));
        }
    }
    Ok(())
}

fn verifier(spec: &LoopSpec) -> Checked {
    let Some(verifier) = &spec.verifier else { return Ok(()) };
    let hint = "give it either `command`, or `model` and `rubric`";
    let is_whole = match &verifier.model {
        Some(_) => verifier.command.is_none() && verifier.rubric.is_some(),
        None => verifier.command.is_some(),
    };
    require(is_whole, "a verifier is a command or a model", hint, &["verifier"])?;
    verifier.model.iter().try_for_each(|it| known_model(spec, it, &["verifier", "model"]))?;
    patterns(&verifier.files, &["verifier", "files"])
}

fn guards(spec: &LoopSpec) -> Checked {
    let guards = &spec.guards;
    guards.arbiter.iter().try_for_each(|it| known_agent(spec, it, &["guards", "arbiter"]))?;
    guards.advisers.iter().try_for_each(|it| known_model(spec, it, &["guards", "advisers"]))?;
    let rules: Vec<&str> = ["evidence", "owner"].into_iter().chain(spec.agent_names()).collect();
    if let Some(rule) = guards.rule.as_deref().filter(|rule| !rules.contains(rule)) {
        return Err(LoopError::unknown("rule", rule, rules).at(["guards", "rule"]));
    }
    let has_files = spec.verifier.as_ref().is_some_and(|verifier| !verifier.files.is_empty());
    let (what, hint) = ("there is nothing to protect", "list the files under [verifier] `files`");
    require(guards.protect != Some(true) || has_files, what, hint, &["guards", "protect"])?;
    let (what, hint) = ("there is no review to limit", "add a [verifier]");
    let has_review = guards.max_blocking.is_none() || spec.verifier.is_some();
    require(has_review, what, hint, &["guards", "max_blocking"])?;
    for (key, count) in [("consult", guards.consult), ("max_blocking", guards.max_blocking)] {
        require(count != Some(0), format!("`{key}` is 0"), "write 1 or more", &["guards", key])?;
    }
    Ok(())
}

fn brakes(spec: &LoopSpec) -> Checked {
    for (key, value) in &spec.brakes {
        let known = Brakes::SETTINGS.iter().map(|setting| setting.key);
        let setting = Brakes::SETTINGS.iter().find(|setting| setting.key == key);
        let setting =
            setting.ok_or_else(|| LoopError::unknown("brake", key, known).at(["brakes", key]))?;
        Brakes::default().set(key, &json::display(value)).map_err(|error| {
            let hint = format!("write, for example, {key} = \"{}\"", setting.example);
            LoopError::new(error.to_string(), hint).at(["brakes", key])
        })?;
    }
    spec.forks.iter().enumerate().try_for_each(|(index, fields): (usize, &Object)| {
        let hint = "give it a `title`, `at`, and what to change";
        let bad = |why| LoopError::new(why, hint).at(["forks", &index.to_string()]);
        suggestion(fields).map(drop).map_err(bad)
    })
}
