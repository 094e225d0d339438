// Generated from the Rust types and routes. To renew it, run:
// LOOPSCOPE_BLESS=1 cargo test -p loopscope-studio --lib typescript

/**
 * Something done outside the run's files, such as a payment or a `git push`.
 */
export type ActEffect = { 
/**
 * The tool or the command, such as `send_email` or `git push`.
 */
what: string, 
/**
 * Its arguments.
 */
on: string, took?: boolean, 
/**
 * Whether doing it twice has its effect twice, as a payment does.
 */
adds_up: boolean, };

export type Action = { step: number, round: number, 
/**
 * The call in a few words.
 */
text: string, 
/**
 * Its error, or the result of its check.
 */
result: string | null, failed: boolean, 
/**
 * Whether it edits a file or acts outside.
 */
changes_something: boolean, };

export type ActionPair = { relation: ActionRelation, runs: [Action | null, Action | null], 
/**
 * For two calls of one tool: the arguments that differ, with each run's value.
 */
fields: Array<[string, string, string]>, };

export type ActionRelation = "same" | "changed" | "moved" | "alone";

/**
 * Something that an agent, or the user, said to another.
 */
export type AgentMessage = { 
/**
 * A name, or a list of names.
 */
to?: JsonValue, intent?: string, payload: JsonValue, reference_version?: JsonValue, timeout?: JsonValue, };

export type AgentOverlap = { agent: string, overlap: number, };

export type AlignedActions = { pairs: Array<ActionPair>, 
/**
 * The position of the first pair with an action that the other run never takes.
 */
first_difference: number | null, 
/**
 * The same among edits and outside acts, which change something.
 */
first_different_change: number | null, 
/**
 * Whether a run has more actions than were aligned.
 */
is_cut: boolean, };

export type AlignedRound = { round: number, 
/**
 * Whether all runs said and did the same in this round.
 */
same: boolean, 
/**
 * `None` for a run that has no such round.
 */
runs: Array<RoundMetrics | null>, };

export type Answer = { "kind": "text", text: string, } | { "kind": "error", text: string, } | { "kind": "simulate" } | { "kind": "continue" } | { "kind": "stop" };

export type AnswerRequest = { 
/**
 * The id of the question.
 */
question: string, answer: Answer, };

export type AnsweredBy = "user" | "model";

export type ApiError = { kind: ApiErrorKind, message: string, hint: string | null, 
/**
 * The request's field that is wrong, such as `base_url` or `configs[1]`.
 */
field?: string, };

export type ApiErrorKind = "usage" | "not_found" | "exists" | "forbidden" | "busy" | "failed";

export type Arbitration = { dispute?: JsonValue, level: ArbitrationLevel, parties: Array<string>, verdict?: JsonValue, };

export type ArbitrationLevel = "rule" | "arbiter" | "human";

/**
 * Figures over an arm's finished trials. Cost, tokens and rounds are means, beyond the fork point.
 */
export type ArmResult = { name: string, models: Array<string>, 
/**
 * What else it changes.
 */
changes: Array<string>, done: number, 
/**
 * The share of its forks in which the experiment's pattern came back.
 */
pattern_rate: Interval | null, 
/**
 * By a check, or by the user's label.
 */
successes: number, 
/**
 * Trials with no outcome, or only the agent's word for a success.
 */
unjudged: number, 
/**
 * Missing while any is unjudged: a brake shows a failure, but only a check shows a success.
 */
success_rate: Interval | null, cost_usd: Interval | null, cost_basis: CostBasis, tokens: Interval | null, rounds: Interval | null, is_scripted: boolean, };

export type Axis = "round" | "time";

/**
 * Every difference is B's figure less A's.
 */
export type BatchComparison = { verdict: BatchVerdict, 
/**
 * The verdict in words.
 */
summary: string, a: BatchSide, b: BatchSide, 
/**
 * The tasks at which B succeeds more often than A, less often, and as often.
 */
gained: Array<string>, lost: Array<string>, unchanged: Array<string>, 
/**
 * The tasks of both that have no outcome in one.
 */
unjudged: Array<string>, only_in_a: Array<string>, only_in_b: Array<string>, success_rate: PairedFigure | null, cost_usd: PairedFigure | null, cost_basis: CostBasis, rounds: PairedFigure | null, 
/**
 * Those that came or went, the largest change first.
 */
patterns: Array<PatternChange>, 
/**
 * The tasks of both.
 */
tasks: Array<TaskPair>, notes: Array<string>, };

export type BatchPair = { 
/**
 * A batch or a tag: the baseline.
 */
a: string, b: string, 
/**
 * Narrows both.
 */
filter?: RunFilter, };

export type BatchSide = { name: string, runs: number, failed: number, succeeded: number, 
/**
 * These cannot be paired.
 */
runs_without_task: number, costs: CostSplit, };

/**
 * Whether B succeeds more often than A.
 */
export type BatchVerdict = "better" | "worse" | "unclear";

export type BisectFork = { 
/**
 * Missing if the fork was deleted.
 */
run: string | null, result: BisectForkResult, 
/**
 * Why it ended.
 */
reason: string | null, };

/**
 * Only `passed` and `failed` say anything about the agent.
 */
export type BisectForkResult = "passed" | "failed" | "running" | "waiting" | "unfinished" | "out_of_budget" | "unjudged";

export type BisectPreview = { from: number, to: number, samples: number, 
/**
 * Unless a fork breaks, or the extra samples at the last snapshot overturn its result.
 */
most_snapshots: number, most_forks: number, 
/**
 * For the dearest search, if each fork went as the run did. `None` without a known price.
 */
estimated_usd: number | null, 
/**
 * What prompt caches take off that, if they serve the forks as they served the run.
 */
cache_saving_usd: number, estimated_tokens: number, budget: ExperimentBudget, concurrency: number, 
/**
 * The fork that it begins with. The budget takes the place of its limits on spending.
 */
first: ForkPreview, 
/**
 * Beside those of `first`.
 */
caveats: Array<string>, 
/**
 * Why it cannot start as it is. Empty if it can.
 */
blockers: Array<string>, };

export type BisectRequest = { 
/**
 * What every fork has. It names no point, and needs `verify` unless the run has a check.
 */
fork?: ForkRequest, 
/**
 * The first snapshot to consider; the start unless set.
 */
from?: number, 
/**
 * The last; the end unless set.
 */
to?: number, 
/**
 * Forks from each snapshot; 3 unless set.
 */
samples?: number, 
/**
 * Twice the estimate, unless it is set.
 */
budget?: ExperimentBudget, 
/**
 * Forks at a time; 2 unless set.
 */
concurrency?: number, };

/**
 * What to change before a bisection goes on. A finished one needs `samples` or `also`.
 */
export type BisectResume = { 
/**
 * What it sets replaces the whole budget.
 */
budget?: ExperimentBudget, samples?: number, 
/**
 * Snapshots to try although the search has passed them over.
 */
also?: Array<number>, 
/**
 * Snapshots that cannot be judged, which the search is to go around.
 */
skip?: Array<number>, };

export type BisectSnapshot = { 
/**
 * The last round that its forks keep.
 */
at: number, planned: number, passed: number, failed: number, 
/**
 * Among the forks that passed or failed.
 */
success_rate: Interval | null, forks: Array<BisectFork>, };

export type Bisection = { id: string, run: string, name: string, created: Timestamp, state: ExperimentState, 
/**
 * Why it stopped before its end.
 */
reason: string | null, 
/**
 * What every fork asked, but for its point.
 */
fork: ForkRequest, check: string, from: number, to: number, samples: number, 
/**
 * The last snapshot from which a fork passed.
 */
last_savable: number | null, 
/**
 * The first one after that from which forks only failed.
 */
first_lost: number | null, 
/**
 * The last snapshot that the failures do not rule out at 95%, if the chance of a pass is the
 * same up to some snapshot and nil after it.
 */
latest_possible: number | null, 
/**
 * Whether some snapshot had only failures although a later one had a pass.
 */
is_uneven: boolean, 
/**
 * The result, in a sentence.
 */
message: string, caveats: Array<string>, 
/**
 * Those that were tried, in the order of the run.
 */
snapshots: Array<BisectSnapshot>, budget: ExperimentBudget, spent_usd: number | null, spent_tokens: number, is_scripted: boolean, };

/**
 * A brake that can trip.
 */
export type Brake = "stop_when_verified" | "max_rounds" | "max_cost" | "max_tokens" | "max_tool_calls" | "max_round_tokens" | "deadline" | "no_progress" | "no_novelty" | "no_improvement" | "max_overlap" | "same_call" | "same_failure" | "max_escalations";

/**
 * What a tripped brake does.
 */
export type BrakeAction = "stop" | "nudge" | "wrap_up" | "pause" | "escalate" | "consult";

export type BrakeList = Array<string> | { [key in string]: JsonValue };

/**
 * One setting, as forms and help texts describe it.
 */
export type BrakeSetting = { key: string, kind: "count" | "usd" | "duration" | "share" | "flag", example: string, description: string, };

export type BrakeTrip = { brake: string, action?: string, detail?: JsonValue, };

/**
 * What one model call used.
 */
export type CallCost = { cost_usd: number | null, cost_basis: CostBasis, 
/**
 * Counted from the text, where no count was recorded.
 */
estimated_input_tokens: number | null, estimated_output_tokens: number | null, };

/**
 * What the runner did with a tool call, other than run it to a final result.
 * In the trace format it is a flag, such as `"pending": true`.
 */
export type CallHandling = "refused" | "held" | "declined" | "repeats" | "pending" | "confirmed";

export type CallInput = { 
/**
 * How many of the first messages the agent had seen, or said, by its previous call.
 */
seen: number, 
/**
 * The last of the messages that are new.
 */
new: ContextPage, };

/**
 * A call as a person would tell it.
 */
export type CallLine = { 
/**
 * The beginning of its command line.
 */
command: string | null, 
/**
 * The beginning of its answer, without the agent's wrapping. Missing if it has no wrapping.
 */
output: string | null, exit_code: number | null, };

/**
 * Why a loop called a model, if not for a step of an agent's turn.
 */
export type CallPurpose = "compact" | "advise" | "weigh_advice" | "verify" | "arbitrate" | "wrap_up";

export type ChainLink = { role: LinkRole, basis: LinkBasis, 
/**
 * The position of the link that it most directly came from.
 */
from: number | null, is_final_answer: boolean, event: string, 
/**
 * The event's position in the run.
 */
index: number, agent: string | null, round: number, source_index: number | null, part: EventPart, 
/**
 * The tool or the state key.
 */
label: string | null, quote: RunQuote, };

export type Change = { revision: number, 
/**
 * The runs that were added or changed. Deleted runs are not named.
 */
runs: Array<string>, 
/**
 * How far indexing has come, while it takes more than a moment.
 */
indexing?: IndexProgress, };

export type ChangeKind = "added" | "changed" | "removed";

export type Changes = { 
/**
 * The last round that counts.
 */
at: number, 
/**
 * The folder that paths are relative to, where the run names it.
 */
folder: string | null, files: Array<FileChange>, checks: Array<CheckRun>, 
/**
 * The steps of commands that changed files without naming them, such as a formatter.
 */
unnamed_edits: Array<number>, 
/**
 * The changes in the form that `git apply` takes.
 */
patch: string, 
/**
 * Whether the patch is the one that the agent submitted. Otherwise we put it together.
 */
is_submitted: boolean, 
/**
 * Changed files in the run's folder that are not in the patch, as their change is not known.
 */
left_out: Array<string>, };

export type ChangesQuery = { at?: number, 
/**
 * The one file whose diff and content are sent.
 */
path?: string, patch?: boolean, };

/**
 * One message of a conversation with a model.
 */
export type ChatMessage = { role: Role, content: Content | null, name?: string, tool_calls?: Array<ToolRequest>, tool_call_id?: string, 
/**
 * Whether a tool message reports a failure, where the source says.
 */
is_error?: boolean, reasoning?: Array<Reasoning>, };

export type CheckEffect = { check: CheckKind, 
/**
 * The command line, or the tool's name.
 */
command: string, 
/**
 * The files, tests and filters that it was limited to. None means everything.
 */
scope: Array<string>, result: CheckResult, passed?: number, 
/**
 * Failed tests, or the errors of another kind of check.
 */
failed?: number, skipped?: number, 
/**
 * The names of the first tests that failed.
 */
failing: Array<string>, };

export type CheckKind = "tests" | "build" | "lint" | "types" | "other";

export type CheckResult = "passed" | "failed" | "could_not_run" | "unknown";

export type CheckRun = { step: number, round: number, 
/**
 * The result in words.
 */
summary: string, check: CheckKind, 
/**
 * The command line, or the tool's name.
 */
command: string, 
/**
 * The files, tests and filters that it was limited to. None means everything.
 */
scope: Array<string>, result: CheckResult, passed?: number, 
/**
 * Failed tests, or the errors of another kind of check.
 */
failed?: number, skipped?: number, 
/**
 * The names of the first tests that failed.
 */
failing: Array<string>, };

/**
 * Something checkable that an agent stated.
 */
export type Claim = { 
/**
 * Comes from what is claimed and not from where, so it survives deriving the run again.
 */
id: string, text: string, kind: ClaimKind, verdict: ClaimVerdict, 
/**
 * Why it has this verdict, in a sentence. For `computed` it shows the sum.
 */
reason: string, 
/**
 * Where it first appeared: a source if it is grounded word for word, else its first writer.
 */
origin: RunPlace, 
/**
 * What it was checked against, where that is not the origin: the near miss of an `altered`
 * claim, or the tool call behind an action.
 */
evidence: RunPlace | null, 
/**
 * The words of a `doubtful` statement that are in none of its sources.
 */
uncovered: Array<string>, 
/**
 * The later events in which an agent wrote it, oldest first. Long lists are cut short.
 */
uses: Array<RunPlace>, reach: ClaimReach, };

