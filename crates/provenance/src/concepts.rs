//! Words that stand in for each other when a requirement is retold. It is a small general list,
//! and only ever a hint: nothing is flagged because of it.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::scan;
use crate::words::Key;

/// After a `|` come instances. A general word can retell one, but not the other way round.
const GROUPS: [&str; 39] = [
    "login logon signin sign authenticate authentication auth identity credentials 登录 登陆 认证 鉴权 身份",
    "register signup enrol enroll onboarding 注册 开户",
    "password passcode passphrase 密码 口令",
    "mfa otp totp twofactor multifactor 双因素 验证码 二次验证",
    "pay payment checkout billing charge purchase 支付 付款 结账 收款 | paypal alipay stripe",
    "refund reimburse repay 退款 退还 返还",
    "price cost fee fare 价格 费用 收费",
    "discount coupon voucher promo promotion rebate 折扣 优惠 促销",
    "encrypt cipher cryptography 加密 密文 | aes tls",
    "delete remove erase purge wipe 删除 清除 移除 抹除",
    "keep retain retention store persist save archive 保存 保留 存储 留存 归档",
    "export download spreadsheet 导出 下载 表格 | csv excel pdf",
    "import upload ingest 导入 上传",
    "notify notification alert remind reminder 通知 提醒 告警 推送",
    "email mail inbox 邮件 邮箱",
    "phone mobile smartphone 手机 移动端 | sms android ios 短信 安卓",
    "offline disconnected connectivity 离线 断网 脱机",
    "sync synchronise synchronize replicate 同步",
    "fast quick latency speed responsive performance 快速 延迟 性能 响应",
    "limit cap quota throttle maximum ceiling 限制 上限 限流 配额",
    "audit log history trail 审计 日志 记录 留痕",
    "permission role access privilege rbac 权限 角色",
    "admin administrator operator 管理员 后台",
    "search find lookup query filter 搜索 查找 查询 检索 筛选",
    "translate language locale localise localize multilingual i18n 翻译 语言 国际化 本地化",
    "dark night theme 深色 暗色 夜间 主题",
    "accessibility accessible wcag a11y 无障碍",
    "privacy consent personal pii 隐私 | gdpr hipaa",
    "backup restore recovery recover 备份 恢复 找回",
    "report dashboard analytics chart statistics 报表 报告 统计 看板 图表",
    "approve approval signoff 审批 批准 审核",
    "cancel abort revoke 取消 撤销",
    "ship shipping delivery deliver 配送 发货 物流 快递",
    "deadline due 截止 期限",
    "duplicate twice double idempotent idempotency 重复 幂等",
    "retry retried reattempt 重试",
    "error failure fault exception 错误 失败 异常",
    "photo image picture avatar 图片 照片 头像",
    "invoice receipt 发票 收据",
];

struct Entry {
    related: Vec<Key>,
    is_instance: bool,
}

static THESAURUS: LazyLock<HashMap<Key, Entry>> = LazyLock::new(|| {
    let keys = |words: &str| scan::atoms(words).iter().map(|atom| atom.key).collect::<Vec<_>>();
    let mut entries = HashMap::default();
    for group in GROUPS {
        let (general, instances) = group.split_once('|').unwrap_or((group, ""));
        let entry = |words, is_instance| Entry { related: keys(words), is_instance };
        entries.extend(keys(general).into_iter().map(|key| (key, entry(group, false))));
        entries.extend(keys(instances).into_iter().map(|key| (key, entry(general, true))));
    }
    entries
});

/// The words of like meaning.
pub(crate) fn related(key: Key) -> &'static [Key] {
    THESAURUS.get(&key).map_or(&[], |entry| &entry.related)
}

/// Whether the word names one particular thing, and so says more than its related words do.
pub(crate) fn is_instance(key: Key) -> bool {
    THESAURUS.get(&key).is_some_and(|entry| entry.is_instance)
}
