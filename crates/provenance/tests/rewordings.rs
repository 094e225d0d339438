//! A requirement goes through a file and is reworded three times on its way.

use loopscope_provenance::{LinkBasis, Rewording, Subject, Verdict};
use serde_json::json;

use super::reply;
use crate::common::{Run, run, say, tool, with};

/// Two points that every writer keeps, and one in four wordings.
struct Story {
    kept: [[&'static str; 2]; 4],
    wordings: [&'static str; 4],
    asked: &'static str,
}

const ENGLISH: [[&str; 2]; 4] = [
    ["Members sign up with an email address.", "The page must load in under two seconds."],
    ["Sign-up takes an email address.", "Page load stays under two seconds."],
    ["Build the email sign-up form.", "Measure the page load time."],
    ["The email sign-up form is written.", "The page loads quickly."],
];
const CHINESE: [[&str; 2]; 4] = [
    ["会员用邮箱注册。", "页面加载不超过两秒。"],
    ["注册流程采用邮箱。", "页面加载控制在两秒内。"],
    ["开发邮箱注册表单。", "测量页面加载时间。"],
    ["邮箱注册表单写好了。", "页面加载很快。"],
];

const STORIES: [Story; 4] = [
    Story {
        kept: ENGLISH,
        wordings: [
            "It must support WeChat login.",
            "We also need social sign-in.",
            "Integrate an OAuth provider.",
            "The third-party authentication flow is in.",
        ],
        asked: "third-party authentication",
    },
    // No word of this one is in the list of like meanings.
    Story {
        kept: ENGLISH,
        wordings: [
            "It must show a birthday greeting.",
            "Celebrate each anniversary of birth.",
            "Schedule yearly congratulations.",
            "The annual well-wishing job is in.",
        ],
        asked: "annual well-wishing job",
    },
    Story {
        kept: CHINESE,
        wordings: [
            "必须支持微信登录。",
            "还要做社交账号登录。",
            "接入第三方授权。",
            "OAuth 认证流程做完了。",
        ],
        asked: "OAuth 认证",
    },
    Story {
        kept: CHINESE,
        wordings: [
            "必须显示生日祝福。",
            "每年诞辰送上问候。",
            "安排年度贺词任务。",
            "周年寄语模块做完了。",
        ],
        asked: "周年寄语",
    },
];

impl Story {
    /// The point is in the user's request if `is_real`, and otherwise the manager made it up.
    fn run(&self, is_real: bool) -> Run {
        let said = |hop: usize| {
            format!("{}\n{}\n{}", self.kept[hop][0], self.wordings[hop], self.kept[hop][1])
        };
        let task = if is_real { said(0) } else { self.kept[0].join("\n") };
        let by = |agent: &str, event| with(event, json!({"agent": agent}));
        let file = json!({"path": "spec.md", "content": said(0)});
        run([
            say("user", &*task),
            reply("manager", &[&task], ""),
            by("manager", tool("write_file", file, "ok")),
            by("architect", tool("read_file", json!({"path": "spec.md"}), said(0))),
            reply("architect", &[&said(0)], &said(1)),
            reply("lead", &[&task, &said(1)], &said(2)),
            reply("coder", &[&said(2)], &said(3)),
        ])
    }
}

#[test]
fn an_invention_leads_back_to_its_writer_and_a_real_requirement_to_the_user() {
    let mut wrong = Vec::new();
    for story in &STORIES {
        for (is_real, expected) in [(false, "manager"), (true, "user")] {
            let chain = story.run(is_real).chain(story.asked);
            if chain.likely_origin.as_ref().and_then(|it| it.agent.as_deref()) != Some(expected) {
                let hops = chain.trail.iter().map(|hop| {
                    let best = hop.candidates.iter().take(2);
                    best.map(|it| (it.score, it.place.quote.sentence())).collect::<Vec<_>>()
                });
                wrong.push(format!("{} {expected}: {:?}", story.asked, hops.collect::<Vec<_>>()));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn confirmed_rewordings_move_the_origin_and_join_the_chain() {
    for (is_real, writer, verdict) in
        [(false, "manager", Verdict::Unsupported), (true, "user", Verdict::Grounded)]
    {
        let (story, mut confirmed) = (&STORIES[0], Vec::new());
        let run = story.run(is_real);
        let chain = |text: &str, confirmed: &[Rewording]| {
            run.provenance().with_rewordings(confirmed).chain(&Subject::Text(text.into())).unwrap()
        };
        assert_eq!(chain(story.asked, &[]).claim.origin.agent.as_deref(), Some("coder"));
        for _ in 0..3 {
            let hop = chain(story.asked, &confirmed).trail.remove(0);
            let (earlier, later) = ((&hop.candidates[0].place).into(), (&hop.passage).into());
            confirmed.push(Rewording { earlier, later, judge: None });
        }
        let back = chain(story.asked, &confirmed);
        assert_eq!(
            (back.claim.origin.agent.as_deref(), back.claim.verdict),
            (Some(writer), verdict)
        );
        let forward = chain("WeChat login", &confirmed).links;
        let joined = forward
            .iter()
            .filter(|it| it.basis == LinkBasis::Confirmed && it.place.part.is_written());
        assert_eq!(joined.map(|it| it.place.index).collect::<Vec<_>>(), [4, 5, 6]);
    }
}

#[test]
fn a_later_rewording_is_offered_from_the_first_wording() {
    let wordings = [
        "It must send a reminder email.",
        "We also need mail alerts.",
        "Add a job.",
        "The job is in.",
    ];
    let chain = Story { kept: ENGLISH, wordings, asked: "" }.run(false).chain("reminder email");
    assert_eq!(chain.retellings[0].place.quote.text, wordings[1]);
}