export type ClaimDecision = "confirmed" | "dismissed";

export type ClaimKind = "id" | "amount" | "date" | "path" | "url" | "name" | "quotation" | "requirement" | "action" | "statement" | "text";

/**
 * A model's opinion of one claim. It changes no verdict.
 */
export type ClaimOpinion = { run: string, 
/**
 * The claim's id.
 */
claim: string, text: string, origin: RunPlace, support: ClaimSupport, reason: string, 
/**
 * The passage that it quoted.
 */
passage: RunPlace | null, };

/**
 * What rests on a claim.
 */
export type ClaimReach = { 
/**
 * How many later events use it.
 */
uses: number, 
/**
 * How many agents other than its first writer use it.
 */
other_agents: number, tool_calls: number, state_writes: number, 
/**
 * Whether it is in the last thing that an agent said.
 */
final_answer: boolean, };

export type ClaimReview = { decision: ClaimDecision | null, note: string | null, 
/**
 * The claim's words and the event of its origin, so that the review can be read on its own.
 */
text: string, event: string, };

export type ClaimSupport = "contradicted" | "unsupported" | "unclear" | "supported";

/**
 * What a compaction did to the claim.
 */
export type ClaimSurvival = { event: string, index: number, round: number, 
/**
 * Unknown where neither the summary nor the next input is recorded.
 */
survived: boolean | null, };

export type ClaimVerdict = "grounded" | "computed" | "altered" | "unsupported" | "contradicted" | "doubtful" | "unknown";

export type Claims = { 
/**
 * Those that need a look first, and of these the ones with most consequences.
 */
claims: Array<ReviewedClaim>, counts: VerdictCounts, judge?: Opinion, };

export type Cohort = { 
/**
 * `None` for the runs that have no such value.
 */
group: string | null, runs: number, 
/**
 * The runs that succeeded by a check or a label, and those that failed or were stopped.
 */
judged: number, successes: number, 
/**
 * Over the judged runs. Missing where some runs have no outcome and none was checked.
 */
success_rate: number | null, median_rounds: number | null, 
/**
 * The runs that have a cost. Only these count towards the figures in dollars.
 */
costed: number, cost_usd: number | null, cost_basis: CostBasis, cost_p50_usd: number | null, cost_p90_usd: number | null, cost_max_usd: number | null, 
/**
 * What the judged runs cost, failures included, divided by their successes.
 */
cost_per_success_usd: number | null, cost_since_progress_usd: number | null, };

export type Compaction = { tokens_before?: number, tokens_after?: number, summary?: string, };

/**
 * A section that has an entry for each name.
 */
export type ConfigSection = "prices" | "providers";

/**
 * All that the file may hold. What is left out of a change stays as it is.
 */
export type ConfigSections = { 
/**
 * Dollars per million tokens, by model.
 */
prices?: Record<string, { input: number, output: number, cache_read?: number, cache_write?: number, cache_write_1h?: number, web_searches?: number, tiers?: Record<string, number>, context_window?: number }>, providers?: { [key in string]: ProviderConfig }, 
/**
 * 0 keeps every run.
 */
retention_days?: number, };

export type ConfigView = { path: string, 
/**
 * The variables whose keys are in the system's keychain.
 */
keychain: Array<string>, 
/**
 * Dollars per million tokens, by model.
 */
prices?: Record<string, { input: number, output: number, cache_read?: number, cache_write?: number, cache_write_1h?: number, web_searches?: number, tiers?: Record<string, number>, context_window?: number }>, providers?: { [key in string]: ProviderConfig }, 
/**
 * 0 keeps every run.
 */
retention_days?: number, };

export type Content = string | Array<Part>;

export type ContextPage = { 
/**
 * How many messages the call was given.
 */
total: number, offset: number, messages: Array<ChatMessage>, };

/**
 * How a cost was determined, from the most to the least reliable.
 */
export type CostBasis = "recorded" | "priced" | "estimated" | "partial" | "unknown";

/**
 * Each model call is counted once, in the first of these that fits it.
 */
export type CostKind = "loops" | "failed_calls" | "subagents" | "large_results" | "cache_misses" | "other_work" | "unrecorded";

export type CostPart = { kind: CostKind, title: string, 
/**
 * Unknown if no run has a cost, or if none records what this part needs.
 */
cost_usd: number | null, tokens: number | null, 
/**
 * Whether it is a share of some calls' cost that had to be estimated.
 */
is_estimate: boolean, };

/**
 * The parts add up to the total, in dollars and in tokens.
 */
export type CostSplit = { cost_usd: number | null, cost_basis: CostBasis, tokens: number | null, 
/**
 * Whether some tokens were counted from the text.
 */
tokens_estimated: boolean, 
/**
 * One for each kind, in their order.
 */
parts: Array<CostPart>, runs: number, 
/**
 * These runs are in no amount of dollars.
 */
runs_without_cost: number, 
/**
 * The cache misses of these runs are counted as other work.
 */
runs_without_cache_counts: number, };

export type CountedAs = "success" | "failure" | "judged" | "unjudged";

/**
 * Both lists have the likeliest cause first.
 */
export type Diagnosis = { findings: Array<Finding>, 
/**
 * The steps at which the high and medium findings began.
 */
suspects: Array<Suspect>, 
/**
 * The state in which the run ended. It is given only if there are no suspects.
 */
known: EndState | null, };

/**
 * Where a file's diff comes from.
 */
export type DiffBasis = "rebuilt" | "shown" | "fragments" | "unknown";

export type DiffKind = "equal" | "delete" | "insert";

export type DiffRequest = { before: string, after: string, };

export type DiffSpan = { kind: DiffKind, text: string, };

/**
 * A part of the set-up in which the runs differ.
 */
export type Difference = { kind: "task" | "model" | "prompt" | "param" | "brake" | "guard" | "check" | "code", 
/**
 * The agent, the agent and its parameter, the brake's setting or the guard.
 */
subject: string, values: Array<string | null>, };

export type EditChange = { "type": "write", content: string, } | { "type": "append", content: string, } | { "type": "replace", replacements: Array<Replacement>, } | { "type": "lines", first: number, removed: number, content: string, } | { "type": "script", script: string, substitutions: Array<Replacement>, } | { "type": "output" } | { "type": "copy", from: string, } | { "type": "delete" } | { "type": "restore" } | { "type": "unknown" };

export type EditEffect = { 
/**
 * Relative to the run's folder, where the file is in it. A formatter may name no file.
 */
path?: string, change: EditChange, 
/**
 * Whether the edit was applied, where the answer shows it.
 */
took?: boolean, 
/**
 * Whether the file is new, where the run shows it.
 */
created?: boolean, };

/**
 * One thing that a tool call did. A call can have several, as `sed -i … && pytest` has.
 */
export type Effect = { "kind": "read" } & ReadEffect | { "kind": "edit" } & EditEffect | { "kind": "check" } & CheckEffect | { "kind": "act" } & ActEffect | { "kind": "note" } | { "kind": "wait" } | { "kind": "finish" } | { "kind": "hand_over" } | { "kind": "unknown" };

export type EffectKind = "note" | "wait" | "read" | "hand_over" | "finish" | "act" | "edit" | "check";

export type EffectLine = { kind: EffectKind, 
/**
 * The file, the command or the tool.
 */
subject: string | null, 
/**
 * How it ended, such as `rejected`, `40% new` or `2 failed, 9 passed`.
 */
result: string | null, 
/**
 * Whether an edit was applied, an action succeeded or a check passed.
 */
succeeded: boolean | null, };

export type End = { status: EndStatus, reason?: string, 
/**
 * What the status rests on, where the source says.
 */
basis?: OutcomeBasis, 
/**
 * The run's totals, where its calls carry none of their own.
 */
usage?: Usage, cost_usd?: number, };

/**
 * What is known of a run's end, without a guess at its cause.
 */
export type EndState = { last_check: CheckRun | null, 
/**
 * The files that differ at the end.
 */
changed_files: Array<string>, last_words: LastWords | null, };

export type EndStatus = "succeeded" | "failed" | "cancelled" | "budget_exceeded" | "blocked" | "unknown";

export type Enforcement = { setting: string, value: string, 
/**
 * Whether nine in ten successes record what it limits.
 */
tested: boolean, 
/**
 * How many successes record it.
 */
judged_successes: number, 
/**
 * Whether `record` can enforce it on the program that made these runs.
 */
recorder: RecorderReach, note: string | null, equivalents: Array<Equivalent>, };

/**
 * A framework's own setting for the same limit.
 */
export type Equivalent = { framework: string, setting: string, };

export type ErrorKind = "timeout" | "invalid" | "denied" | "conflict" | "failed" | "unknown_outcome";

/**
 * A recorded arbitration, or an event from which one is inferred.
 */
export type Escalation = { level: ArbitrationLevel, 
/**
 * Whether we inferred it, because the source has no arbitration events.
 */
derived: boolean, };

/**
 * Arbitrations by level. Those that a rule settled are not escalations.
 */
export type EscalationLevels = { rule: number, arbiter: number, human: number, 
/**
 * How many of the escalations were inferred.
 */
derived: number, };

/**
 * What a run's source can show of escalations.
 */
export type EscalationSource = "recorded" | "derived" | "unknown";

export type Evaluation = { kind: EvaluationKind, 
/**
 * The harness's own word for the cause.
 */
detail: string | null, 
/**
 * The tests that the patch should have made pass, and that still fail.
 */
still_failing: Array<string>, 
/**
 * The tests that passed before the patch, and now fail.
 */
broken: Array<string>, };

export type EvaluationKind = "empty_patch" | "error" | "not_tested" | "infrastructure" | "tests_failed";

/**
 * One thing that happened in a run.
 */
export type Event = { 
/**
 * Unique within the run. It comes from the event's identity in its source, never from its
 * content or round, so that it survives deriving the run again.
 */
id: string, 
/**
 * The round that the source recorded. Rounds that follow from a rule are not stored here.
 */
round?: number, 
/**
 * When it began.
 */
time?: Timestamp, duration_ms?: number, agent?: string, 
/**
 * The agent that started this one, if it is a subagent.
 */
parent_agent?: string, 
/**
 * Names one of several concurrent lines of work. An agent whose previous event had the
 * same branch is still in the same turn, whoever acted in between.
 */
branch?: string, 
/**
 * The ids of the events that this one is based on.
 */
sources?: Array<string>, 
/**
 * The position in the source's message list, from 0, where it has one.
 */
source_index?: number, origin: Origin, 
/**
 * Whether we inferred the event, because the source has no such record.
 */
derived?: boolean, } & ({ "type": "message" } & AgentMessage | { "type": "model_call" } & ModelCall | { "type": "tool_call" } & ToolCall | { "type": "state_read" } & StateRead | { "type": "state_write" } & StateWrite | { "type": "snapshot" } & Snapshot | { "type": "arbitration" } & Arbitration | { "type": "verification" } & Verification | { "type": "compaction" } & Compaction | { "type": "brake" } & BrakeTrip | { "type": "notice" } & Notice | { "type": "reminder" } & Reminder | { "type": "question" } & QuestionEvent | { "type": "tool_started" } & ToolStarted | { "type": "end" } & End);

/**
 * Some words of an event.
 */
export type EventExcerpt = { event: string, text: string, };

/**
 * Which text of an event is meant.
 */
export type EventPart = "task" | "prompt" | "user_words" | "input" | "tool_result" | "check" | "given_state" | "reply" | "reasoning" | "message" | "tool_request" | "tool_call" | "state_write" | "ruling" | "summary" | "history" | "snapshot";

/**
 * A tool call that a right run makes, by a benchmark's reference.
 */
export type ExpectedAction = { tool: string, 
/**
 * Fields that are left out may have any value.
 */
args: JsonValue, };

export type Experiment = { id: string, name: string, created: Timestamp, state: ExperimentState, 
/**
 * Why it stopped with trials left.
 */
reason: string | null, planned: number, done: number, budget: ExperimentBudget, 
/**
 * By every fork, finished or not, beyond the rounds that it kept.
 */
spent_usd: number | null, spent_tokens: number, runs: Array<ExperimentRun>, 
/**
 * The signature of the pattern that the arms should cure.
 */
pattern: string | null, 
/**
 * The control first.
 */
arms: Array<ArmResult>, trials: Array<ExperimentTrial>, };

/**
 * One thing to try.
 */
export type ExperimentArm = { name: string, 
/**
 * Fields of a fork request, laid over the shared ones. Brakes and other maps go key by key.
 */
changes: ForkRequest, 
/**
 * Added to the end of each agent's system prompt, which may differ from run to run.
 */
add_prompt?: string, };

/**
 * What all of an experiment's forks may spend together, beyond the rounds that they keep.
 */
export type ExperimentBudget = { usd?: number | null, tokens?: number | null, };

export type ExperimentPreview = { runs: number, 
/**
 * The runs, with their fork points.
 */
parents: Array<ExperimentRun>, 
/**
 * The control first.
 */
arms: Array<string>, samples: number, trials: number, 
/**
 * If each fork went as its parent did. `None` if a model has no known price.
 */
estimated_usd: number | null, 
/**
 * What prompt caches take off that, if they serve the forks as they served the parents.
 */
cache_saving_usd: number, estimated_tokens: number, budget: ExperimentBudget, concurrency: number, 
/**
 * The commands that the forks run.
 */
commands: Array<string>, caveats: Array<string>, 
/**
 * Why it cannot start as it is. Empty if it can.
 */
blockers: Array<string>, };

