//! tau2-bench results: simulated conversations, with the tasks that they are judged by.

use loopscope_trace::effect::ExpectedAction;
use loopscope_trace::json::{self, Object};
use loopscope_trace::{
    ChatMessage, EndStatus, ModelCall, Notice, Role, Timestamp, ToolRequest, USER, read_usage,
};
use serde::Deserialize;
use serde_json::Value;

use super::{Format, Reader, chat, tau_bench};
use crate::agent_log;
use crate::conversation::{Conversation, Place};
use crate::counts::{REPEAT, Use};
use crate::draft::{Draft, Drafts};
use crate::fields::{dollars, doubts, list};
use crate::repeats::Repeats;
use crate::typed::{Flag, Text, Time, or_default, parse};

pub(super) const FORMAT: Format = Format {
    name: "tau2-bench",
    recognises: |records| records.iter().any(|it| is_results(it) || is_simulation(it)),
    reader: |_| Box::<Tau2Bench>::default(),
};

fn is_results(record: &Value) -> bool {
    record["info"]["agent_info"].is_object() && record["tasks"].is_array()
        || is_simulation(&record["simulations"][0])
}

fn is_simulation(record: &Value) -> bool {
    ["task_id", "termination_reason", "reward_info", "messages"]
        .iter()
        .all(|key| record.get(key).is_some())
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Simulation {
    id: Text,
    task_id: Text,
    trial: Text,
    start_time: Time,
    termination_reason: Text,
    policy: Text,
    reward_info: Value,
    messages: Option<Vec<Message>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    role: Text,
    content: Option<Text>,
    timestamp: Value,
    #[serde(deserialize_with = "or_default")]
    tool_calls: Vec<Call>,
    usage: Value,
    cost: Value,
    raw_data: Value,
    /// The fields of a tool's answer.
    id: Text,
    requestor: Text,
    error: Flag,
    #[serde(deserialize_with = "or_default")]
    tool_messages: Vec<Message>,
}

/// A call that was made, or one that a task expects.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Call {
    id: Text,
    name: Text,
    #[serde(deserialize_with = "or_default")]
    arguments: Object,
    requestor: Text,
    /// The only arguments that have to match.
    compare_args: Option<Vec<String>>,
}

#[derive(Default)]
struct Tau2Bench {
    repeats: Repeats,
}

impl Reader for Tau2Bench {
    fn edits_only_recent_events(&self) -> bool {
        true
    }

    fn read(&mut self, record: Value, drafts: &mut Drafts) -> Result<(), String> {
        let simulations = match list(&record["simulations"]) {
            _ if is_simulation(&record) => std::slice::from_ref(&record),
            [] if is_results(&record) => {
                return Err("these results hold no simulations: import the folder `simulations` \
                            if there is one beside them"
                    .into());
            }
            [] => return Err("not tau2-bench results: they need `simulations`".into()),
            listed => listed,
        };
        let tasks: foldhash::HashMap<_, _> =
            list(&record["tasks"]).iter().map(|task| (json::name(&task["id"]), task)).collect();
        for (index, simulation) in simulations.iter().enumerate() {
            if self.repeats.is_repeat(simulation) {
                drafts.count_entry(Use::Skipped, REPEAT);
                continue;
            }
            let task = tasks.get(&json::name(&simulation["task_id"])).copied();
            let read = parse(simulation, "a tau2-bench simulation").and_then(|simulation| {
                read_simulation(drafts, &simulation, &record["info"], task.unwrap_or(&Value::Null))
            });
            if let Err(problem) = read {
                drafts.report(format!("simulation {index}: {problem}"));
            }
        }
        Ok(())
    }
}

fn read_simulation(
    drafts: &mut Drafts,
    simulation: &Simulation,
    info: &Value,
    task: &Value,
) -> Result<(), String> {
    let messages = simulation.messages.as_ref();
    let messages = messages.ok_or("it has no `messages`, and a voice run's ticks are not read")?;
    let draft = drafts.another_run();
    draft.declared_id = simulation.id.given();
    tau_bench::name_trial(draft, simulation.task_id.given(), simulation.trial.given());
    let (agent, environment) = (&info["agent_info"], &info["environment_info"]);
    let header = &mut draft.header;
    header.time = simulation.start_time.0;
    let domain = json::name(&environment["domain_name"]);
    header.tags.extend(domain.iter().map(|it| format!("domain={it}")));
    // Each domain numbers its tasks from 0.
    let task_id = domain.zip(simulation.task_id.given());
    header.set_task_id(task_id.map(|(domain, task)| format!("{domain}/{task}")));
    header.expected_actions = expected_actions(task, &simulation.reward_info);
    // The agent never sees this: it is what the simulated user was told to want.
    if let Some(instructions) = task["user_scenario"].get("instructions") {
        header.extra.insert("user_instruction".into(), instructions.clone());
    }
    let mut trial = Trial {
        chat: Conversation::new("assistant"),
        call: ModelCall {
            model: json::name(&agent["llm"]),
            params: chat::settings(&agent["llm_args"]),
            // The policy is wrapped in instructions that the results leave out.
            input_partial: true,
            ..ModelCall::default()
        },
        user_calls: &[],
        asked_at: simulation.start_time.0,
    };
    if let Some(policy) = simulation.policy.given().or_else(|| json::name(&environment["policy"])) {
        trial.chat.context.push(ChatMessage::new(Role::System, policy));
    }
    for (index, message) in messages.iter().enumerate() {
        draft.count(Use::Read, &message.role);
        trial.read(draft, message, index);
    }
    let status = match &*simulation.termination_reason {
        "max_steps" | "timeout" | "context_window_exceeded" => EndStatus::BudgetExceeded,
        _ => EndStatus::Unknown,
    };
    let passed =
        tau_bench::add_reward(draft, &simulation.reward_info["reward"], &simulation.reward_info);
    let end = agent_log::ending(status, &simulation.termination_reason);
    agent_log::finish(draft, agent_log::judged(end, passed));
    if let Some(odd) = messages.iter().find(|it| Role::parse(&it.role).is_none()) {
        return Err(format!(
            "the role `{:.40}` is not known, and was read as the user's",
            &*odd.role
        ));
    }
    messages.iter().find_map(|it| doubts(&it.usage, &it.timestamp).next()).map_or(Ok(()), Err)
}

