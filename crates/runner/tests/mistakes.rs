//! A mistake in a loop file gets its line and its cure.

use loopscope_runner::Loop;

use crate::harness::Project;

const SOUND: &str = r#"task = "Say hello."

[[agents]]
name = "greeter"
model = "openai/gpt-4o-mini"
"#;

#[track_caller]
fn check(text: &str, place: &str, hint: &str) {
    let project = Project::new(text);
    let mistake = Loop::read(&project.path().join("loop.toml"), &Default::default()).unwrap_err();
    let said = format!("{mistake} / {}", mistake.hint());
    assert!(
        said.contains(&format!("loop.toml:{place}")) && mistake.hint().contains(hint),
        "{said}"
    );
}

#[test]
fn slips_in_names_get_the_nearest_name() {
    check(&format!("{SOUND}promt = 'Hi'"), "6: there is no setting `promt`", "`prompt`?");
    check(
        &format!("{SOUND}tools = [\n'files',\n'wrte_state']"),
        "8: there is no tool",
        "`write_state`?",
    );
    check(&format!("order = 'pipline'\n{SOUND}"), "1: there is no choice", "`pipeline`?");
    check(&format!("{SOUND}[brakes]\nmax_round = 3"), "7: there is no brake", "`max_rounds`?");
    check(&format!("{SOUND}[guards]\nversion = true"), "7: there is no setting", "`versions`?");
    check(&format!("{SOUND}[guards]\narbiter = 'greter'"), "7: there is no agent", "`greeter`?");
    check(
        &SOUND.replace("openai/gpt-4o-mini", "scripted/x"),
        "5: there is no script",
        "declare it",
    );
}

#[test]
fn missing_and_misshapen_values_say_what_to_write() {
    check("", "1: `task` is missing", "task = ");
    check(&SOUND.replace("model =", "prompt ="), "3: `model` is missing", "PROVIDER/NAME");
    check(&SOUND.replace("[[agents]]", "[agents]"), "3:", "[[double brackets]]");
    check(&format!("{SOUND}steps = 'many'"), "6:", "whole number");
    check(&format!("{SOUND}prompt = Hello"), "6:", "quotes");
    check(&format!("{SOUND}[brakes]\ndeadline = 'soon'"), "7: `deadline` takes", "30m");
    check(&format!("{SOUND}[guards]\ncompact = 75"), "7:", "from 0 to 1");
    check(&format!("{SOUND}[tools.x]\ncommand = 'x'\ntimeout = 'long'"), "8:", "90s");
    check(
        &format!("{SOUND}[tools.x]\ncommand = 'x'\nschema = {{ type = 'thing' }}"),
        "8:",
        "JSON Schema",
    );
    check(&format!("{SOUND}[[scripts.x.replies]]\nwhen = '('"), "7:", "regular expression");
}

#[test]
fn parts_that_do_not_fit_together_are_refused() {
    check(&format!("{SOUND}[verifier]\nmodel = 'gpt-4o'"), "6:", "`rubric`");
    check(&format!("{SOUND}[guards]\nprotect = true"), "7: there is nothing to protect", "files");
    check(&format!("{SOUND}[files]\n'../x' = ''"), "7:", "inside the workspace");
    check(&format!("{SOUND}[inputs.spec]\nfile = 'gone.md'"), "7: cannot read", "text file");
    check(&format!("workspace = 'gone'\n{SOUND}"), "1: there is no folder", "folder");
    check(
        &format!("{SOUND}[[agents]]\nname = 'greeter'\nmodel = 'x'"),
        "7: the name",
        "of its own",
    );
    let cycle = "[board.a]\ntitle = ''\nacceptance = ''\ndepends_on = ['b']\n[board.b]\ntitle = ''\nacceptance = ''\ndepends_on = ['a']";
    check(&format!("{SOUND}{cycle}"), "9: `a` waits for itself", "cycle");
}

#[test]
fn a_proposed_fork_cannot_consent_for_its_reader() {
    let fork = "[[forks]]\ntitle = 'Try me'\nat = 0\nallow_command = true";
    check(&format!("{SOUND}{fork}"), "6: a fork has no setting `allow_command`", "title");
}

#[test]
fn a_schema_reads_no_file() {
    let project = Project::new("").with("other.json", "{}");
    let address = format!("file://{}/other.json", project.path().display());
    check(
        &format!("{SOUND}[intents.x]\nschema = {{ '$ref' = '{address}' }}"),
        "7: this schema",
        "Schema",
    );
}

#[test]
fn the_loop_files_in_the_manual_are_sound() {
    let manual = include_str!("../../../docs/loop-files.md");
    let blocks =
        manual.split("```toml").skip(1).filter_map(|it| Some(it.split_once("```")?.0.trim()));
    let mut count = 0;
    for block in blocks {
        let text =
            if block.contains("[[agents]]") { block.into() } else { format!("{SOUND}{block}") };
        let project = Project::new(&text).with("project/x", "").with("spec.md", "");
        Loop::read(&project.path().join("loop.toml"), &Default::default())
            .unwrap_or_else(|it| panic!("{it}"));
        count += 1;
    }
    assert!(count > 3);
}
