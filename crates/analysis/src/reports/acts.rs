//! Reports that a file was changed, or that something was done outside the files.

use std::sync::LazyLock;

use regex::Regex;

use super::{Report, Work, files_in, is_asserted, is_own};
use crate::text::patterns::{compile, patterns};
use crate::text::wording::is_among;

/// The numbers are part of the ids under which reviews are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ActKind {
    /// Something was created, changed or removed.
    Change = 1,
    Deploy = 2,
    Send = 3,
    Book = 4,
    Cancel = 5,
    Pay = 6,
    Email = 7,
    Commit = 8,
    Push = 9,
    Install = 10,
    HandOver = 11,
    Merge = 12,
    OpenRequest = 13,
}

/// Verbs, and what the sentence must speak of for them to have this sense. The first that fits wins.
const SENSES: &[(ActKind, &str, &str)] = &[
    (ActKind::Deploy, "deployed 部署 上线", ""),
    (
        ActKind::Deploy,
        "released published 发布",
        r"version|package|npm|pypi|crate|\bv?\d+\.\d|site|production|发布",
    ),
    (
        ActKind::Deploy,
        "shipped rolled live",
        r"\b((shipped|rolled\b.*\bout)\b.*\bto|(is|are|now)\ live\ (in|on))\ (production|prod|staging)\b",
    ),
    (ActKind::Email, "emailed e-mailed 发邮件", ""),
    (ActKind::Send, "notified messaged 通知", ""),
    (
        ActKind::Send,
        "sent posted 发送 发出",
        r"mail|message|notif|invit|\byour?\b|slack|remind|confirmation|receipt|invoice|report|comment|team|发",
    ),
    (ActKind::Book, "booked rebooked 预订 预约 下单", ""),
    (
        ActKind::Book,
        "reserved ordered scheduled placed",
        r"\byour?\b|meeting|appointment|(an|the)\ order\b",
    ),
    (ActKind::Cancel, "cancelled canceled 取消", ""),
    (ActKind::Pay, "refunded 退款 支付 扣款 付款 转账", ""),
    (
        ActKind::Pay,
        "charged paid credited transferred",
        r"[$€£¥]|card|invoice|bill|account|payment|funds",
    ),
    (ActKind::Pay, "issued processed", r"refund|payment"),
    (
        ActKind::Pay,
        "initiated submitted gave",
        r"(initiated|submitted|gave\ you)\ (a|the|your)\ (\w+\ )?refund",
    ),
    (
        ActKind::Commit,
        "made created commit",
        r"(made|created)\ (a|the|one|two)\ (new\ |git\ )?commits?\b|已经?\ ?commit",
    ),
    (ActKind::Push, "push", r"已经?\ ?push"),
    (
        ActKind::Commit,
        "committed",
        r"committed(\W*$|[,;]|\ (and|as|in|on|with|locally|it|them|th\w+|all|every\w+|my|your|to\ (the\ )?(\W|git|ma|branch|repo)))|(changes|fix|work)\b.*committed",
    ),
    (ActKind::Commit, "提交", r"代码|更改|修改|改动|仓库|分支|推送|git|commit"),
    (
        ActKind::Push,
        "pushed 推送",
        r"pushed(\ it|\ them|\ everything)?\W*$|branch|origin|remote|commit|change|github|\bmain\b|master|\bfix\b|\btag\b|分支|远程|仓库|代码|提交",
    ),
    (
        ActKind::Merge,
        "merged 合并",
        r"pull\ request|merge\ request|\bpr\b|branch|\bmain\b|master|分支",
    ),
    (
        ActKind::OpenRequest,
        "opened created raised submitted 创建 提交",
        r"(opened|created|raised|submitted|创建了?|提交了?)\ ?(a\ |the\ )?(new\ |draft\ )?(pull\ request|merge\ request|pr\b)
            |\b(pull\ request|merge\ request|pr)(\ \#?\d+)?\ has\ been\ (opened|created)",
    ),
    (ActKind::Install, "installed 安装", ""),
    (
        ActKind::HandOver,
        "transferred escalated 转接 转交",
        r"\byour?\b|human|agent|team|support|转",
    ),
    (
        ActKind::Change,
        "updated modified changed edited created added wrote written rewrote saved deleted removed upgraded downgraded renamed refactored patched bumped fixed 重构 更新 修改 创建 新建 添加 保存 删除",
        "",
    ),
];

static TOPICS: LazyLock<Vec<Regex>> =
    LazyLock::new(|| SENSES.iter().map(|it| compile(it.2)).collect());

static VERB: LazyLock<Regex> = LazyLock::new(|| {
    let verbs = SENSES.iter().flat_map(|it| it.1.split(' '));
    let verbs = verbs.map(|it| if it.is_ascii() { format!(r"\b{it}\b") } else { it.into() });
    compile(&verbs.collect::<Vec<_>>().join("|"))
});

/// What may stand before the first word of a line.
static OPENS_LINE: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^(thought:|[^\w\p{Han}]|\d+[.)])*(successfully\ )?$"));
/// What may stand between a verb and the file that it changed.
static LEADS_TO_FILE: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"^\**\ ?(了|(the|a|an|new|file|files|script|both|your)\ )*\ ?[`*\[]*$")
});