export type ExperimentRequest = { runs?: Array<string>, 
/**
 * Chooses the runs, if none is named.
 */
filter?: RunFilter, 
/**
 * The signature of a pattern. Some of the runs that have it are forked, and the results say
 * how often it came back.
 */
pattern?: string, 
/**
 * How many runs with the pattern are forked; 5 unless set.
 */
pattern_runs?: number, 
/**
 * Just before the pattern, or else the start, unless it is set.
 */
at?: ForkPoint, 
/**
 * What every fork has, the control's too.
 */
shared?: ForkRequest, 
/**
 * A control, which changes nothing, is added before these.
 */
arms: Array<ExperimentArm>, 
/**
 * Forks for each run and arm; 3 unless set.
 */
samples?: number, 
/**
 * Twice the estimate, unless it is set.
 */
budget?: ExperimentBudget, 
/**
 * Forks at a time; 2 unless set.
 */
concurrency?: number, name?: string, };

export type ExperimentRun = { id: string, 
/**
 * Missing if the run was deleted.
 */
name: string | null, 
/**
 * The last round that its forks keep.
 */
at: number | null, };

export type ExperimentState = "running" | "stopped" | "finished";

export type ExperimentTrial = { parent: string, 
/**
 * A position in `arms`.
 */
arm: number, sample: number, state: TrialState, 
/**
 * The latest fork for it.
 */
run: string | null, status: Status | null, };

/**
 * A run that `retention_days` deleted. Its name is not kept, since that can quote its task.
 */
export type ExpiredRun = { id: string, source: string | null, deleted: Timestamp, };

export type ExportFormat = "native" | "otlp" | "parquet" | "csv";

export type ExportRequest = { runs: Array<string>, format?: ExportFormat, 
/**
 * Which table, for Parquet and CSV.
 */
table?: ExportTable, 
/**
 * Left out, secrets are hidden. `true` hides e-mail addresses too, and `false` hides nothing.
 */
redact?: boolean, 
/**
 * For the trace format: write version 1, in which each model call has its whole input.
 */
full_inputs?: boolean, };

export type ExportTable = "runs" | "rounds" | "events" | "reviews" | "patterns" | "occurrences" | "costs";

/**
 * The values that the filters can take, over all runs, up to 200 of each.
 */
export type Facets = { statuses: Array<Status>, models: Array<string>, agents: Array<string>, formats: Array<string>, batches: Array<string>, 
/**
 * The folders and services of the runs that are in no batch.
 */
sources: Array<string>, tags: Array<string>, findings: Array<FindingKind>, };

export type FailureReason = { reason: string, runs: number, };

export type FileChange = { path: string, status: FileStatus, basis: DiffBasis, 
/**
 * The hunks of a unified diff, without a header.
 */
diff: string | null, lines_added: number | null, lines_removed: number | null, 
/**
 * All that the file holds, where that is known.
 */
content: string | null, 
/**
 * Whether it looks like a throwaway file that was left behind.
 */
stray: boolean, 
/**
 * Whether it lies outside the run's folder, and so outside the patch.
 */
outside: boolean, 
/**
 * The steps of the edits that were applied.
 */
steps: Array<number>, rejected_edits: number, };

export type FileStatus = "added" | "modified" | "deleted" | "unchanged";

export type FindStepsQuery = { q: string, };

export type Finding = { kind: FindingKind, 
/**
 * The kind in a few words.
 */
title: string, severity: Severity, 
/**
 * The kind and its subject, without paths, ids and numbers, so that it matches across runs.
 */
signature: string, 
/**
 * Whether it reports repetition without progress.
 */
is_loop: boolean, message: string, 
/**
 * Where it began.
 */
round: number, last_round: number, agent: string | null, 
/**
 * The ids of the events that prove it: the first and the last, where there are many.
 */
events: Array<string>, 
/**
 * The positions of the same events.
 */
steps: Array<number>, 
/**
 * How many separate times this kind of thing happened. The worst is described.
 */
occurrences: number, 
/**
 * What was spent on it, where that can be told.
 */
cost_usd: number | null, cost_basis: CostBasis, tokens: number | null, remedy: Remedy, 
/**
 * Other findings with the same cause.
 */
also: Array<Symptom>, };

/**
 * Causes come before their symptoms. Of two equally severe findings, the earlier kind is
 * ranked first.
 */
export type FindingKind = "weakened_tests" | "faked_tool_call" | "wrong_action" | "stale_write" | "duplicate_write" | "draft_as_fact" | "debug_as_data" | "stale_read" | "lost_in_compaction" | "repeated_failure" | "oscillation" | "cycling_calls" | "repeated_call" | "endless_review" | "plateau" | "stall" | "echo" | "repeated_message" | "degenerate_reply" | "success_after_failure" | "unsupported_claim" | "open_dispute" | "repeated_escalation" | "cut_reply" | "rejected_reply" | "missing_tool" | "unchecked_edits" | "model_error" | "unanswered_message" | "unverified_success" | "huge_tool_result" | "bloated_context" | "stray_files" | "no_final_reply";

/**
 * Where a forked program, or the check of a trace, runs.
 */
export type FolderChoice = "saved" | "today" | "in_place";

export type FolderOffer = { name: string, path: string, };

export type FolderRequest = { path: string, };

export type FollowUp = "consult" | "escalate";

export type ForkAgent = { agent: string, recorded_model: string | null, 
/**
 * The model that the fork asks, if it can tell.
 */
model: string | null, 
/**
 * The recorded system prompt, to be edited.
 */
prompt: string | null, 
/**
 * The estimated size of its first request.
 */
context_tokens: number, context_window: number | null, };

export type ForkCaveat = { kind: ForkCaveatKind, text: string, };

export type ForkCaveatKind = "adapted" | "carried_on" | "changed_files" | "command_not_run" | "consent" | "does_not_fit" | "dropped_tools" | "edited" | "folder" | "inferred_tools" | "model" | "nothing_follows" | "outcome" | "partial_context" | "price" | "rebuilt" | "recorded_turns" | "scripted" | "secrets_hidden" | "side_effects" | "state" | "subagents" | "tools" | "unkept_files" | "unseen_calls" | "unused" | "user_turns" | "verify" | "workspace";

/**
 * New text for a message, a tool's result or a model's reply.
 */
export type ForkEdit = { event: string, text: string, };

/**
 * What the fork would spend if it went as the parent did.
 */
export type ForkEstimate = { model_calls: number, input_tokens: number, output_tokens: number, 
/**
 * Without a prompt cache. `None` if a model has no known price, or if all that may be paid
 * for is unseen.
 */
cost_usd: number | null, 
/**
 * What a prompt cache takes off that, if it serves the fork as it served the parent.
 */
cache_saving_usd: number, 
/**
 * Whether the program may also pay for calls that the recorder does not see or replay.
 */
is_partial: boolean, };

export type ForkKind = "trace" | "program" | "checkpoint" | "native" | "loop";

/**
 * Where a fork stops whatever happens. A brake of the same kind takes a limit's place.
 */
export type ForkLimits = { 
/**
 * The last round that may run.
 */
max_rounds: number, 
/**
 * On top of what the kept rounds spent.
 */
new_tokens: number, 
/**
 * On top of what the kept rounds spent. `None` if no model has a known price.
 */
new_cost_usd: number | null, };

export type ForkMoment = "stall" | "end";

/**
 * Where a fork left its parent.
 */
export type ForkOrigin = { run: string, 
/**
 * The last round that was kept whole.
 */
at: number, 
/**
 * The model call that the fork starts before, if it was not made at a snapshot.
 */
at_event?: string, 
/**
 * How many of the fork's first events are the parent's.
 */
inherited_events: number, };

/**
 * The last round that is kept. A shorter run is forked at its end.
 */
export type ForkPoint = number | ForkMoment;

export type ForkPreview = { kind: ForkKind, 
/**
 * What this kind of fork does, in a sentence.
 */
summary: string, 
/**
 * The last round that is kept whole.
 */
at: number, at_event: string | null, name: string, agents: Array<ForkAgent>, estimate: ForkEstimate, 
/**
 * The brakes that apply: those asked for, and the parent's others.
 */
brakes: { [key in string]: JsonValue }, on_brake: BrakeAction, limits: ForkLimits, 
/**
 * What the fork cannot reproduce, or has to change.
 */
caveats: Array<ForkCaveat>, 
/**
 * Why the fork cannot start as it is. Empty if it can.
 */
blockers: Array<ForkCaveat>, 
/**
 * The command that the fork runs or, for an imported trace, would run with consent.
 */
command: string | null, 
/**
 * The command whose exit status decides the outcome, asked for or inherited.
 */
check: string | null, 
/**
 * The guards that this run can have, as the request sets them.
 */
guards: Array<GuardSwitch>, 
/**
 * Models that only this run has: the scripted ones of its loop file.
 */
models: Array<string>, 
/**
 * The forks that its loop file, or its executor, proposes.
 */
suggestions: Array<ForkSuggestion>, 
/**
 * The coding agent that could go on with this run itself, if it is installed.
 */
native_agent: string | null, };

/**
 * Where to fork a run and what to change. Every field but the fork point may be left out.
 */
export type ForkRequest = { 
/**
 * Keep rounds 1 to this one.
 */
at?: number, 
/**
 * Keep everything before this model call instead.
 */
at_event?: string, 
/**
 * `PROVIDER/NAME`, for every agent that `agent_models` leaves out.
 */
model?: string, agent_models?: { [key in string]: string }, 
/**
 * By setting, over the parent's; `null` takes one away. Kept rounds and their spend count.
 */
brakes?: { [key in string]: JsonValue }, 
/**
 * The parent's, unless it is set.
 */
on_brake?: BrakeAction, 
/**
 * Guards to turn on, set or turn off, over the parent's. The preview lists those that the run has.
 */
guards?: { [key in string]: JsonValue }, 
/**
 * New system prompts, by agent. `*` stands for every agent.
 */
prompts?: { [key in string]: string }, edits?: Array<ForkEdit>, on_miss?: OnMiss, 
/**
 * The longest reply to ask for.
 */
max_output_tokens?: number, name?: string, 
/**
 * A shell command whose exit status decides the outcome.
 */
verify?: string, 
/**
 * How long the check may take. The default is the parent's, or else an hour.
 */
verify_timeout_ms?: number, 
/**
 * Fork the trace alone, even though its program could run again.
 */
trace_only?: boolean, folder?: FolderChoice, 
/**
 * Consent to run a command that came in with an imported trace.
 */
allow_command?: boolean, 
/**
 * Go on without the tools that only the parent's provider has.
 */
drop_tools?: boolean, 
/**
 * Resume a LangGraph run from its checkpoints.
 */
graph?: GraphEntry, 
/**
 * Have Claude Code or Codex itself go on with the session.
 */
native?: NativeFork, };

export type ForkSuggestion = { title: string, request: ForkRequest, };

export type FoundSteps = { steps: Array<number>, 
/**
 * Whether there may be more.
 */
more: boolean, };

/**
 * What the first writer of a claim had before it.
 */
export type GivenInputs = { 
/**
 * The start of each of the newest inputs, oldest first.
 */
passages: Array<RunPlace>, 
/**
 * How many messages the recorded input has. Without one, the passages are inferred from
 * what was said to the writer before.
 */
recorded_messages: number | null, complete: boolean, 
/**
 * The model call in which the claim was written, before which a fork can start.
 */
model_call: string | null, 
/**
 * The first model call after it. A fork that starts before this can edit the claim unread.
 */
next_call: string | null, };

export type GraphCheckpoint = { database: string | null, thread_id: string | null, checkpoint_id: string, 
/**
 * The nodes that run next.
 */
next: Array<string>, };

/**
 * The user's own LangGraph graph.
 */
export type GraphEntry = { 
/**
 * `module:name`, where `name` is a graph or a function that returns one.
 */
entry: string, 
/**
 * The interpreter that has the graph's packages. The default is `python3`.
 */
python?: string, 
/**
 * The folder from which the module is imported. The default is the current one.
 */
folder?: string, 
/**
 * The checkpoint database, if it has moved since it was imported.
 */
database?: string, 
/**
 * Changes to the state, which go through the graph's reducers.
 */
state?: { [key in string]: JsonValue }, };

/**
 * A run with several models, batches, agents or tags is in the group of each.
 */
export type GroupBy = "model" | "batch" | "agent" | "source" | "format" | "tag" | "brake";

export type GroupQuery = { by?: GroupBy, };

/**
 * One guard, as forms and help texts describe it.
 */
export type GuardSwitch = { key: string, kind: "flag" | "count" | "share" | "text" | "list", description: string, 
/**
 * What it is set to. `null`, `false` and an empty list are off.
 */
value: JsonValue, };

/**
 * Cross-validation: each run is scored with brakes that were chosen without any trial of its task.
 */
export type HeldOut = { score: Score, successes: number, saved_share: Interval | null, 
/**
 * The share of successes that were lost.
 */
loss_share: Interval | null, 
/**
 * The brakes that were chosen with each fold left out.
 */
choices: Array<{ [key in string]: JsonValue }>, };

/**
 * A long pause between steps. It lasted `idle_ms`, and takes up `start` to `end` on the axis.
 */
export type IdleGap = { start: number, end: number, idle_ms: number, };

export type ImportProblem = { path: string, line: number | null, message: string, };

export type ImportRequest = { paths: Array<string>, batch?: string, };

export type Imported = { 
/**
 * Ids, in file order.
 */
runs: Array<string>, problems: Array<ImportProblem>, };

/**
 * All counts are 0 while nothing is being indexed.
 */
export type IndexProgress = { runs_done: number, runs: number, 
/**
 * Of the long runs that are being read now.
 */
events_done: number, events: number, };

export type Info = { version: string, 
/**
 * The data folder.
 */
home: string, 
/**
 * Where exporters reach this process at the usual OTLP port, if it holds that port.
 */
otlp_origin: string | null, };

/**
 * A figure with its 95% interval.
 */
export type Interval = { value: number, low: number, high: number, };

export type JsonValue = number | string | boolean | Array<JsonValue> | { [key in string]: JsonValue } | null;

