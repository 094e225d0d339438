//! The fixtures were written by Pydantic AI 2.85, the OpenAI Agents SDK 0.30, smolagents 1.26 and
//! Google ADK 2.17, running against scripted models. The inputs in the tests imitate older versions.

use serde_json::{Value, json};

use super::{check, last_input, run, sample};
use crate::common::{check_mutations, counts, fixture, read, read_file};

fn records(name: &str) -> Vec<Value> {
    serde_json::Deserializer::from_str(&sample(name)).into_iter().map(Result::unwrap).collect()
}

#[test]
fn pydantic_ai_shows_retries_and_denials() {
    let run = run("pydantic-ai", &sample("pydantic-ai.jsonl"));
    check(
        &run,
        r#"@0 user says "How many pens?"
        @1 assistant sees 2, replies "" 100/10/0
        @2 assistant runs look_up {"query":"something new"} -> "{\"pens\":12}"
        @3 assistant sees 4, replies "The tool said: {\"pens\":12}" 100/10/0
        @4 user says "And ink?"
        @5 assistant sees 6, replies "" 100/10/0
        @6 assistant runs look_up {"query":"something new"} -> Failed "Name a product."
        @7 assistant sees 8, replies "The tool said: {\"error\":\"Name a product.\"}" 100/10/0
        @8 user says "And the payroll?"
        @9 assistant sees 10, replies "" 100/10/0
        @10 assistant runs look_up {"query":"something new"} -> Denied "Not allowed."
        @11 assistant sees 12, replies "The tool said: Not allowed." 100/10/0"#,
    );
    assert_eq!(last_input(&run)[..2], ["Answer from the catalogue.", "How many pens?"]);
    assert_eq!(run.events()[1].duration_ms, Some(53.717));
}

#[test]
fn pydantic_ai_histories_of_one_conversation_are_one_run() {
    let messages = records("pydantic-ai.jsonl");
    let whole = counts(&read(json!(messages).to_string()).runs);
    let new_messages = format!("{}\n{}", json!(messages[..4]), json!(messages[4..]));
    let all_messages = format!("{}\n{}", json!(messages[..4]), json!({"messages": messages}));
    for text in [&new_messages, &all_messages] {
        assert_eq!(counts(&[run("pydantic-ai", text)]), whole);
    }
    let id = messages[0]["conversation_id"].as_str().unwrap();
    let other = json!(messages).to_string().replace(id, "another");
    assert_eq!(read(format!("{new_messages}\n{other}")).runs.len(), 2);
}

#[test]
fn pydantic_ai_reads_early_versions() {
    let part = |kind: &str, content: Value| json!({"part_kind": kind, "content": content});
    let call =
        json!({"part_kind": "tool-call", "tool_name": "add", "args": {"args_json": "{\"a\":1}"}});
    let usage =
        json!({"request_tokens": 90, "response_tokens": 5, "details": {"cached_tokens": 64}});
    let history = json!([
        {"kind": "request", "parts": [part("system-prompt", "Add.".into()), part("user-prompt", "1+1?".into())]},
        {"kind": "response", "parts": [call], "usage": usage},
        {"kind": "request", "parts": [{"part_kind": "retry-prompt", "tool_name": "add", "content": [{"msg": "b?"}]}]},
        {"kind": "response", "parts": [part("text", "Two".into())], "usage": {"input_tokens": 0, "output_tokens": 0}},
        {"kind": "request", "parts": [part("retry-prompt", "Use digits.".into())]},
    ]);
    check(
        &run("pydantic-ai", &history.to_string()),
        r#"@0 user says "1+1?"
        @1 assistant sees 2, replies "" 90/5/64
        @2 assistant runs add {"a":1} -> Invalid "[{\"msg\":\"b?\"}]"
        @3 assistant sees 4, replies "Two"
        @4 user says observation "Use digits.""#,
    );
}

