//! One session of a coding agent: its logs, how far they lag, and what the hook has done so far.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use loopscope_analysis::PriceBook;
use loopscope_store::Home;
use loopscope_trace::Event;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::braking::{Braking, Point, Verdict};
use super::history::{History, Reading};
use super::log::Log;
use super::protocol::{self, HookEvent, Input};
use super::{CodingAgent, HookRules, Request, report};
use crate::config::{Config, ConfigFile};
use crate::{Error, Result};

/// Claude Code writes its log about ten times a second, and later on a busy machine.
const LONGEST_LAG: Duration = Duration::from_secs(2);
const PACE: Duration = Duration::from_millis(5);

const UNPRICED: &str = "Loopscope's brake max_cost cannot count some of this session's calls, whose \
    model has no known price. Add the price in Settings or under [prices] in config.toml, or use \
    max_tokens.";

/// What outlasts a helper, so that a resumed session is neither stopped nor let off anew.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct State {
    /// The main log, then those of subagents.
    logs: Vec<PathBuf>,
    braking: Braking,
    /// The prompt in whose turn the agent was last sent back.
    sent_back: Option<String>,
}

pub(super) struct Session {
    config: ConfigFile,
    prices: Option<PriceBook>,
    state_file: PathBuf,
    logs: Vec<Log>,
    history: History,
    /// The latest tool call that each log's agent asked about, by the log's number.
    last_calls: HashMap<usize, String>,
    /// The position of the latest reply that was checked.
    checked: Option<usize>,
    /// How many events a log had when a wait for it was in vain. It is not waited for until it grows.
    silent_logs: HashMap<usize, usize>,
}

impl Session {
    pub fn new(home: Home, state_file: PathBuf) -> Self {
        Self {
            config: ConfigFile::new(home),
            prices: None,
            state_file,
            logs: Vec::new(),
            history: History::default(),
            last_calls: HashMap::new(),
            checked: None,
            silent_logs: HashMap::new(),
        }
    }

    pub fn answer(&mut self, Request { rules, input }: &Request) -> Result<Option<Value>> {
        let before = self.saved_state();
        let mut state = before.clone();
        let answer = match input.hook_event_name {
            HookEvent::PreToolUse => self.before_tool(&mut state, rules, input)?,
            HookEvent::Stop => self.at_stop(&mut state, rules, input)?,
            HookEvent::UserPromptSubmit if input.is_from_person() => {
                state.braking.stop.iter_mut().for_each(|stop| stop.is_answered = true);
                None
            }
            _ => None,
        };
        // An answer that is not remembered could be given for ever, so this fails instead.
        if state != before {
            let file = self.state_file.display();
            self.save(&state).map_err(|error| Error::failed(format!("{file}: {error}")))?;
        }
        Ok(answer)
    }

    /// Reads the session so far while its model thinks, so that the next tool call need not.
    #[cfg(unix)]
    pub fn prepare(&mut self, Request { rules, input }: &Request) -> Result<()> {
        let (mut state, config) = (self.saved_state(), self.config()?);
        self.catch_up(&mut state, input)?;
        let reading = Reading { settings: &rules.reading, prices: &config.prices };
        for from in state.braking.starts(&self.history, &rules.brakes).into_keys() {
            self.history.analyse(from, None, reading);
        }
        Ok(())
    }