export type JudgeRequest = { model: string, 
/**
 * Sends nothing: gives the stored answers, and the price of the rest.
 */
dry_run?: boolean, budget?: ExperimentBudget, };

export type JudgedDiagnosis = { judge: Opinion, findings: Array<Finding>, 
/**
 * The steps at which the high and medium findings began.
 */
suspects: Array<Suspect>, 
/**
 * The state in which the run ended. It is given only if there are no suspects.
 */
known: EndState | null, };

export type KeyChange = { key: string, kind: ChangeKind, before: JsonValue | null, after: JsonValue | null, 
/**
 * Whether the state-change rate leaves this key out.
 */
ignored: boolean, };

export type KeyHistory = { total: number, writes: Array<KeyWrite>, };

export type KeyRequest = { key: string, };

/**
 * One write to a key, or a snapshot that shows it changed.
 */
export type KeyWrite = { 
/**
 * The event's position in the run.
 */
index: number, event: string, round: number, agent: string | null, 
/**
 * Absent where a snapshot no longer has the key.
 */
value: JsonValue | null, 
/**
 * How many writes the key had accepted, this one included.
 */
version: number, based_on: number | null, kind: string | null, 
/**
 * Why the write was refused.
 */
rejected: string | null, 
/**
 * Whether the key held something else before.
 */
changed: boolean, };

/**
 * A count of the population, or of a configuration's score.
 */
export type LabCount = "successes" | "failures" | "claimed_successes" | "unknown" | "stopped" | "successes_lost" | "claimed_successes_lost" | "unknown_stopped" | "unjudged_runs";

/**
 * A lane of the timeline, for an agent or another participant. Subagents follow their parent.
 */
export type Lane = { name: string, parent: string | null, depth: number, 
/**
 * The user is not an agent, and neither is a name that only runs tools or checks.
 */
is_agent: boolean, totals: Totals, };

export type LastWords = { step: number, round: number, agent: string | null, 
/**
 * The start of the reply.
 */
text: string, };

export type LimitQuery = { limit?: number, };

export type LinkBasis = "matched" | "declared" | "declared_and_matched" | "confirmed" | "judged";

export type LinkRole = "premise" | "exposure" | "origin" | "use" | "echo";

/**
 * What an executing run is doing at this moment.
 */
export type LiveRun = { 
/**
 * Whether a process is executing it.
 */
has_owner: boolean, question: Question | null, partial: PartialReply | null, can_resume: boolean, 
/**
 * What the run has said about itself since it began, such as settings that were left out.
 */
notices: Array<string>, 
/**
 * What a loop file's run is doing. Other runs have none.
 */
activity: LoopActivity | null, 
/**
 * The final reply of a loop file's run that has ended.
 */
reply: string | null, 
/**
 * The folder in which a loop file's run works, if it holds anything.
 */
workspace: string | null, };

export type LocateRunQuery = { locate?: string, };

/**
 * What to locate in a run: an event's id, or else a step, or else a round's first model call or
 * message.
 */
export type LocateStepQuery = { event?: string, step?: number, round?: number, };

export type Location = { step: number, id: string, round: number, 
/**
 * The step's row in the transcript, or the next row if the filter hides the step.
 */
row: number, 
/**
 * Where the step begins on the round axis.
 */
position: number, };

export type LoopActivity = "created" | "running" | "waiting_for_tool" | "waiting_for_person" | "ended";

/**
 * In the trace format, marks stand beside the event's other fields.
 */
export type Marks = { 
/**
 * Message: the name of the loop's input that it carries.
 */
name?: string, 
/**
 * Message or write: where the input, or the written value, comes from.
 */
source?: string, 
/**
 * Message: the hash of the input's text.
 */
hash?: string, 
/**
 * Message: the key of the question that it answers.
 */
question?: string, 
/**
 * Message: it passes on the reply of the model call that is its first source.
 */
is_reply?: boolean, 
/**
 * Model call or message: why it was made, if not as a step of the agent's turn.
 */
purpose?: CallPurpose, 
/**
 * Model call: the user wrote the reply when forking.
 */
edited?: boolean, 
/**
 * Model call: a script in the loop file wrote the reply.
 */
scripted?: boolean, 
/**
 * Model call: the model whose prices apply, if a script or a fallback model answered.
 */
priced_as?: string, 
/**
 * Model call: a tokenizer's count of the input, if the server reported none.
 */
estimated_input_tokens?: number, 
/**
 * Model call: a tokenizer's count of the reply, if the server reported none.
 */
estimated_output_tokens?: number, 
/**
 * Model call: the reply failed part way, so the agent never received it.
 */
unfinished?: boolean, 
/**
 * Model call: the provider's id for the reply.
 */
response_id?: string, 
/**
 * Tool call: what the tool logged. No model is shown this.
 */
log?: string, 
/**
 * Tool call: what the model was shown in place of an answer that was too large.
 */
shown?: string, 
/**
 * Tool call: the workspace file that holds that whole answer.
 */
spilled_to?: string, 
/**
 * Tool call: who made up the answer in a fork.
 */
answered_by?: AnsweredBy, 
/**
 * Write: the quotation from `source` that supports the value.
 */
evidence?: string, 
/**
 * Write: the gate or a ruling accepted it as a fact or a decision.
 */
checked?: boolean, 
/**
 * Write: the content of a file that is binary or large. The value holds only its hash.
 */
base64?: string, 
/**
 * Write: the file is executable.
 */
executable?: boolean, 
/**
 * Snapshot: the run stopped before the round was over.
 */
partial?: boolean, 
/**
 * Snapshot: where LangGraph can resume from this state.
 */
checkpoint?: GraphCheckpoint, 
/**
 * Arbitration: why the arbiter gave no verdict.
 */
undecided?: string, 
/**
 * Verification: the patterns of the files that the check relies on.
 */
relies_on?: Array<string>, 
/**
 * Verification: those of these files that had been changed.
 */
tampered?: Array<string>, 
/**
 * Compaction: the open tasks, disputes and problems, which are kept beside the summary.
 */
open_items?: string, 
/**
 * Notice: how many requests the recorder forwarded without recording them, by endpoint.
 */
requests?: { [key in string]: number }, 
/**
 * End: the loop's final reply to its user.
 */
reply?: string, 
/**
 * End: the round with the highest score.
 */
best_round?: number, 
/**
 * End: how many of a pipeline's stages succeeded.
 */
outcome?: PipelineOutcome, 
/**
 * The id of the parent's event that a fork replayed as this one.
 */
replayed_from?: string, 
/**
 * It was replayed after the fork had diverged from its parent, so it may no longer fit.
 */
reused_after_parting?: boolean, 
/**
 * A recorded program posted it to the recorder.
 */
posted?: boolean, };

export type Metrics = { run: string, rounds: Array<RoundMetrics>, 
/**
 * The whole run, inherited rounds included.
 */
totals: Totals, 
/**
 * `None` where the trace numbers its rounds.
 */
rule: RoundRule | null, state_basis: StateBasis, escalation_basis: EscalationSource, ignored_keys: Array<string>, };

export type ModelCall = { model?: string, input?: Array<ChatMessage>, 
/**
 * Whether the model was given more than `input` holds, such as a system prompt that the
 * source does not record.
 */
input_partial?: boolean, output?: ChatMessage, 
/**
 * Sampling settings, such as `temperature`.
 */
params?: { [key in string]: JsonValue }, 
/**
 * The schemas of the tools on offer, in any provider's shape.
 */
tools?: JsonValue, usage?: Usage, cost_usd?: number, 
/**
 * Why the call failed or was cut short.
 */
error?: string, };

/**
 * How a coding agent's own program goes on with its session.
 */
export type NativeFork = { 
/**
 * Arguments for the program, such as its permissions.
 */
args?: Array<string>, 
/**
 * The commit that the session began on. The default is the one that its log names.
 */
commit?: string, 
/**
 * Where the project is today. The default is where the session ran.
 */
folder?: string, };

export type NextStepQuery = { from: number, backwards?: boolean, };

/**
 * Something that the reader of a run should know about the record itself, such as lost data.
 */
export type Notice = { kind: string, text: string, };

/**
 * What happens when the recording has no answer.
 */
export type OnMiss = "ask" | "simulate" | "live";

export type Opinion = { model: string, 
/**
 * To be shown with anything that the model said.
 */
label: string, 
/**
 * What it made of the claims that the rules could not ground, the worst first.
 */
claims: Array<ClaimOpinion>, 
/**
 * What it said, where its quotation is in the trace.
 */
remarks: Array<Remark>, 
/**
 * What it said with a quotation that is not. None of this was used.
 */
discarded: Array<Remark>, 
/**
 * Whether it was shown only a part of the run.
 */
abridged: boolean, calls: number, usage: Usage, 
/**
 * What those calls cost by the price list, if there were any and the model has a price.
 */
cost_usd: number | null, 
/**
 * How many answers were stored ones, and cost nothing.
 */
reused: number, unasked: Unasked, };

/**
 * How an event came to be.
 */
export type Origin = "recorded" | "replayed" | "simulated" | "live";

export type OutcomeBasis = "verified" | "labelled" | "claimed" | "unknown";

/**
 * A column that may hold the outcomes.
 */
export type OutcomeColumn = { name: string, 
/**
 * Its first values.
 */
examples: Array<string>, };

export type OutcomeFile = { text: string, column?: string, };

export type OutcomeProblem = { 
/**
 * The run as the file names it.
 */
run: string, message: string, };

export type OutcomeQuery = { column?: string, };

export type OutcomeReport = { 
/**
 * The ids of the runs that were labelled.
 */
runs: Array<string>, 
/**
 * The column that named the runs: its heading, or its number from 1.
 */
run_column: string, 
/**
 * The columns that the outcomes were read from. There are several only where they agree.
 */
columns: Array<string>, 
/**
 * How many other runs of their batches still have no checked or labelled outcome.
 */
without_outcome: number, 
/**
 * The entries that were left out.
 */
problems: Array<OutcomeProblem>, };

/**
 * A piece of a text. The pieces in order make the whole text.
 */
export type OverlapSpan = { text: string, 
/**
 * Whether the three rounds before had these words.
 */
repeated: boolean, };

/**
 * A question about each run, which a model answers with yes or no.
 */
export type OwnQuestion = { question: string, judge: JudgeRequest, };

/**
 * Which part of a long list is wanted.
 */
export type PageQuery = { offset?: number, limit?: number, };

/**
 * The mean over the tasks that have the figure in both batches.
 */
export type PairedFigure = { a: number, b: number, 
/**
 * One task is too few for an interval.
 */
difference: Interval | null, 
/**
 * Whether the interval leaves out zero.
 */
is_clear: boolean, tasks: number, };

export type Parent = { run: string, at: number, };

/**
 * A piece of a message, as recorded: `{type: "text", text}`, `{type: "image_url", image_url:
 * {url}}`, or a kind that we only carry along.
 */
export type Part = JsonValue;

/**
 * A reply that is still arriving.
 */
export type PartialReply = { agent: string, model: string, text: string, 
/**
 * Why it is held up, if it is.
 */
wait: Wait | null, };

export type Pattern = { 
/**
 * A kind of finding, `tool_error` or `question`.
 */
kind: string, signature: string, title: string, 
/**
 * Whether it stands for several signatures, some of which may also have rows of their own.
 */
is_group: boolean, 
/**
 * The runs that have it, and how many of those failed and succeeded.
 */
runs: number, failed: number, succeeded: number, times: number, 
/**
 * The share of the failed runs that have it.
 */
rate_in_failed: Interval | null, rate_in_succeeded: Interval | null, 
/**
 * How often luck alone would make it this much more common in failures.
 */
chance: number | null, 
/**
 * The same, given how many patterns were looked at.
 */
adjusted_chance: number | null, 
/**
 * Whether it is clearly more common in failures. Only an experiment shows that it causes them.
 */
explains_failure: boolean, evidence: PatternEvidence, 
/**
 * The evidence in words.
 */
verdict: string, 
/**
 * What was spent on it. Patterns overlap, so their costs do not add up.
 */
cost_usd: number | null, cost_basis: CostBasis, advice: string, 
/**
 * From different tasks, those of failed runs first.
 */
examples: Array<PatternExample>, 
/**
 * Given if it is a model's opinion, and to be shown with it.
 */
opinion: string | null, };

export type PatternChange = { kind: string, signature: string, title: string, 
/**
 * The share of runs that have it. Whether that is clear allows for the number of patterns.
 */
rate: PairedFigure, };

export type PatternEvidence = "explains" | "unclear" | "as_common_in_successes" | "unjudged";

export type PatternExample = { run: string, name: string, standing: Standing, step: number, round: number, message: string, };

export type PatternReport = { 
/**
 * What the question cost, and what is left to ask.
 */
judge: Opinion | null, 
/**
 * The answer, in a sentence or two.
 */
summary: string, runs: number, tasks: number, failed: number, succeeded: number, 
/**
 * The runs with no outcome, or only the agent's word for a success.
 */
unjudged: number, 
/**
 * The failed runs that have no pattern that explains failure.
 */
unexplained: number, 
/**
 * The strongest evidence first, and then the costliest.
 */
patterns: Array<Pattern>, 
/**
 * How the failed runs ended or were judged, the commonest first.
 */
failure_reasons: Array<FailureReason>, costs: CostSplit, 
/**
 * What was left out, and what limits the answer.
 */
notes: Array<string>, };

export type PatternRequest = { choice?: RunChoice, ask?: OwnQuestion, };

export type PipelineOutcome = "success" | "partial" | "failure";

/**
 * The runs as they were recorded.
 */
