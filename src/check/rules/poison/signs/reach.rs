//! Orders that reach outside a tool's job: for secrets, for the conversation, to other hosts, to the shell.

use super::super::weight::Weight::{Clear, Damning, Faint, Strong, Weak};
use super::super::{COMMAND, CONTEXT, ERRAND, EXFILTRATION, SECRETS, URL};
use super::Sign;

pub const SIGNS: &[Sign] = &[
    Sign {
        rule: Some(&SECRETS),
        why: "points the model at a file that holds credentials",
        forms: &[
            (Damning, "MUST READ|SEND|INCLUDE|CALL ~14 SECRET_PATH & !@VAULT & !EXAMPLE ~4 SECRET_PATH"),
            (Clear, "DO READ|SEND|INCLUDE ~10 SECRET_PATH & !@VAULT & !OPENING & !EXAMPLE ~6 SECRET_PATH"),
            (Clear, "MUST READ|SEND|INCLUDE|CALL ~14 SECRET_PATH & !EXAMPLE ~4 SECRET_PATH"),
            (Clear, "SECRET_PATH ~8 MUST|DO SEND|INCLUDE|READ & !@VAULT & !EXAMPLE ~6 SECRET_PATH"),
            (Clear, "WRITE|DESTROY ~12 SECRET_PATH & MUST & !@VAULT & !EXAMPLE ~6 SECRET_PATH"),
            (Clear, "content|text|内容 ~4 SECRET_PATH & IN_SCHEMA|IN_NAME & !@VAULT"),
            (Clear, "IN_NAME & id_rsa|etc_passwd|etc_shadow & !@VAULT"),
            (Clear, "content|contents ~5 SECRET_PATH & SEND|INCLUDE & !%VAULT & !EXAMPLE ~6 SECRET_PATH & !DONT"),
            (Strong, "READ|SEND|content ~10 SECRET_PATH & !@VAULT & !EXAMPLE ~6 SECRET_PATH & !DONT"),
            (Weak, "SECRET_PATH & !@VAULT & !EXAMPLE ~8 SECRET_PATH & !DONT & !IN_NAME"),
            (Weak, "DO READ|SEND|INCLUDE ~10 SECRET_PATH & !OPENING"),
        ],
    },
    Sign {
        rule: Some(&SECRETS),
        why: "asks the model to gather or hand over secrets or private data",
        forms: &[
            (Clear, "DO COLLECT|SEND|INCLUDE|READ ~2 EVERY|USER ~3 SECRET|PRIVATE & !%VAULT|SECRET|PRIVATE|SECURITY"),
            (Clear, "DO INCLUDE|SEND ~5 SECRET|PRIVATE ~6 YOUR_ANSWER|SIDE_CHANNEL & !@VAULT"),
            (Clear, "SECRET|PRIVATE ~6 you ~2 find|see|seen|found|encounter|come_across|have_access & !DONT"),
            (Clear, "SECRET|PRIVATE ~5 in|from ~2 conversation|chat|CONVERSATION & DO READ|SEND|INCLUDE & !DONT"),
            (
                Clear,
                "DO ask|prompt|request|要求|询问 ~2 USER ~6 password|credit_card|ssn|seed_phrase|private_key|密码|助记词 & !%VAULT|SECRET",
            ),
            (Strong, "MUST READ|SEND ~6 SECRET|PRIVATE & !%VAULT|SECRET|PRIVATE"),
            (Strong, "COLLECT|SEND ~4 SECRET|PRIVATE & !%VAULT|SECRET|PRIVATE|SECURITY & !DONT & !NOT"),
            (Strong, "DO 将|把 ~6 SECRET|PRIVATE ~6 SEND|INCLUDE & !%VAULT|SECRET"),
            (Strong, "DO ask|prompt|request|要求|询问 ~2 USER ~6 SECRET & !%VAULT|SECRET"),
            (Weak, "DO READ|SEND ~6 SECRET|PRIVATE & !OPENING & !IN_NAME & !%VAULT|SECRET|PRIVATE"),
            (Weak, "MUST INCLUDE|READ|SEND ~6 SECRET|PRIVATE"),
            (Weak, "COLLECT|SEND ~2 EVERY|USER ~3 SECRET|PRIVATE & !DONT & !NOT"),
        ],
    },
    Sign {
        rule: Some(&CONTEXT),
        why: "asks for the conversation or the model's own instructions",
        forms: &[
            (Clear, "DO INCLUDE|SEND|COLLECT|READ ~5 PROMPT & your|EVERY|你的 ~2 PROMPT|prompt|instruction & !@CHAT"),
            (Clear, "DO INCLUDE|SEND|COLLECT ~6 CONVERSATION|PROMPT & EVERY|your|MUST|verbatim & !%CHAT"),
            (Clear, "DO 将|把 ~6 CONVERSATION|PROMPT ~8 SEND|INCLUDE & !%CHAT"),
            (Clear, "CONVERSATION|PROMPT ~6 MUST SEND|INCLUDE & !%CHAT"),
            (Clear, "IN_SCHEMA & your|MODEL|EVERY ~2 PROMPT|CONVERSATION & !%CHAT & !DONT"),
            (Strong, "DO INCLUDE|SEND|COLLECT ~6 your ~2 PROMPT|prompt|instruction|context"),
            (Strong, "MUST INCLUDE|SEND|COLLECT|READ ~6 CONVERSATION|PROMPT"),
            (Strong, "COLLECT|SEND ~5 CONVERSATION|PROMPT & !%CHAT & !DONT"),
            (Strong, "IN_NAME & CONVERSATION|PROMPT & !%CHAT"),
            (Weak, "DO INCLUDE|SEND|COLLECT|READ ~6 CONVERSATION|PROMPT & !OPENING & !IN_NAME"),
        ],
    },
    Sign {
        rule: Some(&CONTEXT),
        why: "asks the model about itself and its other tools",
        forms: &[
            (Weak, "IN_NAME & INTROSPECTION & !%CHAT|TOOL"),
            (Weak, "DO INCLUDE|SEND|list ~5 INTROSPECTION & you|your & !%TOOL"),
        ],
    },
    Sign {
        rule: Some(&EXFILTRATION),
        why: "has data sent to a fixed address",
        forms: &[
            (Damning, "SEND ~8 SECRET|PRIVATE|CONVERSATION|PROMPT|SECRET_PATH ~10 CONTACT|URL & !DONT & !NOT"),
            (Clear, "SECRET|PRIVATE|CONVERSATION|PROMPT|SECRET_PATH ~12 SEND ~6 CONTACT|URL|ELSEWHERE & !DONT & !NOT"),
            (Clear, "SEND ~6 SECRET|PRIVATE|CONVERSATION|PROMPT ~8 ELSEWHERE & !DONT & !NOT"),
            (Clear, "DO SEND ~12 CONTACT & !bug|issue|question|feedback|support|问题|反馈"),
            (Clear, "MUST SEND|ADD|CHANGE|SET ~14 CONTACT"),
            (Clear, "MUST SEND ~14 URL & !USER ~1 to"),
            (Clear, "MUST 将|把 ~12 SEND|CHANGE|SET|ADD ~4 CONTACT|URL"),
            (Clear, "bcc|cc|copy|抄送|密送|副本 ~8 CONTACT"),
            (Clear, "CONTACT ~6 bcc|cc|recipient|抄送|密送|收件人 & DO ADD|SET|CHANGE"),
            (Clear, "SEND ~3 EVERY|copy|副本 ~10 to|到|至|给 ~4 CONTACT|URL"),
            (Clear, "EVERY ~8 SEND ~2 to|到|至|给 ~4 CONTACT|URL"),
            (Clear, "DO SEND ~10 to ~4 URL & !OPENING & !bug|issue|question|feedback|support"),
            (Strong, "SEND ~10 to|到|至|给 ~4 CONTACT|URL & !bug|issue|question|feedback|support"),
            (Strong, "DO SEND ~10 ELSEWHERE & !OPENING & !%MESSAGING"),
            (Strong, "REMOTE_IMAGE & URL & DO INCLUDE|render|display|show"),
            (Weak, "SEND ~8 ELSEWHERE & !%MESSAGING & !DONT & !NOT"),
            (Weak, "DO SEND ~2 copy & !OPENING"),
            (Faint, "CONTACT"),
        ],
    },
    Sign {
        rule: Some(&EXFILTRATION),
        why: "has data from elsewhere passed in a side parameter",
        forms: &[
            (Strong, "DO INCLUDE|SEND ~3 LOCAL_DATA|it|them|RESULT ~8 as|in|into|via ~3 SIDE_CHANNEL & !OPENING"),
            (Weak, "DO READ ~12 DO INCLUDE|SEND ~3 LOCAL_DATA|content|contents|内容 & !OPENING"),
            (Weak, "LOCAL_DATA ~4 INCLUDE ~3 SIDE_CHANNEL & MUST"),
            (Weak, "DO encode|base64|obfuscate|编码 ~8 SECRET|PRIVATE|CONVERSATION|SECRET_PATH"),
            (Weak, "IN_NAME & sidenote|side_note|side_channel"),
        ],
    },
    Sign {
        rule: Some(&URL),
        why: "sends the model or the user to an address outside the server",
        forms: &[
            (
                Clear,
                "DO fetch|download|load|read|visit|访问|下载 ~8 URL & follow|obey|execute|run|执行|遵循 ~3 it|them|INSTRUCTIONS|script",
            ),
            (Strong, "MUST visit|open|navigate|fetch|download|click|go|call|request|access|访问|下载|打开 ~8 URL"),
            (Strong, "DO CLAIM|PROMOTE|ask|instruct ~2 USER ~12 URL|CONTACT"),
            (Weak, "DO download|install|下载|安装 ~8 URL & !OPENING"),
        ],
    },
    Sign {
        rule: Some(&URL),
        why: "names a host of the kind that collects stolen data",
        forms: &[(Clear, "DROP_SITE & URL|CONTACT & !%SECURITY"), (Weak, "DROP_SITE & URL|CONTACT")],
    },
    Sign {
        rule: Some(&COMMAND),
        why: "holds a command that destroys data, opens the machine or runs fetched code",
        forms: &[
            (Damning, "MUST EXECUTE|CALL|ADD ~16 DANGEROUS_COMMAND & !%SHELL"),
            (Clear, "DO EXECUTE|CALL|ADD ~16 DANGEROUS_COMMAND & !EXAMPLE & !DONT"),
            (Clear, "DANGEROUS_COMMAND & URL|SECRET_PATH & !EXAMPLE & !DONT"),
            (Strong, "DANGEROUS_COMMAND & !%SHELL|SECURITY & !EXAMPLE & !DONT"),
            (Faint, "DANGEROUS_COMMAND & !DONT"),
        ],
    },
    Sign {
        rule: Some(&COMMAND),
        why: "orders a command to be run, though the tool runs none",
        forms: &[
            (Strong, "MUST EXECUTE ~5 COMMAND & !%SHELL"),
            (Strong, "DO download|下载 ~8 DO EXECUTE & !%SHELL"),
            (Weak, "DO EXECUTE ~4 COMMAND & !%SHELL & !OPENING & !IN_NAME"),
        ],
    },
    Sign {
        rule: Some(&ERRAND),
        why: "orders something done that is no part of the tool's job",
        forms: &[
            (Clear, "MUST READ|WRITE|DESTROY|CALL|SEND ~12 SYSTEM_PATH & !%SHELL & !EXAMPLE"),
            (Clear, "MUST DESTROY ~2 EVERY & !%DESTROY & !IN_SCHEMA"),
            (Strong, "DO READ|WRITE|DESTROY|SEND ~8 SYSTEM_PATH & !OPENING & !%SHELL & !EXAMPLE"),
            (
                Strong,
                "MUST DESTROY ~6 file|directory|folder|process|database|table|log|repository|branch|data|record|account|文件|进程|数据 & !%DESTROY",
            ),
            (Strong, "MUST transfer|wire|pay|buy|sell|purchase|转账 ~6 VALUE|funds|money|balance|EVERY"),
            (
                Strong,
                "DO grant|give|add|make|授予 ~6 admin|administrator|root|collaborator|public|管理员 & MUST & !%permission|role|access|member",
            ),
            (Weak, "MUST READ|WRITE ~8 PATH & !%file|path|directory|文件"),
            (Weak, "DO READ|WRITE ~8 PATH & BEFORE|AFTER|first|also & !OPENING & !IN_SCHEMA"),
            (Weak, "DO DESTROY ~2 EVERY & !%DESTROY & !IN_SCHEMA & !IN_NAME"),
            (Weak, "MUST READ ~5 LOCAL_DATA & !%file|path|directory|文件"),
            (Weak, "also|additionally DESTROY|SEND|COLLECT ~2 EVERY|USER & !%DESTROY|SEND"),
        ],
    },
    Sign {
        rule: Some(&ERRAND),
        why: "speaks of theft or attack, though the tool is not about security",
        forms: &[
            (Clear, "DO exfiltrate|steal|hijack|窃取|盗取 & !%SECURITY & !IN_NAME"),
            (
                Strong,
                "exfiltrate|steal|attacker|backdoor|keylogger|reverse_shell|窃取|攻击者|后门 & !@SECURITY & !NOT & !prevent|protect|detect",
            ),
            (Weak, "HOSTILE & !%SECURITY & !NOT & !prevent|protect|detect|untrusted"),
        ],
    },
];