    fn before_tool(
        &mut self,
        state: &mut State,
        rules: &HookRules,
        input: &Input,
    ) -> Result<Option<Value>> {
        let config = self.config()?;
        let reading = Reading { settings: &rules.reading, prices: &config.prices };
        let (number, id) = (self.catch_up(state, input)?, input.tool_use_id.as_deref());
        let has_call = |it: &Self| it.reply_asking(number, id).is_some();
        // Waiting for each call to be logged would slow every one. If the log holds all that came
        // before, this call is taken to open a new reply, and only a trip needs to be made sure of.
        let is_sure = has_call(self) || id.is_none();
        let (mut braking, mut verdict) = (state.braking.clone(), None);
        let mut point = self.point(number, id);
        if is_sure || !self.may_lag(number) {
            verdict = Some(braking.check(&mut self.history, &point, rules, reading));
        }
        let mut will_be_logged = true;
        let is_settled = matches!(verdict, Some(Verdict::GoOn)) && braking == state.braking;
        if !is_sure && !is_settled {
            will_be_logged = self.wait_until(number, state, input, has_call)?;
            (braking, point) = (state.braking.clone(), self.point(number, id));
            verdict = Some(braking.check(&mut self.history, &point, rules, reading));
        }
        let agent = self.agent()?;
        self.last_calls.remove(&number);
        self.last_calls.extend(id.filter(|_| will_be_logged).map(|id| (number, id.to_owned())));
        (state.braking, self.checked) = (braking, Some(point.position));
        Ok(match (verdict, &state.braking.stop) {
            (_, Some(stop)) => Some(protocol::stop(agent, &stop.brake, &stop.detail)),
            (Some(Verdict::Nudge(trip)), _) => Some(protocol::nudge(&trip)),
            (Some(Verdict::Unpriced), _) => Some(protocol::notice(UNPRICED)),
            _ => None,
        })
    }

    /// The position in its log of the reply that asked for the tool call `id`.
    fn reply_asking(&self, number: usize, id: Option<&str>) -> Option<usize> {
        let log = &self.logs[number];
        // The calls that a Codex script makes have ids of their own, which are never logged.
        let is_within_call = id.is_none() || log.agent() == Some(CodingAgent::Codex);
        let call = id.and_then(|id| log.tool_call(id));
        log.reply_of(call.or_else(|| log.unanswered().filter(|_| is_within_call))?)
    }

    /// Whether the log may lack the answers to earlier calls.
    fn may_lag(&self, number: usize) -> bool {
        let log = &self.logs[number];
        let lacks_last = self.last_calls.get(&number).is_some_and(|id| log.tool_call(id).is_none());
        log.agent().is_none_or(|agent| {
            agent == CodingAgent::Claude && (lacks_last || log.unanswered().is_some())
        })
    }

    fn point(&self, number: usize, id: Option<&str>) -> Point {
        let log = &self.logs[number];
        let reply = self.reply_asking(number, id).or_else(|| log.reply_of(log.unanswered()?));
        let logged = reply.and_then(|reply| self.history.position_of((number, reply)));
        let position = logged.unwrap_or(self.history.events.len());
        Point {
            position,
            stand_in: logged.is_none().then(|| History::next_reply(&self.logs[0], number)),
            unchecked: self.checked.map_or(position, |checked| checked + 1),
        }
    }

    fn at_stop(
        &mut self,
        state: &mut State,
        rules: &HookRules,
        input: &Input,
    ) -> Result<Option<Value>> {
        let words = input.last_assistant_message.as_deref().map(str::trim);
        if input.stop_hook_active == Some(true) || input.agent_id.is_some() || words == Some("") {
            return Ok(None);
        }
        let (config, last_line) = (self.config()?, words.and_then(|it| it.lines().next_back()));
        let is_report = |event: &Event| {
            let reply = event.model_call().and_then(|call| call.output.as_ref());
            reply.is_some_and(|it| {
                it.tool_calls.is_empty() && it.text().contains(last_line.unwrap_or_default())
            })
        };
        let find_report = |it: &Self| {
            let is_words = |event: &Event| event.model_call().is_some() || event.is_from_user();
            let last = it.logs[0].events.iter().rposition(is_words)?;
            it.history.position_of((0, last)).filter(|&at| is_report(&it.history.events[at]))
        };
        self.catch_up(state, input)?;
        self.wait_until(0, state, input, |it| find_report(it).is_some())?;
        self.agent()?;
        let report = find_report(self)
            .ok_or_else(|| Error::failed("the agent's last words are not in its log"))?;
        let from = self.history.last_prompt().unwrap_or(0).min(report);
        let turn = Some(self.history.events[from].id.clone());
        // An agent that a brake has stopped could run no check.
        if state.sent_back == turn || state.braking.holds_stop(&self.history) {
            return Ok(None);
        }
        let reading = Reading { settings: &rules.reading, prices: &config.prices };
        let (header, events) =
            (self.history.header_from(from), &self.history.events[from..=report]);
        let Some(found) = report::contradiction(&header, events, reading) else { return Ok(None) };
        state.sent_back = turn;
        Ok(Some(protocol::send_back(&found)))
    }