#[test]
fn pydantic_ai_counts_failed_attempts_and_follows_new_instructions() {
    let ask = |instructions, words| json!({"kind": "request", "instructions": instructions, "parts": [{"part_kind": "user-prompt", "content": words}]});
    let history = json!([
        ask("Write.", "Tea?"),
        {"kind": "response", "parts": [
            {"part_kind": "builtin-tool-call", "tool_name": "web_search", "tool_call_id": "w", "args": {"query": "tea"}},
            {"part_kind": "builtin-tool-return", "tool_name": "web_search", "tool_call_id": "w", "content": "Assam"},
            {"part_kind": "hologram"}],
         "usage": {"input_tokens": 9, "output_tokens": 2, "cost": "0.5"},
         "failed_attempts": [{"model_name": "small", "outcome": "rejected", "usage": {"input_tokens": 9, "output_tokens": 1}}]},
        ask("Review.", "Good?"),
        {"kind": "response", "parts": [{"part_kind": "text", "content": "Yes."}]},
    ]);
    let imported = read(history.to_string());
    check(
        &imported.runs[0],
        r#"@0 user says "Tea?"
        @1 assistant sees 2, replies 9/1
        @1 assistant sees 2, replies "" 9/2 $0.5
        @1 assistant runs web_search {"query":"tea"} -> "Assam"
        @2 user says "Good?"
        @3 assistant sees 5, replies "Yes.""#,
    );
    assert_eq!(last_input(&imported.runs[0]), ["Review.", "Tea?", "", "Assam", "Good?"]);
    assert_eq!(imported.problems[0].message, "a part of the kind `hologram` is not read");
}

#[test]
fn smolagents_gives_each_tool_its_answer() {
    let run = run("smolagents", &sample("smolagents.json"));
    check(
        &run,
        r#"@0 user says "How many pens and pads?"
        @1 agent sees 1, replies "1. Look up both." 100/11
        @2 agent sees 4, replies "" 200/12
        @2 agent runs stock {"item":"pen"} -> "12"
        @2 agent runs stock {"item":"pad"} -> "7"
        @3 agent sees 6, replies "" 300/13
        @3 agent runs stock {"item":"ink"} -> Failed "Error executing tool 'stock' with arguments {'item': 'ink'}: ValueError: no such item\nPlease try again or use another tool"
        @4 agent sees 7, replies "" 400/14
        @4 agent runs final_answer {"answer":"12 pens, 7 pads."} -> "12 pens, 7 pads."
        Succeeded Claimed"#,
    );
    assert_eq!(json!(run.events()[2])["model"], "scripted");
    check_mutations(sample("smolagents.json"));
}

#[test]
fn smolagents_code_is_a_call_of_the_interpreter() {
    check(
        &run("smolagents", &sample("smolagents-code.json")),
        r#"@0 user says "How much ink?"
        @1 agent sees 2, replies "I will look.\n<code>\nprint(stock('pen'))\n</code>" 500/15
        @1 agent runs python_interpreter {"code":"print(stock('pen'))"} -> "Execution logs:\n12\nLast output from code snippet:\nNone"
        @2 agent sees 5, replies "<code>\nprint('trying')\nstock('ink')\n</code>" 600/16
        @2 agent runs python_interpreter {"code":"print('trying')\nstock('ink')"} -> Error "Execution logs:\ntrying\n\nCode execution failed at line 'stock('ink')' due to: ValueError: no such item"
        @3 agent sees 9, replies "I do not know.</code>" 700/17
        @3 user says observation "Error in code parsing:\nYour code snippet is invalid, because the regex pattern <code>(.*?)</code> was not found in it.\nHere is your code snippet:\nI do not know.</code>\nMake sure to include code with the correct pattern, for instance:\nThoughts: Your thoughts\n<code>\n# Your python code here\n</code>\nMake sure to provide correct code blobs."
        @4 agent sees 11+, replies "There is no ink." 800/18
        BudgetExceeded"#,
    );
}