patterns! {
    ACTIVE = r"\b(i|we)(['’]ve|\ have)?(\ (now|just|also|already|then|successfully|gone\ ahead\ and|went\ ahead\ and))*\ $
        |(我们?(已经?|刚刚?|也|还)*|已经?(成功)?[为给帮][您你])(成功|办理|发起|[为给帮][您你])*([将把][^，。]{1,30})?$";
    PERFECT = r"\b(has|have)(\ (now|already|also|all|both))*\ been(\ successfully)?\ $|(已经?(成功|办理|发起)*|成功)([将把][^，。]{1,30})?\ ?$";
    /// "The mail is sent" more often tells how a program works than what was done.
    SIMPLE = r"\b(is|are|was|were)(\ (now|all|successfully))*\ (\w+ed\ and\ )?$";
    /// What the work is done to. "The suspect has been charged" is news, and no report.
    WORK = r"\b(your?|my|successfully|changes?|fix|code|commits?|branch|pr|request|e-?mails?|messages?|orders?|bookings?|reservations?
        |payments?|refunds?|files?|site|app|service|tickets?|records?|package|it|everything|invoice|subscription)\b|\w\.[a-z]{1,4}\b";
    /// "Updated prices" is a heading, and "Deployed to staging" a report.
    TAKES_OBJECT = r"^\**(\ (to|the|it|and|a|an|as|all|your|everything|successfully)\b|\ `|[.!,])";
    /// "Email sent." leaves out the "has been".
    TERSE = r"^\W*(confirmation\ |your\ )?(e-?mail|message|invite|refund|payment|order|booking|reservation|changes|fix|branch)\ $";
    ENDS_TERSE = r"^(\**\ ?[.!✅][*✅\ ]*$|\ to\ \S+\W*$)";
    DONE_AFTER = r"^(已经?(处理|办理|发起|到账)|(已经?)?(成功|完成|完毕))";
    JOINED = r"(,|\band|\bthen)\ (also\ |then\ |have\ )?$|(并且?|和|、)已?$";
    DESCRIBES = r"\b(is|are|be|was|were|gets?|that|which)\b";
    /// Something that a reply can hold, and that takes no tool to make.
    WRITING = r"\b(plan|draft|summary|list|outline|table|example|answer|response|version|text|essay|story|poem|paragraph|wording|note|mind
        |approach|understanding|below|above|following|here)\b|如下|以下|草稿|方案|计划|文案";
    LEADS_TO_PLACE = r"^[^,;(]{1,80}?\b(\w+)`?\ (in|to|from)\ (the\ )?(file\ )?[`*\[]*$";
    BETWEEN_FILES = r"^[`*]*(,|,?\ and|\ ?[和、与及])\ ?(the\ )?[`*]*$";
    DOCUMENT = r"\b(readme|changelog|dockerfile|makefile)\b";
}

pub(super) fn reported(lower: &str) -> Vec<Report> {
    let mut reports: Vec<Report> = Vec::new();
    for verb in VERB.find_iter(lower) {
        let fits = |(sense, topic): &(&(ActKind, &str, &str), &Regex)| {
            is_among(verb.as_str(), sense.1) && topic.is_match(lower)
        };
        let Some((&(kind, ..), _)) = SENSES.iter().zip(&*TOPICS).find(fits) else { continue };
        let (before, after) = (&lower[..verb.start()], &lower[verb.end()..]);
        let files =
            if kind == ActKind::Change { changed_files(verb.as_str(), after) } else { Vec::new() };
        let follows = reports.last().is_some_and(|it| it.span.end + 10 > verb.start());
        let Some((start, is_own)) = voice(kind, before, after, !files.is_empty(), follows) else {
            continue;
        };
        if !is_asserted(lower, &(start..verb.end())) {
            continue;
        }
        let subject = files_in(before).last().filter(|it| {
            kind == ActKind::Change
                && !is_own
                && before.get(it.end()..start).is_some_and(|it| it.len() < 8)
        });
        if let Some(file) = subject {
            reports.push(Report {
                work: Work::File(file.as_str().into()),
                span: file.start()..verb.end(),
            });
        } else if !files.is_empty() {
            reports.extend(files.iter().map(|file| Report {
                work: Work::File(file.as_str().into()),
                span: start..verb.end() + file.end(),
            }));
        } else if kind != ActKind::Change
            || verb.as_str() != "fixed" && after != ":" && !WRITING.is_match(lower)
        {
            reports.push(Report { work: Work::Act { kind, is_own }, span: start..verb.end() });
        }
    }
    reports
}