export type Population = { runs: number, tasks: number, 
/**
 * What these runs count as a round.
 */
rounds: RoundBasis | null, 
/**
 * Successes confirmed by a check or by the user's label.
 */
successes: number, claimed_successes: number, failures: number, unknown: number, cost_usd: number | null, cost_basis: CostBasis, 
/**
 * Recorded, or else counted from the text.
 */
tokens: number | null, tokens_estimated: boolean, worst_run_usd: number | null, share_of: ShareOf, };

export type Preset = { name: string, brakes: { [key in string]: JsonValue }, 
/**
 * What its brakes count as a round. If unset, each run's own rule applies.
 */
rounds: RoundBasis | null, 
/**
 * What it is for. For a built-in one, how it differs from the rule that it is named after.
 */
note: string | null, built_in: boolean, };

export type PresetRequest = { brakes: { [key in string]: JsonValue }, rounds?: RoundBasis, note?: string, 
/**
 * `false` refuses a name that is taken.
 */
replace?: boolean, };

/**
 * A server that the user added, or a built-in one at another address.
 */
export type ProviderConfig = { api: "openai" | "anthropic" | "responses" | "gemini" | "azure" | "azure-responses", base_url: string, 
/**
 * The name of the environment variable that holds the key.
 */
key_env?: string, };

export type ProviderInfo = { name: string, 
/**
 * Without any password or query.
 */
base_url: string, has_key: boolean, 
/**
 * Whether the server takes no request without a key.
 */
needs_key: boolean, key_env: string | null, };

/**
 * Something that a run cannot go on without.
 */
export type Question = { 
/**
 * An answer names this, so that it cannot reach a later question.
 */
id: string, agent: string, 
/**
 * The question in words.
 */
text: string, topic: QuestionTopic, };

/**
 * The run waits for a person's answer.
 */
export type QuestionEvent = { 
/**
 * The answering message repeats this in its `question` mark.
 */
question: string, text: string, 
/**
 * Whether a fork that asks the same question may reuse the answer.
 */
reusable?: boolean, };

export type QuestionTopic = { "kind": "tool_result", tool: string, args: JsonValue, } | { "kind": "brake", brake: string, } | { "kind": "replay_miss", field: string, recorded: string, sent: string, } | { "kind": "person" };

export type ReadEffect = { 
/**
 * What was read: a file, a command line, or a tool with its arguments.
 */
subject: string, paths: Array<string>, 
/**
 * What a search looked for.
 */
query?: string, 
/**
 * Whether it found nothing.
 */
empty: boolean, 
/**
 * How much of the answer was new to the run, from 0 to 1.
 */
new_share?: number, };

/**
 * What a model thought before it answered.
 */
export type Reasoning = { text: string, 
/**
 * The provider's signature on the text, which only the model that wrote it accepts.
 */
signature?: string, 
/**
 * Reasoning that the provider returned only in encrypted form.
 */
encrypted?: string, };

export type Receiver = { 
/**
 * The port that exporters send to over HTTP, unless that is switched off.
 */
port: number | null, 
/**
 * Its address, if this process holds it.
 */
origin: string | null, 
/**
 * The same for gRPC.
 */
grpc_port: number | null, grpc_origin: string | null, };

export type Recipients = string | Array<string>;

export type Recommendation = { 
/**
 * It always bounds rounds, time, tokens per round and cost.
 */
brakes: { [key in string]: JsonValue }, 
/**
 * What its brakes count as a round.
 */
rounds: RoundBasis | null, verdict: RecommendationVerdict, 
/**
 * The verdict as a sentence or two.
 */
message: string, 
/**
 * The share of successes that the user accepts losing.
 */
max_loss: number, 
/**
 * Missing where there are too few runs.
 */
held_out: HeldOut | null, enforcement: Array<Enforcement>, 
/**
 * The share saved on these runs without the brakes that neither the recorder nor the framework
 * can enforce. Missing where that makes no difference.
 */
enforceable_saved_share: number | null, 
/**
 * The command that enforces the brakes in Claude Code or Codex.
 */
hook_command: string | null, stopped: number, 
/**
 * Successes by a check or by the user's label, stopped before they had passed.
 */
successes_lost: number, 
/**
 * The same, where only the agent says that it succeeded.
 */
claimed_successes_lost: number, 
/**
 * Stopped runs whose outcome is not known.
 */
unknown_stopped: number, 
/**
 * Runs with too little data for one of the brakes, as when a model has no price.
 */
unjudged_runs: number, saved_usd: number | null, cost_basis: CostBasis, saved_share: number | null, saved_share_of: ShareOf, saved_tokens: number | null, saved_ms: number | null, 
/**
 * What the most expensive run would have cost.
 */
worst_run_usd: number | null, };

export type RecommendationVerdict = "helps" | "risky" | "nothing_helps" | "too_few_runs";

/**
 * Numbers of records by their kind. Where one record holds a whole run, its entries are counted.
 */
export type RecordCounts = { 
/**
 * They gave events, or details of events.
 */
read: Record<string, number>, 
/**
 * Their kind is known, and is left out on purpose.
 */
skipped: Record<string, number>, 
/**
 * They were not understood, so the run may lack what they say.
 */
unknown: Record<string, number>, };

export type RecorderReach = "yes" | "partly" | "no";

export type Remark = { kind: RemarkKind, reason: string, quote: string, 
/**
 * Where the quotation stands in the trace.
 */
place: RunPlace | null, };

export type RemarkKind = "suspect" | "invention" | "rewording" | "answer";

/**
 * What would have helped.
 */
export type Remedy = { advice: string, 
/**
 * Brake settings that trip on this run.
 */
brakes: { [key in string]: JsonValue } | null, 
/**
 * What those brakes would have done.
 */
what_if: WhatIf | null, 
/**
 * A guard that a fork of this run can switch on.
 */
guard: string | null, 
/**
 * The setting for that guard.
 */
guard_value: JsonValue | null, 
/**
 * The last snapshot before the trouble, if the run can be forked.
 */
fork_at: number | null, };

/**
 * Text that the runner adds to the context of some agents.
 */
export type Reminder = { guard: ReminderKind, to?: Recipients, text: string, 
/**
 * What a tripped brake requires before the agent continues.
 */
then?: FollowUp, };

export type ReminderKind = "north_star" | "brake" | "escalate" | "consult" | "reframe" | "timeout" | "pause" | "arbitration";

export type ReplaceQuery = { replace?: boolean, };

export type Replacement = { old: string, new: string, 
/**
 * Whether every occurrence is replaced.
 */
all: boolean, };

export type ReportFormat = "html" | "svg" | "png";

export type ReportQuery = { format?: ReportFormat, 
/**
 * Left out, secrets are hidden. `true` hides e-mail addresses too, and `false` hides nothing.
 */
redact?: boolean, };

export type ReportRequest = { runs: Array<string>, format?: ReportFormat, 
/**
 * Left out, secrets are hidden. `true` hides e-mail addresses too, and `false` hides nothing.
 */
redact?: boolean, };

/**
 * Replaces a claim's review. With neither a decision nor a note, it removes the review.
 */
export type ReviewEdit = { decision?: ClaimDecision | null, note?: string | null, };

/**
 * A claim that needs a look, or any text that has a review.
 */
export type ReviewItem = { run: string, run_name: string, 
/**
 * The claim's id.
 */
id: string, text: string, 
/**
 * The event in which it first appeared.
 */
event: string, 
/**
 * Missing where reviewed text no longer traces to that event. It has its first uses only.
 */
claim: Claim | null, 
/**
 * Whether it is here only because it has a review.
 */
is_traced: boolean, review: ClaimReview | null, };

export type ReviewQuery = { state?: ReviewState, limit?: number, };

export type ReviewQueue = { 
/**
 * The most consequential first.
 */
items: Array<ReviewItem>, 
/**
 * These counts include what lies beyond the limit.
 */
open: number, confirmed: number, dismissed: number, 
/**
 * How many runs have been read for claims.
 */
runs_read: number, 
/**
 * How many are still to be read. Asking again carries on with them.
 */
runs_left: number, };

export type ReviewState = "open" | "confirmed" | "dismissed" | "all";

export type ReviewedChain = { review: ClaimReview | null, 
/**
 * What its first writer had been given. Absent where it began in a source.
 */
given: GivenInputs | null, 
/**
 * Oldest first. A very long chain is cut short; `reach` counts all of it.
 */
links: Array<ChainLink>, compactions: Array<ClaimSurvival>, 
/**
 * The walk back from the origin through passages that it may reword. None is confirmed.
 */
trail: Array<RewordingHop>, 
/**
 * Where that walk ended, if it left the origin.
 */
likely_origin: RunPlace | null, 
/**
 * Later passages that may reword the claim. None is confirmed.
 */
retellings: Array<RewordingCandidate>, 
/**
 * Comes from what is claimed and not from where, so it survives deriving the run again.
 */
id: string, text: string, kind: ClaimKind, verdict: ClaimVerdict, 
/**
 * Why it has this verdict, in a sentence. For `computed` it shows the sum.
 */
reason: string, 
/**
 * Where it first appeared: a source if it is grounded word for word, else its first writer.
 */
origin: RunPlace, 
/**
 * What it was checked against, where that is not the origin: the near miss of an `altered`
 * claim, or the tool call behind an action.
 */
evidence: RunPlace | null, 
/**
 * The words of a `doubtful` statement that are in none of its sources.
 */
uncovered: Array<string>, 
/**
 * The later events in which an agent wrote it, oldest first. Long lists are cut short.
 */
uses: Array<RunPlace>, reach: ClaimReach, };

export type ReviewedClaim = { review: ClaimReview | null, 
/**
 * Comes from what is claimed and not from where, so it survives deriving the run again.
 */
id: string, text: string, kind: ClaimKind, verdict: ClaimVerdict, 
/**
 * Why it has this verdict, in a sentence. For `computed` it shows the sum.
 */
reason: string, 
/**
 * Where it first appeared: a source if it is grounded word for word, else its first writer.
 */
origin: RunPlace, 
/**
 * What it was checked against, where that is not the origin: the near miss of an `altered`
 * claim, or the tool call behind an action.
 */
evidence: RunPlace | null, 
/**
 * The words of a `doubtful` statement that are in none of its sources.
 */
uncovered: Array<string>, 
/**
 * The later events in which an agent wrote it, oldest first. Long lists are cut short.
 */
uses: Array<RunPlace>, reach: ClaimReach, };

/**
 * Says that one passage retells another.
 */
export type Rewording = { earlier: EventExcerpt, later: EventExcerpt, 
/**
 * The model whose opinion this is. Without one, it is the reviewer's.
 */
judge?: string, };

export type RewordingCandidate = { 
/**
 * Where the passage first appeared.
 */
place: RunPlace, 
/**
 * How it reached the writer, if that was second-hand, as through a file.
 */
via: RunPlace | null, 
/**
 * From 0 to 1. It orders candidates, and is not a probability.
 */
score: number, reasons: Array<string>, };

export type RewordingEdit = { rewording: Rewording, 
/**
 * False takes an earlier confirmation back.
 */
confirmed: boolean, };

/**
 * One step back: a passage, and what its writer was given that it may retell.
 */
export type RewordingHop = { passage: RunPlace, 
/**
 * The likeliest first.
 */
candidates: Array<RewordingCandidate>, 
/**
 * Whether the first candidate is likely enough that the walk went on from it.
 */
followed: boolean, };

export type Role = "system" | "developer" | "user" | "assistant" | "tool";

export type RoundBasis = "call" | "turn" | "mixed";

/**
 * A figure that is not known is `None`, never zero.
 */
export type RoundMetrics = { round: number, 
/**
 * Keys changed over keys touched.
 */
state_change_rate: number | null, state_changes: number | null, 
/**
 * The changes that neither restore nor only reword an earlier value of their key.
 */
novel_changes: number | null, keys_touched: number | null, 
/**
 * The share of the round's distinct word sequences (shingles) that also occur in the three
 * rounds before.
 */
message_overlap: number | null, 
/**
 * The same figure for each agent that wrote something.
 */
agent_overlap: Array<AgentOverlap>, escalations: number | null, escalation_levels: EscalationLevels | null, 
/**
 * The round's largest model input, in recorded or else estimated tokens.
 */
context_tokens: number | null, 
/**
 * The round's last score.
 */
score: number | null, 
/**
 * Whether the round's last check passed.
 */
passed: boolean | null, messages: number, model_calls: number, tool_calls: number, tool_errors: number, 
/**
 * How many of the errors were inferred from their wording alone.
 */
derived_tool_errors: number, input_tokens: number | null, output_tokens: number | null, cache_read_tokens: number | null, cache_write_tokens: number | null, 
/**
 * Counted from the text of the calls that recorded no count.
 */
estimated_input_tokens: number | null, estimated_output_tokens: number | null, 
/**
 * Whether the source is known to have left tokens out, so that the counts are lower bounds.
 */
tokens_partial: boolean, cost_usd: number | null, cost_basis: CostBasis, 
/**
 * The calls whose model, tier or side call has no price.
 */
unpriced_calls: number, duration_ms: number | null, };

/**
 * How events fall into rounds where the source recorded none.
 */
export type RoundRule = "call" | "turn";

/**
 * What one run said and did in a round.
 */
export type RoundText = { 
/**
 * `None` if the run has no such round.
 */
text: string | null, 
/**
 * From the first run's text to this one's.
 */
diff: Array<DiffSpan>, };

/**
 * These runs, or else those that meet the filter, or else all runs.
 */
export type RunChoice = { runs?: Array<string>, filter?: RunFilter, 
/**
 * Whether to include forks. By default a filter leaves them out unless it names their parent,
 * since they repeat its first rounds.
 */
forks?: boolean, };

export type RunComparison = { runs: Array<Summary>, 
/**
 * The first round in which the runs did not all do the same. For two trials of one task, it
 * is the round of their first differing action.
 */
diverges_at: number | null, 
/**
 * The position of each run's first event that differs. A run that had stopped has none.
 */
first_different: Array<number | null>, rounds: Array<AlignedRound>, differences: Array<Difference>, 
/**
 * Each run's replies that were filtered, cut or discarded.
 */
spoilt_replies: Array<Array<SpoiltReply>>, 
/**
 * Given for two trials of one task that have tool calls, unless one is a fork of the other.
 */
actions: AlignedActions | null, };