#[test]
fn smolagents_reads_early_steps_and_a_second_task() {
    let step = |number: u32, code: &str, output: Value| {
        json!({"step": number, "start_time": 1_750_000_000 + number, "error": null, "model_output": "Code.",
            "tool_calls": [{"id": "call_1", "type": "function", "function": {"name": "python_interpreter", "arguments": code}}],
            "model_input_messages": ["ChatMessage(role='system')"], "observations": "Logs", "action_output": output})
    };
    let steps = json!([
        {"task": "1+1?"}, step(1, "final_answer(2)", 2.into()),
        {"task": "And 2+2?"}, step(2, "x = 4", 4.into()), step(3, "final_answer(x)", 4.into()),
    ]);
    check(
        &run("smolagents", &steps.to_string()),
        r#"@0 user says "1+1?"
        @1 agent sees 1+, replies "Code."
        @1 agent runs python_interpreter {"code":"final_answer(2)"} -> "Logs"
        @1 agent says "2"
        @2 user says "And 2+2?"
        @3 agent sees 4+, replies "Code."
        @3 agent runs python_interpreter {"code":"x = 4"} -> "Logs"
        @4 agent sees 6+, replies "Code."
        @4 agent runs python_interpreter {"code":"final_answer(x)"} -> "Logs"
        @4 agent says "4"
        Succeeded Claimed"#,
    );
}

#[test]
fn google_adk_shows_transfers_and_a_rejected_call() {
    let run = run("google-adk", &sample("google-adk.json"));
    check(
        &run,
        r#"@0 user says "Count pens and ink, and order what is missing."
        @1 clerk sees 1+, replies "" 100/11
        @2 clerk runs stock {"item":"pen"} -> "{\"count\":12}"
        @2 clerk runs stock {"item":"ink"} -> Failed "{\"status\":\"error\",\"error_message\":\"no such item\"}"
        @2 clerk state_write
        @3 clerk sees 4+, replies "" 200/12
        @4 clerk runs transfer_to_agent {"agent_name":"buyer"} -> "null"
        @5 buyer sees 6+, replies "" 300/13
        @9 buyer runs place_order {"item":"ink"} -> Denied "{\"error\":\"This tool call is rejected.\"}"
        @10 buyer sees 8+, replies "The order was declined." 400/14
        @10 buyer state_write"#,
    );
    assert_eq!((run.header.name.as_deref(), &run.declared_id), (Some("shop"), &None));
    assert_eq!(json!(run.events()[0])["to"], "clerk");
    assert_eq!(run.header.ignore_keys, ["pens", "report"]);
}

fn adk_event(id: &str, author: &str, part: Value, more: Value) -> Value {
    let mut event = json!({"id": id, "author": author, "invocation_id": "e-1", "actions": {},
        "content": {"parts": [part]}, "usage_metadata": null});
    event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    event
}

#[test]
fn google_adk_keeps_branches_apart_and_counts_only_whole_replies_of_models() {
    let reply = |id: &str, author: &str, branch: Value| {
        let usage = json!({"prompt_token_count": 10, "candidates_token_count": 2, "thoughts_token_count": 3});
        let actions = json!({"state_delta": {author: id}});
        adk_event(
            id,
            author,
            json!({"text": id}),
            json!({"usage_metadata": usage, "branch": branch, "actions": actions}),
        )
    };
    let session = json!({"id": "0b6f3c52-5f0c-4a3e-8d0e-3f1f0a9c7d11", "events": [
        adk_event("u", "user", json!({"text": "Tea?"}), json!({})),
        adk_event("g", "gate", json!({"text": "Open."}), json!({"actions": {"state_delta": {"turn": 1}}})),
        adk_event("p", "left", json!({"text": "L"}), json!({"partial": true})),
        reply("l", "left", "both.left".into()),
        reply("r", "right", "both.right".into()),
    ]});
    let run = run("google-adk", &session.to_string());
    check(
        &run,
        r#"@0 user says "Tea?"
        @1 gate says "Open."
        @1 gate state_write
        @3 left sees 2+, replies "l" 10/5
        @3 left state_write
        @4 right sees 2+, replies "r" 10/5
        @4 right state_write"#,
    );
    assert_eq!(last_input(&run), ["Tea?", "Open."]);
    assert_eq!(run.header.ignore_keys, ["turn"]);
    assert_eq!(run.events().last().unwrap().branch.as_deref(), Some("r"));
    assert_eq!(json!(run.declared_id), session["id"]);
}