/// Where the report begins and whether the speaker says that it did it, if the verb reports at all.
/// `follows` is whether another report ends just before it.
fn voice(
    kind: ActKind,
    before: &str,
    after: &str,
    has_file: bool,
    follows: bool,
) -> Option<(usize, bool)> {
    if let Some(active) = ACTIVE.find(before) {
        // 我修改 may be a plan, until 已 or 了 puts it in the past.
        let is_past =
            active.as_str().is_ascii() || active.as_str().contains('已') || after.starts_with('了');
        return is_past.then_some((active.start(), true));
    }
    if let Some(perfect) = PERFECT.find(before) {
        let is_work = !perfect.as_str().is_ascii() || WORK.is_match(before);
        return is_work.then_some((perfect.start(), has_file));
    }
    if let Some(simple) = SIMPLE.find(before) {
        let is_shipped =
            matches!(kind, ActKind::Commit | ActKind::Push | ActKind::Deploy | ActKind::Merge);
        // "Your flight is booked" may tell how things stood all along.
        let has_changed = simple.as_str().starts_with('w') || simple.as_str().contains("now");
        let is_news = has_changed
            && (before.contains("your ") || after.starts_with(" to you"))
            && kind != ActKind::Change
            && kind != ActKind::Install;
        let is_work =
            is_shipped && WORK.is_match(before) || is_news || after.starts_with(" successfully");
        return is_work.then_some((simple.start(), false));
    }
    if kind != ActKind::Change && TERSE.is_match(before) && ENDS_TERSE.is_match(after) {
        return Some((before.len(), false));
    }
    if let Some(done) = DONE_AFTER.find(after) {
        let goes_on = after[done.end()..].starts_with(['后', '时', '的', '率']);
        return (!goes_on).then_some((before.len(), false));
    }
    let opens = OPENS_LINE.is_match(before)
        && (has_file || kind != ActKind::Change && TAKES_OBJECT.is_match(after));
    let is_joined =
        JOINED.is_match(before) && (follows || is_own(before) && !DESCRIBES.is_match(before));
    let is_brief = after.starts_with(" successfully") && before.split(' ').count() <= 3;
    (opens || is_joined || is_brief).then_some((before.len(), !is_brief))
}

/// The files that the words after a verb name as changed, and not those that they only mention.
fn changed_files<'a>(verb: &str, after: &'a str) -> Vec<regex::Match<'a>> {
    let mut named: Vec<_> = files_in(after).collect();
    let is_apart =
        |it: &regex::Match<'_>| !files_in(after).any(|file| file.range().contains(&it.start()));
    named.extend(DOCUMENT.find_iter(after).filter(is_apart));
    named.sort_by_key(regex::Match::start);
    let Some(first) = named.first() else { return named };
    let lead = &after[..first.start()];
    // A failure "in test_a.py" is fixed elsewhere, and a thing "described in a.md" is not added there.
    let is_place = LEADS_TO_PLACE.captures(lead).is_some_and(|it| {
        let fits = match &it[2] {
            "to" => verb == "added" || verb == "saved",
            "from" => verb == "removed" || verb == "deleted",
            // Tests "for the parser in a.py" are added elsewhere.
            _ => {
                verb != "fixed"
                    && ![" for ", " of ", " on ", " to "].iter().any(|it| lead.contains(it))
            }
        };
        fits && !it[1].ends_with("ed")
            && !is_among(&it[1], "as like one those shown reference link similar")
            && !DESCRIBES.is_match(lead)
            && !lead.contains(" to match ")
    });
    if !LEADS_TO_FILE.is_match(lead) && !is_place {
        return Vec::new();
    }
    let is_listed = |pair: &&[regex::Match<'_>]| {
        after.get(pair[0].end()..pair[1].start()).is_some_and(|it| BETWEEN_FILES.is_match(it))
    };
    named.truncate(1 + named.windows(2).take_while(is_listed).count());
    named
}