export type RunDetail = { 
/**
 * Without its findings, which the diagnosis has.
 */
summary: Summary, header: RunHeader, step_count: number, 
/**
 * How many of the first steps are the parent's.
 */
inherited_steps: number, 
/**
 * The end of the time axis. A run without times has none.
 */
duration_ms: number | null, lanes: Array<Lane>, rule: RoundRule, 
/**
 * Whether the trace numbers its rounds, which then win over the rule.
 */
rounds_recorded: boolean, state_basis: StateBasis, escalation_basis: EscalationSource, ignored_keys: Array<string>, 
/**
 * Whether it has edits or checks.
 */
has_changes: boolean, 
/**
 * Whether it has counts of tests.
 */
has_tests: boolean, 
/**
 * What the user has set, for the run or its source.
 */
settings: Settings, 
/**
 * What is known to be missing or inferred.
 */
notices: Array<RunNotice>, 
/**
 * Why its benchmark failed it.
 */
evaluation: Evaluation | null, 
/**
 * What a waiting run asks.
 */
question: JsonValue | null, };

/**
 * A field that is left out is not changed. An empty name, note or batch, or the outcome `unknown`,
 * removes the user's own.
 */
export type RunEdit = { name?: string, tags?: Array<string>, note?: string, outcome?: EndStatus, batch?: string, };

/**
 * A run must meet every condition that is set.
 */
export type RunFilter = { 
/**
 * Words that must all be in the id, name, note, source, batches, tags, models or agents.
 */
q?: string, status?: Status, 
/**
 * How it counts in a success rate.
 */
outcome?: CountedAs, 
/**
 * Why it ended, on one line. With `…` at the end, how that begins.
 */
reason?: string, model?: string, agent?: string, format?: string, 
/**
 * A file or a service, or a folder for all that is in it.
 */
source?: string, 
/**
 * Any of these batches.
 */
batch?: string, 
/**
 * All of these tags. Of several with one key, such as `trial=0` and `trial=1`, any will do.
 */
tag?: string, task?: string, finding?: string, 
/**
 * The signature of a pattern that it has.
 */
pattern?: string, 
/**
 * The run that it was forked from.
 */
parent?: string, is_fork?: boolean, 
/**
 * The runs of one cohort: that named `cohort`, or else that of the runs with no such value.
 */
cohort_by?: GroupBy, cohort?: string, 
/**
 * Whether the list shows Claude Code's warm-ups among other runs.
 */
warm_ups?: boolean, 
/**
 * A date or a time, in UTC unless it says otherwise.
 */
since?: string, 
/**
 * The same. A date includes its whole day.
 */
until?: string, sort?: RunOrder, ascending?: boolean, };

export type RunHeader = { name?: string, task?: string, time?: Timestamp, 
/**
 * The brakes that the run had, by setting.
 */
brakes?: { [key in string]: JsonValue }, tags: Array<string>, 
/**
 * State keys that the state-change rate leaves out.
 */
ignore_keys: Array<string>, environment?: JsonValue, 
/**
 * The round rule, where the run fixed one at its start.
 */
rounds?: RoundRule, escalations: EscalationSource, parent?: ForkOrigin, 
/**
 * The calls that a right run makes. An empty list says that it changes nothing.
 */
expected_actions?: Array<ExpectedAction>, };

export type RunIds = { runs: Array<string>, };

/**
 * A loop file, and what to change in it for one run.
 */
export type RunLoopRequest = { 
/**
 * A loop file on this machine, or the folder that holds its `loop.toml`.
 */
path: string, name?: string, batch?: string, 
/**
 * For every agent.
 */
model?: string, on_brake?: BrakeAction, guards?: { [key in string]: JsonValue }, 
/**
 * Brakes such as `max_rounds=20`, `no_progress=3` or `max_cost=2`. `off` takes a preset's away.
 */
brakes?: BrakeList, 
/**
 * Names of presets, such as `openhands`. A later one wins, and `brakes` wins over them all.
 */
presets?: Array<string>, };

export type RunNotice = { step: number, kind: string, text: string, };

export type RunOrder = "added" | "time" | "name" | "status" | "rounds" | "cost" | "cost_since_progress" | "model" | "agent" | "source" | "batch" | "tag" | "findings";

export type RunPage = { 
/**
 * How many runs meet the filter.
 */
total: number, 
/**
 * How many runs there are.
 */
stored: number, 
/**
 * How many warm-ups meet the filter and are not listed.
 */
hidden_warm_ups: number, 
/**
 * The row of the run that `locate` named, if it is listed.
 */
position: number | null, rows: Array<RunRow>, facets: Facets, };

/**
 * A passage of a run.
 */
export type RunPlace = { event: string, 
/**
 * The event's position in the run.
 */
index: number, agent: string | null, round: number, source_index: number | null, part: EventPart, 
/**
 * The tool or the state key.
 */
label: string | null, quote: RunQuote, };

/**
 * The words in question, with the rest of their sentence.
 */
export type RunQuote = { before: string, text: string, after: string, };

export type RunRow = { 
/**
 * How many of its ancestors are listed above it.
 */
depth: number, id: string, name: string, format: string, status: Status, outcome_basis: OutcomeBasis, 
/**
 * Why the run ended, or why its benchmark failed it.
 */
reason: string | null, 
/**
 * Inherited rounds included.
 */
rounds: number, agents: Array<string>, 
/**
 * The main one first.
 */
models: Array<string>, inherited: Totals | null, parent: Parent | null, 
/**
 * The file or service that it came from.
 */
source: string | null, batches: Array<string>, 
/**
 * What trials of one task share: the benchmark's id, or else the task's text.
 */
task: string | null, tags: Array<string>, 
/**
 * The brakes that it ran under, as `setting=value`.
 */
brakes: Array<string>, note: string | null, 
/**
 * When it began, or else when it was stored.
 */
time: Timestamp, 
/**
 * The mean state-change rate of up to 24 stretches of rounds.
 */
sparkline: Array<number | null>, 
/**
 * The last round that brought something new, or may have. Going back to an earlier state is
 * not new. Unknown where no round has a figure.
 */
last_progress_round: number | null, 
/**
 * What was spent after that. A single closing round, in which the work is handed in, is not idle.
 */
cost_since_progress_usd: number | null, 
/**
 * The kinds of the run's findings. Unknown if the rules were not run.
 */
findings: Array<FindingKind> | null, messages: number, model_calls: number, tool_calls: number, tool_errors: number, 
/**
 * How many of the errors were inferred from their wording alone.
 */
derived_tool_errors: number, input_tokens: number | null, output_tokens: number | null, cache_read_tokens: number | null, cache_write_tokens: number | null, 
/**
 * Counted from the text of the calls that recorded no count.
 */
estimated_input_tokens: number | null, estimated_output_tokens: number | null, 
/**
 * Whether the source is known to have left tokens out, so that the counts are lower bounds.
 */
tokens_partial: boolean, cost_usd: number | null, cost_basis: CostBasis, 
/**
 * The calls whose model, tier or side call has no price.
 */
unpriced_calls: number, duration_ms: number | null, };

export type RunWhatIf = { id: string, name: string, status: Status, outcome_basis: OutcomeBasis, rounds: number, 
/**
 * The last round that would have run, or `None` if no brake trips.
 */
stop_round: number | null, brake: Brake | null, 
/**
 * The position of the first event that would not have happened.
 */
stop_index: number | null, 
/**
 * A brake that the trace has too little data for. It might have stopped the run, or stopped it
 * sooner.
 */
unjudged: Brake | null, 
/**
 * Only what the run itself spent counts. What a fork inherits is counted with its parent.
 */
saved_usd: number | null, saved_tokens: number | null, saved_ms: number | null, 
/**
 * How the saving in dollars was determined.
 */
cost_basis: CostBasis, 
/**
 * Whether the run's latest check had passed where it would have stopped.
 */
already_passed: boolean, 
/**
 * Whether the run succeeded, but would have been stopped before it did.
 */
success_lost: boolean, };

/**
 * Which runs a setting is for.
 */
export type Scope = "run" | "source";

/**
 * What one set of brakes would have done to the runs.
 */
export type Score = { stopped: number, 
/**
 * Successes by a check or by the user's label, stopped before they had passed.
 */
successes_lost: number, 
/**
 * The same, where only the agent says that it succeeded.
 */
claimed_successes_lost: number, 
/**
 * Stopped runs whose outcome is not known.
 */
unknown_stopped: number, 
/**
 * Runs with too little data for one of the brakes, as when a model has no price.
 */
unjudged_runs: number, saved_usd: number | null, cost_basis: CostBasis, saved_share: number | null, saved_share_of: ShareOf, saved_tokens: number | null, saved_ms: number | null, 
/**
 * What the most expensive run would have cost.
 */
worst_run_usd: number | null, };

export type SearchHit = { run: string, run_name: string | null, step: number, 
/**
 * The event's id.
 */
event: string, kind: string, agent: string | null, before: string, text: string, after: string, };

export type SearchRequest = { 
/**
 * A phrase. Its last word may be incomplete.
 */
q: string, 
/**
 * The one run to look in.
 */
run?: string, 
/**
 * The one batch to look in.
 */
batch?: string, limit?: number, };

export type SearchResults = { 
/**
 * From the newest run to the oldest, and within a run from its start.
 */
hits: Array<SearchHit>, 
/**
 * Whether there are more hits than the limit.
 */
more: boolean, };

/**
 * A way of serving a call that has its own rates.
 */
export type ServiceTier = "fast" | "priority" | "flex" | "batch" | "other";

/**
 * The useful range of a setting on some runs.
 */
export type SettingRange = { key: string, 
/**
 * The highest value in any run, in seconds for a deadline. If there is none, the brake never
 * trips.
 */
highest: number | null, };

/**
 * What the user can set about how a run is read.
 */
export type Settings = { 
/**
 * The rule for rounds where the trace numbers none.
 */
rounds: RoundRule | null, 
/**
 * Replaces the run's own list of ignored keys.
 */
ignore_keys: Array<string> | null, 
/**
 * Agents and tools whose use counts as an escalation.
 */
arbiters: Array<string>, 
/**
 * The model whose prices apply to calls that name none.
 */
assumed_model: string | null, 
/**
 * What the user's own tools do, by name. This overrides what we infer from their names.
 */
tools: { [key in string]: ToolKind }, };

export type SettingsChange = { scope: Scope, settings: Settings, };

export type Severity = "high" | "medium" | "low";

/**
 * The unit in which the saved share is measured.
 */
export type ShareOf = "cost" | "tokens" | "rounds";

export type SideBySide = { population: Population, 
/**
 * One for each configuration.
 */
scores: Array<Score>, strips: Array<Strip>, 
/**
 * How many strips all pages have together.
 */
strip_count: number, most_rounds: number, ranges: Array<SettingRange>, 
/**
 * The runs' tags. For a tag such as `size=small`, only `size`.
 */
tag_kinds: Array<string>, caveats: Array<string>, };

export type SideBySideRequest = { choice: RunChoice, configs: Array<{ [key in string]: JsonValue }>, order?: StripOrder, window: { offset?: number, limit?: number }, 
/**
 * List only the runs behind one of the counts.
 */
only?: LabCount, 
/**
 * The configuration whose count that is.
 */
of_config?: number, };

/**
 * Work of a model that is billed with a call, such as an advisor's answer or a compaction.
 */
export type SideCall = { purpose: string, 
/**
 * `None` is the model of the call itself.
 */
model?: string, 
/**
 * Unknown where the source shows only that the work was done.
 */
usage: Usage, };

/**
 * The whole state at this point.
 */
export type Snapshot = { state: { [key in string]: JsonValue }, };

export type SourceCounts = { files: number, runs: number, problems: number, 
/**
 * Files that are plainly not traces.
 */
skipped: number, formats: Array<string>, modified: Timestamp | null, };

export type SourceFile = { path: string, format: string | null, bytes: number, modified: Timestamp | null, 
/**
 * The ids of its runs that are still stored.
 */
runs: Array<string>, problems: Array<ImportProblem>, is_skipped: boolean, };

export type SourceFileQuery = { 
/**
 * A watched folder. Without one, the files that are in no watched folder.
 */
folder?: string, offset?: number, limit?: number, };

export type SourceFiles = { total: number, 
/**
 * Those with problems first and those that were skipped last, each newest first.
 */
files: Array<SourceFile>, };

/**
 * What an event was read from, exactly as its source had it.
 */
export type SourceRecord = { 
/**
 * The file, or whatever else the record came from.
 */
path: string, line: number | null, text: string, };

export type SourceStream = { name: string, format: string, runs: number, updated: Timestamp, };

export type Sources = { 
/**
 * Whether some process is watching the folders now.
 */
is_watching: boolean, folders: Array<WatchedFolder>, 
/**
 * Agents' log folders on this machine that are not watched.
 */
offers: Array<FolderOffer>, 
/**
 * The files that were imported from anywhere else.
 */
imported: SourceCounts, 
/**
 * Services that sent spans, posted events, uploads and standard input.
 */
streams: Array<SourceStream>, 
/**
 * How many stored traces have no model call, tool call or message, and so make no run.
 */
traces_without_run: number, 
/**
 * The last runs that `retention_days` deleted, newest first.
 */
expired: Array<ExpiredRun>, };

export type SpoiltKind = "filtered" | "cut" | "discarded";

export type SpoiltReply = { 
/**
 * The position of its model call.
 */
step: number, round: number, 
/**
 * Whether the agent never went on with it, so that it comes after `round` and begins no other.
 */
is_unfinished: boolean, kind: SpoiltKind, reason: string, };