#[test]
fn google_adk_takes_a_long_running_tools_last_answer_and_knows_a_subagent() {
    let call = |name| json!({"function_call": {"id": name, "name": name}});
    let answer = |name, result| json!({"function_response": {"id": name, "name": name, "response": {"result": result}}});
    let events = json!([
        adk_event("1", "boss", call("approve"), json!({"long_running_tool_ids": ["approve"]})),
        adk_event("2", "boss", answer("approve", "pending"), json!({})),
        adk_event("3", "user", answer("approve", "granted"), json!({})),
        adk_event("4", "boss", call("helper"), json!({})),
        adk_event("5", "helper", json!({"executable_code": {"code": "1/0"}}), json!({})),
        adk_event(
            "6",
            "helper",
            json!({"code_execution_result": {"outcome": "OUTCOME_FAILED", "output": "zero"}}),
            json!({})
        ),
        adk_event("7", "boss", answer("helper", "no"), json!({})),
    ]);
    check(
        &run("google-adk", &events.to_string()),
        r#"@0 boss sees 0+, replies ""
        @0 boss runs approve {} -> "granted"
        @3 boss sees 3+, replies ""
        @6 boss runs helper {} -> "no"
        @4 boss/helper sees 4+, replies ""
        @5 boss/helper runs code_execution {"code":"1/0"} -> Failed "zero""#,
    );
}

#[test]
fn openai_agents_joins_a_group_and_counts_each_call_once() {
    let imported = read(sample("openai-agents.jsonl"));
    assert_eq!((imported.format, &imported.problems[..]), (Some("openai-agents"), &[][..]));
    let [group, alone] = &imported.runs[..] else { panic!("{} runs", imported.runs.len()) };
    check(
        group,
        r#"user says "How many pens?"
        manager sees 2, replies "" 100/10/0
        manager runs look_up {"query":"something new"} -> "The tool said: An error occurred while running the tool."
        manager/clerk sees 2, replies "" 100/10/0
        manager/clerk runs look_up {"query":"something new"} -> Error "An error occurred while running the tool."
        manager/clerk sees 4, replies "The tool said: An error occurred while running the tool." 100/10/0
        manager sees 4, replies "The tool said: The tool said: An error occurred while running the tool." 100/10/0
        user says "Write it up."
        triage sees 2, replies "" 100/10/0
        triage runs look_up {"query":"something new"} -> "{\"assistant\": \"writer\"}"
        writer sees 4, replies "APPROVE. This is a scripted reply." 100/10/0
        Unknown"#,
    );
    check(
        alone,
        r#"user says "Again."
        clerk sees 2, replies "" 100/10/0
        clerk runs look_up {"query":"something new"} -> Error "An error occurred while running the tool."
        Failed"#,
    );
    assert_eq!(group.header.name.as_deref(), Some("stock"));
    assert!(group.header.time.is_some());
    assert_eq!(json!(alone.events().last())["reason"], "Max turns exceeded");
    check_mutations(sample("openai-agents.jsonl"));
}

#[test]
fn openai_agents_responses_calls_have_usage_and_no_content() {
    let runs = read(sample("openai-agents-responses.jsonl")).runs;
    check(
        &runs[0],
        r#"notice no_content
        manager sees 0+, replies 100/10/0
        manager runs look_up {"query":"something new"} -> "The tool said: An error occurred while running the tool."
        manager/clerk sees 0+, replies 100/10/0
        manager/clerk runs look_up {"query":"something new"} -> Error "An error occurred while running the tool."
        manager/clerk sees 0+, replies 100/10/0
        manager sees 0+, replies 100/10/0
        triage sees 0+, replies 100/10/0
        triage runs handoff {"to_agent":"writer"} -> {"assistant":"writer"}
        writer sees 0+, replies 100/10/0
        Unknown"#,
    );
    let batch = json!({"data": records("openai-agents-responses.jsonl")});
    assert_eq!(counts(&read(batch.to_string()).runs), counts(&runs));
}