/// The agent's part of the task's reference solution. A simulation in a file of its own has no
/// task, but its reward lists the actions that it checked.
fn expected_actions(task: &Value, reward_info: &Value) -> Option<Vec<ExpectedAction>> {
    let actions: Vec<&Value> = match task["evaluation_criteria"]["actions"].as_array() {
        Some(actions) => actions.iter().collect(),
        None => reward_info["action_checks"].as_array()?.iter().map(|it| &it["action"]).collect(),
    };
    let actions: Vec<Call> =
        actions.into_iter().map(Call::deserialize).collect::<Result<_, _>>().ok()?;
    let expected = |mut action: Call| {
        let compared = action.compare_args.as_ref();
        action.arguments.retain(|name, _| compared.is_none_or(|names| names.contains(name)));
        ExpectedAction { tool: action.name.0, args: action.arguments.into() }
    };
    Some(actions.into_iter().filter(|action| &*action.requestor != USER).map(expected).collect())
}

struct Trial<'a> {
    chat: Conversation,
    /// What every call of the agent has in common.
    call: ModelCall,
    /// The calls in the simulated user's last message.
    user_calls: &'a [Call],
    asked_at: Option<Timestamp>,
}

impl<'a> Trial<'a> {
    fn read(&mut self, draft: &mut Draft, message: &'a Message, index: usize) {
        let place = agent_log::place(format!("m{index}"), &message.timestamp, index);
        let words = message.content.as_deref().unwrap_or_default();
        match Role::parse(&message.role).unwrap_or_default() {
            // The benchmark opens with a fixed greeting, which no model wrote.
            Role::Assistant
                if index == 0 && message.usage.is_null() && message.tool_calls.is_empty() =>
            {
                self.chat.context.push(ChatMessage::new(Role::Assistant, words));
            }
            Role::Assistant => self.add_reply(draft, &place, message),
            Role::Tool if message.tool_messages.is_empty() => self.answer(draft, &place, message),
            Role::Tool => {
                for answer in &message.tool_messages {
                    let time = Timestamp::from_json(&answer.timestamp);
                    self.answer(draft, &Place { time, ..place.clone() }, answer);
                }
            }
            Role::User if !message.tool_calls.is_empty() => self.user_calls = &message.tool_calls,
            role => {
                self.chat.add(draft, &place, ChatMessage::new(role, words), ModelCall::default());
            }
        }
        self.asked_at = place.time.or(self.asked_at);
    }

    fn add_reply(&mut self, draft: &mut Draft, place: &Place, message: &Message) {
        let request = |call: &Call| ToolRequest {
            id: call.id.0.clone(),
            name: call.name.0.clone(),
            arguments: Value::from(call.arguments.clone()).to_string(),
        };
        let reply = ChatMessage {
            role: Role::Assistant,
            content: message.content.clone().map(|it| loopscope_trace::Content::Text(it.0)),
            tool_calls: message.tool_calls.iter().map(request).collect(),
            ..ChatMessage::default()
        };
        // Where the provider's whole reply is kept, it also has the cache.
        let mut usage = read_usage(&message.usage);
        usage.complete_with(&read_usage(&message.raw_data));
        let call = ModelCall {
            model: self.call.model.clone().or_else(|| json::name(&message.raw_data["model"])),
            usage,
            cost_usd: dollars(&message.cost),
            error: agent_log::cut_short(&message.raw_data),
            ..self.call.clone()
        };
        let position = self.chat.add(draft, place, reply, call);
        agent_log::set_span(draft, position, self.asked_at, place.time);
    }

    fn answer(&mut self, draft: &mut Draft, place: &Place, message: &Message) {
        let words = message.content.as_deref().unwrap_or_default();
        if &*message.requestor != USER {
            let mut answer = ChatMessage::tool_result(&*message.id, words);
            answer.is_error = Some(message.error.0);
            self.chat.add(draft, place, answer, ModelCall::default());
            return;
        }
        // The agent neither makes nor sees the user's calls, so they are not among its own.
        let call = self.user_calls.iter().find(|call| *call.id == *message.id);
        let call = call.map_or("a tool".into(), |call| {
            format!("{}({})", &*call.name, Value::from(call.arguments.clone()))
        });
        let notice = Notice::new("user_action", format!("The user called {call}: {words}"));
        draft.push(self.chat.event(place, notice).by(USER));
    }
}