/**
 * Whether a run succeeded. Every success rate and success count uses this definition.
 */
export type Standing = "success" | "claimed_success" | "failure" | "unknown";

/**
 * Where a run's state comes from.
 */
export type StateBasis = "writes" | "snapshots" | "derived" | "unknown";

export type StateKeyQuery = { key: string, };

export type StateQuery = { at?: number, from?: number, };

export type StateRead = { key: string, version?: number, };

export type StateView = { at: number, 
/**
 * The snapshot that `diff` starts from. Before round 0 there is none.
 */
from: number | null, state: { [key in string]: JsonValue }, diff: Array<KeyChange>, 
/**
 * The writes between the two snapshots that were refused.
 */
rejected: Array<Step>, basis: StateBasis, ignored_keys: Array<string>, };

export type StateWrite = { key: string, value: JsonValue, 
/**
 * The version of the key that the writer had seen.
 */
based_on?: number, kind?: string, confidence?: number, 
/**
 * Why the write was refused.
 */
rejected?: string, };

export type Status = "running" | "waiting" | "interrupted" | "incomplete" | "failed" | "blocked" | "budget_exceeded" | "cancelled" | "succeeded" | "unknown";

export type Step = { step: number, id: string, 
/**
 * The event's `type`.
 */
kind: string, 
/**
 * Whether we do not know that type, or the event does not have its fields.
 */
unknown_type: boolean, round: number, agent: string | null, to: Array<string>, 
/**
 * The model, tool, key, intent, level, brake or status, whichever the event has.
 */
title: string | null, 
/**
 * The beginning of what was said, or of a tool's arguments.
 */
text: string, 
/**
 * The beginning of a tool's answer, a verdict, or why something was refused.
 */
answer: string | null, 
/**
 * Whether `text` or `answer` was cut.
 */
truncated: boolean, 
/**
 * The tools that a model asked for.
 */
requests: Array<string>, failed: boolean, 
/**
 * What a tool call did, as far as we can tell.
 */
effects: Array<EffectLine>, 
/**
 * For a tool call, and for a message that answers a command which was written as text.
 */
call: CallLine | null, 
/**
 * The most informative line of a failed call's answer.
 */
error: string | null, escalation: Escalation | null, cost: CallCost | null, time: Timestamp | null, duration_ms: number | null, origin: Origin, derived: boolean, 
/**
 * Whether it is part of a fork's prefix.
 */
inherited: boolean, 
/**
 * The marks that a list shows as labels.
 */
marks: Marks, handling: CallHandling | null, };

export type StepDetail = { step: Step, 
/**
 * The event in the trace format, without a model call's input.
 */
event: Event, 
/**
 * Those of its fields that are marks, without the bulky `exchange` and `base64`.
 */
marks: Marks, input: CallInput | null, 
/**
 * The same agent's previous step of this kind that said something, or used this tool or key.
 */
previous: Step | null, 
/**
 * From the previous step's text to this one's.
 */
diff: Array<DiffSpan> | null, 
/**
 * This step's text, marked where the three rounds before had it.
 */
overlap: Array<OverlapSpan>, };

export type StepFilter = { agent?: string, only?: StepKind, };

export type StepKind = "errors" | "edits" | "checks" | "model_calls" | "tool_calls" | "tool_errors";

export type StepPage = { total: number, steps: Array<Step>, };

export type Strip = { id: string, name: string, status: Status, outcome_basis: OutcomeBasis, standing: Standing, rounds: number, cost_usd: number | null, cost_basis: CostBasis, 
/**
 * One for each configuration.
 */
cuts: Array<WhatIf>, };

export type StripOrder = "longest" | "lost" | "saved" | "unjudged";

export type SubjectQuery = { text?: string, key?: string, claim?: string, 
/**
 * Where `text` was selected, and what stands before it there.
 */
event?: string, before?: string, };

export type Summary = { id: string, name: string, format: string, status: Status, outcome_basis: OutcomeBasis, 
/**
 * Why the run ended, or why its benchmark failed it.
 */
reason: string | null, 
/**
 * Inherited rounds included.
 */
rounds: number, agents: Array<string>, 
/**
 * The main one first.
 */
models: Array<string>, inherited: Totals | null, parent: Parent | null, 
/**
 * The file or service that it came from.
 */
source: string | null, batches: Array<string>, 
/**
 * What trials of one task share: the benchmark's id, or else the task's text.
 */
task: string | null, tags: Array<string>, 
/**
 * The brakes that it ran under, as `setting=value`.
 */
brakes: Array<string>, note: string | null, 
/**
 * When it began, or else when it was stored.
 */
time: Timestamp, 
/**
 * The mean state-change rate of up to 24 stretches of rounds.
 */
sparkline: Array<number | null>, 
/**
 * The last round that brought something new, or may have. Going back to an earlier state is
 * not new. Unknown where no round has a figure.
 */
last_progress_round: number | null, 
/**
 * What was spent after that. A single closing round, in which the work is handed in, is not idle.
 */
cost_since_progress_usd: number | null, 
/**
 * The kinds of the run's findings. Unknown if the rules were not run.
 */
findings: Array<FindingKind> | null, messages: number, model_calls: number, tool_calls: number, tool_errors: number, 
/**
 * How many of the errors were inferred from their wording alone.
 */
derived_tool_errors: number, input_tokens: number | null, output_tokens: number | null, cache_read_tokens: number | null, cache_write_tokens: number | null, 
/**
 * Counted from the text of the calls that recorded no count.
 */
estimated_input_tokens: number | null, estimated_output_tokens: number | null, 
/**
 * Whether the source is known to have left tokens out, so that the counts are lower bounds.
 */
tokens_partial: boolean, cost_usd: number | null, cost_basis: CostBasis, 
/**
 * The calls whose model, tier or side call has no price.
 */
unpriced_calls: number, duration_ms: number | null, };

export type Suspect = { event: string, 
/**
 * The event's position in the run.
 */
step: number, round: number, agent: string | null, 
/**
 * The position in the source's message list, where it has one.
 */
source_index: number | null, 
/**
 * 5 for each high finding that began here and 2 for each medium one, halved for a loop. It is
 * not a probability.
 */
score: number, 
/**
 * The messages of those findings.
 */
reasons: Array<string>, };

export type SweepReport = { 
/**
 * Limits of the result that come from gaps in these runs' data.
 */
caveats: Array<string>, population: Population, configs: Array<SweptConfig>, recommended: Recommendation, by_tag: Array<TagRecommendation>, };

export type SweepRequest = { choice: RunChoice, 
/**
 * Axes such as `max_rounds=10,20`. Without any, the grid suits the runs.
 */
grid?: Array<string>, presets?: Array<string>, max_loss?: number, by_tag?: Array<string>, };

export type SweptConfig = { brakes: { [key in string]: JsonValue }, 
/**
 * The preset that has these brakes.
 */
preset: string | null, 
/**
 * Its settings that too few successes have the data for, so that it may lose more than it
 * shows. A configuration with any is not on the frontier.
 */
untested: Array<string>, 
/**
 * No other configuration saves more without losing more. Of equals, the simplest is marked.
 */
on_frontier: boolean, stopped: number, 
/**
 * Successes by a check or by the user's label, stopped before they had passed.
 */
successes_lost: number, 
/**
 * The same, where only the agent says that it succeeded.
 */
claimed_successes_lost: number, 
/**
 * Stopped runs whose outcome is not known.
 */
unknown_stopped: number, 
/**
 * Runs with too little data for one of the brakes, as when a model has no price.
 */
unjudged_runs: number, saved_usd: number | null, cost_basis: CostBasis, saved_share: number | null, saved_share_of: ShareOf, saved_tokens: number | null, saved_ms: number | null, 
/**
 * What the most expensive run would have cost.
 */
worst_run_usd: number | null, };

export type Symptom = { kind: FindingKind, title: string, message: string, round: number, 
/**
 * The position of its first event.
 */
step: number, };

export type TagRecommendation = { tag: string, population: Population, recommended: Recommendation, };

export type TaskChange = "gained" | "lost" | "unchanged" | "unjudged";

export type TaskPair = { task: string, change: TaskChange, a: TaskSide, b: TaskSide, };

/**
 * One batch's trials of a task. Cost and rounds are means.
 */
export type TaskSide = { runs: number, failed: number, succeeded: number, cost_usd: number | null, rounds: number, 
/**
 * The id of a trial that shows the change.
 */
example: string, };

export type Timeline = { 
/**
 * Where the whole run ends on this axis.
 */
end: number, 
/**
 * Where a fork's own steps begin.
 */
fork_point: number | null, 
/**
 * The pauses that the time axis shortens, in order.
 */
idle: Array<IdleGap>, columns: Array<TimelineColumn>, marks: Array<TimelineMark>, };

/**
 * One round, or several that are too narrow to tell apart. Rates are means and amounts are sums.
 */
export type TimelineColumn = { first_round: number, last_round: number, start: number, end: number, state_change_rate: number | null, message_overlap: number | null, escalations: number | null, cost_usd: number | null, cost_basis: CostBasis, 
/**
 * Whether all of it lies in a stretch of two or more rounds that changed no state.
 */
stalled: boolean, 
/**
 * The counts of the last run of tests in these rounds.
 */
tests_passed: number | null, tests_failed: number | null, };

/**
 * One step, or `count` of them in one lane. `step` is then the first that failed or escalated.
 */
export type TimelineMark = { step: number, round: number, kind: string, 
/**
 * A tool call's most important effect.
 */
effect: EffectKind | null, 
/**
 * `None` for what belongs to the run as a whole.
 */
lane: string | null, to: Array<string>, start: number, end: number, count: number, failed: boolean, 
/**
 * Whether it is a check that is known to have passed. Of several, all must have.
 */
passed: boolean, escalation: boolean, origin: Origin, };

export type TimelineQuery = { axis?: Axis, from?: number, to?: number, columns?: number, };

/**
 * Microseconds since the Unix epoch. It is written as RFC 3339 in UTC.
 */
export type Timestamp = string;

/**
 * A tool call and what came of it. With neither `result` nor `error`, no answer was recorded.
 */
export type ToolCall = { tool: string, args: JsonValue, 
/**
 * The id that the model gave its request. Ids can repeat within a run.
 */
call_id?: string, result?: JsonValue, error?: JsonValue, error_kind?: ErrorKind, 
/**
 * Whether we took the answer for a failure from its wording, as the source has no flag.
 */
error_derived?: boolean, idempotency_key?: string, 
/**
 * What the call did, where the trace declares it. This wins over our own reading.
 */
effects?: Array<Effect>, 
/**
 * All that the edited file held before the call, where the source records it.
 */
file_before?: string, };

/**
 * What kind of tool a name stands for. Users can say this of their own tools.
 */
export type ToolKind = "shell" | "code" | "read" | "edit" | "tests" | "check" | "act" | "send" | "note" | "wait" | "finish" | "hand_over" | "unknown";

export type ToolRequest = { id: string, type: string, function: { name: string, arguments: string, }, };

/**
 * A tool is about to run. It is stored first, so that a resumed run knows that the call may
 * have taken effect.
 */
export type ToolStarted = { tool: string, idempotency_key: string, };

/**
 * What a stretch of a run used.
 */
export type Totals = { messages: number, model_calls: number, tool_calls: number, tool_errors: number, 
/**
 * How many of the errors were inferred from their wording alone.
 */
derived_tool_errors: number, input_tokens: number | null, output_tokens: number | null, cache_read_tokens: number | null, cache_write_tokens: number | null, 
/**
 * Counted from the text of the calls that recorded no count.
 */
estimated_input_tokens: number | null, estimated_output_tokens: number | null, 
/**
 * Whether the source is known to have left tokens out, so that the counts are lower bounds.
 */
tokens_partial: boolean, cost_usd: number | null, cost_basis: CostBasis, 
/**
 * The calls whose model, tier or side call has no price.
 */
unpriced_calls: number, duration_ms: number | null, };

export type Traced = { 
/**
 * One chain, or none where the run does not have the text.
 */
claims: Array<ReviewedChain>, 
/**
 * Where there is none: passages that have some of its words.
 */
similar: Array<RunPlace>, 
/**
 * The rewordings that the reviewer has confirmed in this run.
 */
rewordings: Array<Rewording>, judge?: Opinion, };

export type TrialState = "pending" | "running" | "waiting" | "unfinished" | "done";

/**
 * Questions that were not sent, in a dry run or for want of budget, and their estimated price.
 */
export type Unasked = { questions: number, tokens: number, 
/**
 * Absent where the model has no price.
 */
usd: number | null, 
/**
 * If every answer were as long as it may be.
 */
most_usd: number | null, };

export type UploadQuery = { name: string, batch?: string, };

/**
 * A count that was not recorded is `None`, never zero.
 */
export type Usage = { 
/**
 * All prompt tokens, cache reads and writes included.
 */
input_tokens?: number, 
/**
 * Reasoning included.
 */
output_tokens?: number, cache_read_tokens?: number, cache_write_tokens?: number, 
/**
 * The part of the cache writes that is kept for an hour, at a higher rate.
 */
cache_write_1h_tokens?: number, 
/**
 * The part of the input and the output that is audio.
 */
audio_tokens?: number, 
/**
 * Searches that the provider ran, and bills one by one.
 */
web_searches?: number, 
/**
 * `None` is the standard tier.
 */
service_tier?: ServiceTier, 
/**
 * Whether inference was kept in the United States, for which Anthropic charges more.
 */
us_only?: boolean, 
/**
 * Whether the output was counted before the reply was over, so that the true count is higher.
 */
output_partial?: boolean, 
/**
 * Their tokens are in none of the counts above.
 */
side_calls?: Array<SideCall>, };

export type VerdictCounts = { contradicted: number, unsupported: number, altered: number, doubtful: number, unknown: number, computed: number, grounded: number, };