#[test]
fn openai_agents_reads_whole_replies_in_a_span() {
    let span = |id: u8, data: Value| {
        json!({"object": "trace.span", "id": format!("span_{id}"), "trace_id": "trace_1", "parent_id": "span_0",
            "started_at": format!("2026-01-01T00:00:0{id}Z"), "ended_at": format!("2026-01-01T00:00:0{id}.5Z"), "span_data": data})
    };
    let said = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Assam."}]});
    let response = json!({"object": "response", "model": "large", "instructions": "Be brief.",
        "output": [{"type": "reasoning", "summary": []}, said], "usage": {"input_tokens": 7, "output_tokens": 2}});
    let completion = json!({"choices": [{"message": {"role": "assistant", "content": "Yes."}}],
        "usage": {"prompt_tokens": 9, "completion_tokens": 1}});
    let question = json!([{"role": "user", "content": "Tea?"}]);
    let spans = json!([
        span(1, json!({"type": "response", "input": question, "response": response})),
        span(
            2,
            json!({"type": "generation", "input": question, "output": [response], "usage": {"input_tokens": 7, "output_tokens": 2}})
        ),
        span(3, json!({"type": "generation", "input": question, "output": [completion]})),
    ]);
    let run = run("openai-agents", &spans.to_string());
    check(
        &run,
        r#"user says "Tea?"
        sees 2, replies "Assam." 7/2
        sees 2, replies "Assam." 7/2
        sees 1, replies "Yes." 9/1"#,
    );
    assert_eq!(json!(run.events()[1])["model"], "large");
}

#[test]
fn pydantic_ai_keeps_blank_and_repeated_replies_that_have_no_time() {
    let again =
        json!({"kind": "request", "parts": [{"part_kind": "retry-prompt", "content": "Again."}]});
    let blank = json!({"kind": "response", "parts": []});
    let run = run("pydantic-ai", &json!([again, blank, again, blank]).to_string());
    assert_eq!((run.len(), &counts(&[run])["model_calls"]), (4, &json!(2)));
}

#[test]
fn openai_agents_reads_a_log_of_each_start_and_end() {
    let wrapped = records("openai-agents.jsonl").into_iter().flat_map(|end| {
        let mut start = end.clone();
        start["ended_at"] = Value::Null;
        [json!({"event": "start", "span": start}), json!({"event": "end", "span": end})]
    });
    let imported = read(Value::from_iter(wrapped).to_string());
    assert_eq!(imported.problems, []);
    assert_eq!(imported.runs[0].events(), read(sample("openai-agents.jsonl")).runs[0].events());
}

#[test]
fn openai_agents_reports_a_span_of_an_unknown_type() {
    let imported = read(sample("openai-agents.jsonl").replacen(r#""generation""#, r#""dream""#, 1));
    assert_eq!(imported.problems[0].message, "a span of the type `dream` is not read");
}

#[test]
fn google_adks_database_reads_like_the_export_of_its_session() {
    let stored = read_file(&fixture("logs/google-adk.db")).unwrap();
    assert_eq!((stored.format, &stored.problems[..]), (Some("google-adk"), &[][..]));
    assert_eq!(stored.runs[0].events(), run("google-adk", &sample("google-adk.json")).events());
}

#[test]
fn smolagents_finds_the_model_and_usage_in_a_reply_that_was_saved_as_text() {
    let printed = "ChatMessage(role='assistant', raw=ChatCompletion(id='r', choices=[], created=1, \
                   model='large', usage=CompletionUsage(completion_tokens=7, prompt_tokens=90)))";
    let step = json!({"model_output_message": printed, "model_output": "Done.", "observations": null, "action_output": null});
    let run = run("smolagents", &step.to_string());
    check(&run, r#"@0 agent sees 0+, replies "Done." 90/7"#);
    assert_eq!(json!(run.events()[0])["model"], "large");
}