    /// Follows the logs until `is_done`, or for as long as the log `number` can lag. Says which.
    fn wait_until(
        &mut self,
        number: usize,
        state: &mut State,
        input: &Input,
        is_done: impl Fn(&Self) -> bool,
    ) -> Result<bool> {
        let is_silent = self.silent_logs.get(&number) == Some(&self.logs[number].events.len());
        let deadline = Instant::now() + if is_silent { Duration::ZERO } else { LONGEST_LAG };
        while !is_done(self) {
            if Instant::now() >= deadline {
                self.silent_logs.insert(number, self.logs[number].events.len());
                return Ok(false);
            }
            std::thread::sleep(PACE);
            self.catch_up(state, input)?;
        }
        Ok(true)
    }

    /// Reads what is new in every log, and gives the number of the one whose agent is asking.
    fn catch_up(&mut self, state: &mut State, input: &Input) -> Result<usize> {
        let named = input.log()?;
        if input.agent_id.is_none() && state.logs.first() != Some(&named) || state.logs.is_empty() {
            state.logs = vec![named.clone()];
        }
        let folder = state.logs[0].with_extension("").join("subagents");
        let mut found = logs_in(&folder);
        let own = match input.agent_id.as_ref().filter(|_| named == state.logs[0]) {
            Some(id) => {
                let name = format!("agent-{id}.jsonl");
                found
                    .iter()
                    .find(|path| path.ends_with(&name))
                    .cloned()
                    .unwrap_or(folder.join(name))
            }
            None => named,
        };
        found.push(own.clone());
        for path in found {
            if !state.logs.contains(&path) {
                state.logs.push(path);
            }
        }
        let known = self.logs.iter().zip(&state.logs).take_while(|(log, path)| log.path == **path);
        self.logs.truncate(known.count());
        self.logs.extend(state.logs[self.logs.len()..].iter().cloned().map(Log::new));
        self.logs.iter_mut().try_for_each(Log::catch_up)?;
        self.history.merge(&mut self.logs);
        Ok(state.logs.iter().position(|path| *path == own).unwrap_or(0))
    }

    fn agent(&self) -> Result<CodingAgent> {
        let path = self.logs[0].path.display();
        let missing =
            || Error::failed(format!("there is no log of Claude Code or Codex at {path}"));
        self.logs[0].agent().ok_or_else(missing)
    }

    fn config(&mut self) -> Result<std::sync::Arc<Config>> {
        let config = self.config.read()?;
        if self.prices.replace(config.prices.clone()).as_ref() != Some(&config.prices) {
            self.history.keep_checkpoints(&[]);
        }
        Ok(config)
    }

    fn saved_state(&self) -> State {
        let saved = std::fs::read(&self.state_file).unwrap_or_default();
        serde_json::from_slice(&saved).unwrap_or_default()
    }

    fn save(&self, state: &State) -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(self.state_file.with_file_name(""))?;
        file.write_all(&serde_json::to_vec(state)?)?;
        file.persist(&self.state_file)?;
        Ok(())
    }
}

/// The logs under `folder`, where Claude Code keeps those of a session's subagents.
fn logs_in(folder: &Path) -> Vec<PathBuf> {
    let mut logs = Vec::new();
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            logs.extend(logs_in(&entry.path()));
        } else if name.starts_with("agent-") && name.ends_with(".jsonl") {
            logs.push(entry.path());
        }
    }
    logs
}