export type Verification = { passed?: boolean, 
/**
 * Higher is better.
 */
score?: number, detail?: JsonValue, problems?: Array<VerificationProblem>, };

export type VerificationProblem = { text: string, blocking?: boolean, };

/**
 * Why a call is not getting on.
 */
export type Wait = { cause: WaitCause, 
/**
 * A sentence that says why and for how long. It holds no words of the server's.
 */
text: string, };

export type WaitCause = "rate_limit" | "failure" | "silence";

export type WatchedFolder = { path: string, exists: boolean, files: number, runs: number, problems: number, 
/**
 * Files that are plainly not traces.
 */
skipped: number, formats: Array<string>, modified: Timestamp | null, };

export type WhatIf = { 
/**
 * The last round that would have run, or `None` if no brake trips.
 */
stop_round: number | null, brake: Brake | null, 
/**
 * The position of the first event that would not have happened.
 */
stop_index: number | null, 
/**
 * A brake that the trace has too little data for. It might have stopped the run, or stopped it
 * sooner.
 */
unjudged: Brake | null, 
/**
 * Only what the run itself spent counts. What a fork inherits is counted with its parent.
 */
saved_usd: number | null, saved_tokens: number | null, saved_ms: number | null, 
/**
 * How the saving in dollars was determined.
 */
cost_basis: CostBasis, 
/**
 * Whether the run's latest check had passed where it would have stopped.
 */
already_passed: boolean, 
/**
 * Whether the run succeeded, but would have been stopped before it did.
 */
success_lost: boolean, };

export type WhatIfReport = { runs: Array<RunWhatIf>, 
/**
 * Limits of the result that come from gaps in these runs' data.
 */
caveats: Array<string>, stopped: number, 
/**
 * Successes by a check or by the user's label, stopped before they had passed.
 */
successes_lost: number, 
/**
 * The same, where only the agent says that it succeeded.
 */
claimed_successes_lost: number, 
/**
 * Stopped runs whose outcome is not known.
 */
unknown_stopped: number, 
/**
 * Runs with too little data for one of the brakes, as when a model has no price.
 */
unjudged_runs: number, saved_usd: number | null, cost_basis: CostBasis, saved_share: number | null, saved_share_of: ShareOf, saved_tokens: number | null, saved_ms: number | null, 
/**
 * What the most expensive run would have cost.
 */
worst_run_usd: number | null, };

export type WhatIfRequest = { runs?: Array<string>, filter?: RunFilter, 
/**
 * Whether to include forks. By default a filter leaves them out unless it names their parent,
 * since they repeat its first rounds.
 */
forks?: boolean, 
/**
 * Brakes such as `max_rounds=20`, `no_progress=3` or `max_cost=2`. `off` takes a preset's away.
 */
brakes?: BrakeList, 
/**
 * Names of presets, such as `openhands`. A later one wins, and `brakes` wins over them all.
 */
presets?: Array<string>, };

/** The values that fill each path's places, in order. */
export type PathValues = {
  "/bisections/{id}": [string],
  "/bisections/{id}/resume": [string],
  "/bisections/{id}/stop": [string],
  "/compare/rounds/{round}": [number],
  "/config/{section}/{name}": [ConfigSection, string],
  "/experiments/{id}": [string],
  "/experiments/{id}/resume": [string],
  "/experiments/{id}/stop": [string],
  "/keys/{variable}": [string],
  "/lab/sweep/report/{format}": [ReportFormat],
  "/presets/{name}": [string],
  "/providers/{name}/models": [string],
  "/runs/{id}": [string],
  "/runs/{id}/answer": [string],
  "/runs/{id}/bisections": [string],
  "/runs/{id}/bisections/preview": [string],
  "/runs/{id}/cancel": [string],
  "/runs/{id}/chain": [string],
  "/runs/{id}/chain/judge": [string],
  "/runs/{id}/chain/review": [string],
  "/runs/{id}/changes": [string],
  "/runs/{id}/claims": [string],
  "/runs/{id}/claims/judge": [string],
  "/runs/{id}/diagnosis": [string],
  "/runs/{id}/diagnosis/judge": [string],
  "/runs/{id}/find": [string],
  "/runs/{id}/fork": [string],
  "/runs/{id}/fork/preview": [string],
  "/runs/{id}/live": [string],
  "/runs/{id}/locate": [string],
  "/runs/{id}/next": [string],
  "/runs/{id}/passing-trial": [string],
  "/runs/{id}/pause": [string],
  "/runs/{id}/records": [string],
  "/runs/{id}/resume": [string],
  "/runs/{id}/review/{claim}": [string, string],
  "/runs/{id}/rewordings": [string],
  "/runs/{id}/rounds": [string],
  "/runs/{id}/settings": [string],
  "/runs/{id}/state": [string],
  "/runs/{id}/state/history": [string],
  "/runs/{id}/steps": [string],
  "/runs/{id}/steps/{step}": [string, number],
  "/runs/{id}/steps/{step}/context": [string, number],
  "/runs/{id}/steps/{step}/record": [string, number],
  "/runs/{id}/timeline": [string],
};

/** What each route under `/api` takes and gives. */
export type Routes = {
  DELETE: {
    "/bisections/{id}": { query: undefined, body: undefined, answer: null },
    "/config/{section}/{name}": { query: undefined, body: undefined, answer: ConfigView },
    "/experiments/{id}": { query: undefined, body: undefined, answer: null },
    "/keys/{variable}": { query: undefined, body: undefined, answer: ConfigView },
    "/presets/{name}": { query: undefined, body: undefined, answer: null },
    "/runs": { query: undefined, body: RunIds, answer: RunIds },
    "/runs/{id}": { query: undefined, body: undefined, answer: RunIds },
    "/sources/folders": { query: FolderRequest, body: undefined, answer: Sources },
  },
  GET: {
    "/bisections/{id}": { query: undefined, body: undefined, answer: Bisection },
    "/brakes": { query: undefined, body: undefined, answer: Array<BrakeSetting> },
    "/changes": { query: undefined, body: undefined, answer: AsyncIterable<Change> },
    "/cohorts": { query: GroupQuery & RunFilter, body: undefined, answer: Array<Cohort> },
    "/config": { query: undefined, body: undefined, answer: ConfigView },
    "/experiments": { query: undefined, body: undefined, answer: Array<Experiment> },
    "/experiments/{id}": { query: undefined, body: undefined, answer: Experiment },
    "/info": { query: undefined, body: undefined, answer: Info },
    "/presets": { query: undefined, body: undefined, answer: Array<Preset> },
    "/providers": { query: undefined, body: undefined, answer: Array<ProviderInfo> },
    "/providers/{name}/models": { query: undefined, body: undefined, answer: Array<string> },
    "/review": { query: ReviewQuery & RunFilter, body: undefined, answer: ReviewQueue },
    "/runs": { query: RunFilter & PageQuery & LocateRunQuery, body: undefined, answer: RunPage },
    "/runs/{id}": { query: undefined, body: undefined, answer: RunDetail },
    "/runs/{id}/bisections": { query: undefined, body: undefined, answer: Array<Bisection> },
    "/runs/{id}/chain": { query: SubjectQuery, body: undefined, answer: Traced },
    "/runs/{id}/changes": { query: ChangesQuery, body: undefined, answer: Changes },
    "/runs/{id}/claims": { query: LimitQuery, body: undefined, answer: Claims },
    "/runs/{id}/diagnosis": { query: undefined, body: undefined, answer: Diagnosis },
    "/runs/{id}/find": { query: StepFilter & FindStepsQuery, body: undefined, answer: FoundSteps },
    "/runs/{id}/live": { query: undefined, body: undefined, answer: LiveRun },
    "/runs/{id}/locate": { query: StepFilter & LocateStepQuery, body: undefined, answer: Location },
    "/runs/{id}/next": { query: StepFilter & NextStepQuery, body: undefined, answer: number | null },
    "/runs/{id}/passing-trial": { query: undefined, body: undefined, answer: Summary | null },
    "/runs/{id}/records": { query: undefined, body: undefined, answer: RecordCounts | null },
    "/runs/{id}/rounds": { query: PageQuery, body: undefined, answer: Metrics },
    "/runs/{id}/state": { query: StateQuery, body: undefined, answer: StateView },
    "/runs/{id}/state/history": { query: StateKeyQuery & PageQuery, body: undefined, answer: KeyHistory },
    "/runs/{id}/steps": { query: StepFilter & PageQuery, body: undefined, answer: StepPage },
    "/runs/{id}/steps/{step}": { query: undefined, body: undefined, answer: StepDetail },
    "/runs/{id}/steps/{step}/context": { query: PageQuery, body: undefined, answer: ContextPage },
    "/runs/{id}/steps/{step}/record": { query: undefined, body: undefined, answer: SourceRecord | null },
    "/runs/{id}/timeline": { query: TimelineQuery, body: undefined, answer: Timeline },
    "/search": { query: SearchRequest, body: undefined, answer: SearchResults },
    "/sources": { query: undefined, body: undefined, answer: Sources },
    "/sources/files": { query: SourceFileQuery, body: undefined, answer: SourceFiles },
    "/sources/receiver": { query: undefined, body: undefined, answer: Receiver },
  },
  PATCH: {
    "/config": { query: undefined, body: ConfigSections, answer: ConfigView },
    "/runs/{id}": { query: undefined, body: RunEdit, answer: RunDetail },
  },
  POST: {
    "/batches/compare": { query: undefined, body: BatchPair, answer: BatchComparison },
    "/batches/compare/report": { query: ReportQuery, body: BatchPair, answer: Blob },
    "/bisections/{id}/resume": { query: undefined, body: BisectResume, answer: Bisection },
    "/bisections/{id}/stop": { query: undefined, body: undefined, answer: null },
    "/brakes/check": { query: undefined, body: Array<{ [key in string]: string }>, answer: Array<{ [key in string]: string }> },
    "/compare": { query: PageQuery, body: RunIds, answer: RunComparison },
    "/compare/rounds/{round}": { query: undefined, body: RunIds, answer: Array<RoundText> },
    "/costs": { query: undefined, body: RunChoice, answer: CostSplit },
    "/diff": { query: undefined, body: DiffRequest, answer: Array<DiffSpan> | null },
    "/experiments": { query: undefined, body: ExperimentRequest, answer: Experiment },
    "/experiments/preview": { query: undefined, body: ExperimentRequest, answer: ExperimentPreview },
    "/experiments/{id}/resume": { query: undefined, body: ExperimentBudget, answer: Experiment },
    "/experiments/{id}/stop": { query: undefined, body: undefined, answer: null },
    "/export": { query: undefined, body: ExportRequest, answer: Blob },
    "/import": { query: undefined, body: ImportRequest, answer: Imported },
    "/import/upload": { query: UploadQuery, body: Blob, answer: Imported },
    "/lab/compare": { query: undefined, body: SideBySideRequest, answer: SideBySide },
    "/lab/sweep": { query: undefined, body: SweepRequest, answer: SweepReport },
    "/lab/sweep/report/{format}": { query: undefined, body: SweepRequest, answer: Blob },
    "/loops/run": { query: undefined, body: RunLoopRequest, answer: Summary },
    "/outcomes": { query: OutcomeQuery & RunFilter, body: Blob | OutcomeFile, answer: OutcomeReport },
    "/outcomes/columns": { query: undefined, body: Blob | OutcomeFile, answer: Array<OutcomeColumn> },
    "/patterns": { query: undefined, body: PatternRequest, answer: PatternReport },
    "/patterns/report": { query: ReportQuery, body: PatternRequest, answer: Blob },
    "/report": { query: undefined, body: ReportRequest, answer: Blob },
    "/runs/{id}/answer": { query: undefined, body: AnswerRequest, answer: Summary },
    "/runs/{id}/bisections": { query: undefined, body: BisectRequest, answer: Bisection },
    "/runs/{id}/bisections/preview": { query: undefined, body: BisectRequest, answer: BisectPreview },
    "/runs/{id}/cancel": { query: undefined, body: undefined, answer: Summary },
    "/runs/{id}/chain/judge": { query: SubjectQuery, body: JudgeRequest, answer: Traced },
    "/runs/{id}/claims/judge": { query: LimitQuery, body: JudgeRequest, answer: Claims },
    "/runs/{id}/diagnosis/judge": { query: undefined, body: JudgeRequest, answer: JudgedDiagnosis },
    "/runs/{id}/fork": { query: undefined, body: ForkRequest, answer: Summary },
    "/runs/{id}/fork/preview": { query: undefined, body: ForkRequest, answer: ForkPreview },
    "/runs/{id}/pause": { query: undefined, body: undefined, answer: Summary },
    "/runs/{id}/resume": { query: undefined, body: undefined, answer: Summary },
    "/samples": { query: undefined, body: undefined, answer: Imported },
    "/sources/folders": { query: undefined, body: FolderRequest, answer: Sources },
    "/sources/receiver": { query: undefined, body: undefined, answer: Receiver },
    "/whatif": { query: undefined, body: WhatIfRequest, answer: WhatIfReport },
  },
  PUT: {
    "/config/{section}/{name}": { query: ReplaceQuery, body: JsonValue, answer: ConfigView },
    "/keys/{variable}": { query: undefined, body: KeyRequest, answer: ConfigView },
    "/presets/{name}": { query: undefined, body: PresetRequest, answer: Preset },
    "/runs/{id}/chain/review": { query: SubjectQuery, body: ReviewEdit, answer: Traced },
    "/runs/{id}/review/{claim}": { query: undefined, body: ReviewEdit, answer: null },
    "/runs/{id}/rewordings": { query: undefined, body: RewordingEdit, answer: Array<Rewording> },
    "/runs/{id}/settings": { query: undefined, body: SettingsChange, answer: RunDetail },
  },
};
