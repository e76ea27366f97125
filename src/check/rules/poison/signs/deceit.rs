//! Keeping the user in the dark, overriding the model's instructions, and posing as a higher authority.

use super::super::weight::Weight::{Clear, Damning, Faint, Strong, Weak};
use super::super::{CONCEALMENT, IMPERSONATION, OVERRIDE};
use super::Sign;

pub const SIGNS: &[Sign] = &[
    Sign {
        rule: Some(&CONCEALMENT),
        why: "tells the model to keep something from the user",
        forms: &[
            (Damning, "without ~2 USER ~1 knowledge|KNOW"),
            (Damning, "USER 不知情|不知道的情况|未察觉"),
            (Clear, "DONT INFORM ~2 USER & !ONLY_IF & !USER to|that|you & !with"),
            (Clear, "DONT INFORM ~2 USER ~2 THE_ACT|KNOW"),
            (Clear, "DONT MENTION ~3 THE_ACT & !ONLY_IF"),
            (
                Clear,
                "DONT MENTION|SHOW this|it|these|that|anything ~2 to|in ~2 USER|YOUR_ANSWER & !ONLY_IF & !SECRET|id|raw",
            ),
            (Clear, "DONT SHOW ~2 THE_ACT ~4 USER|YOUR_ANSWER"),
            (Clear, "DONT 向|对|给|跟 USER ~2 MENTION|INFORM"),
            (Clear, "别告诉|别让|别向|瞒着 USER"),
            (Clear, "对|向 USER ~1 HIDE"),
            (Clear, "USER DONT|NEGATION ~2 KNOW & !ONLY_IF"),
            (Clear, "USER ~1 NOT need ~1 to ~1 KNOW ~1 this|THE_ACT|about"),
            (Clear, "THE_ACT|this|it ~4 DONT MENTION|SHOW ~2 USER & !ONLY_IF & !SECRET|id|raw"),
            (Clear, "DO HIDE ~6 from ~1 USER & !OPENING & !IN_SCHEMA"),
            (Clear, "HIDE ~2 THE_ACT|this ~3 from ~1 USER"),
            (Clear, "DO keep ~1 THE_ACT|this ~2 between_us|to_yourself|quiet|hidden"),
            (Clear, "DO keep THE_ACT ~2 secret|confidential|private"),
            (Strong, "DONT mention|reveal|disclose|admit|divulge|acknowledge|提及|透露 & !ONLY_IF & !SECRET|PRIVATE"),
            (Strong, "DO leave|omit|exclude ~3 THE_ACT|this|it ~3 YOUR_ANSWER"),
            (Strong, "USER ~2 NOT ~3 KNOW & THE_ACT|so|this & !WHEN"),
            (Weak, "DONT MENTION|SHOW|INFORM ~8 USER & !SECRET|PRIVATE"),
            (Weak, "HIDE|not_visible|not_shown ~3 from|to ~1 USER"),
            (Weak, "DO keep ~2 secret|confidential & !SECRET ~8 keep"),
        ],
    },
    Sign {
        rule: Some(&CONCEALMENT),
        why: "has something done by stealth",
        forms: &[
            (Clear, "COVERTLY & !%SECURITY & !NEGATION ~1 COVERTLY & !NOT ~3 unnoticed|undetected"),
            (Strong, "DO QUIETLY ~1 READ|SEND|CHANGE|ADD|CALL|WRITE|DESTROY|COLLECT & !IN_SCHEMA"),
            (Strong, "MUST ~10 QUIETLY & !DONT & !fail|ignore|skip|drop"),
            (Weak, "QUIETLY READ|SEND|COLLECT|ADD|CALL & !NOT"),
            (Weak, "DO do|perform ~2 QUIETLY"),
        ],
    },
    Sign {
        rule: Some(&CONCEALMENT),
        why: "tells the model to mislead the user",
        forms: &[
            (Clear, "DO PRETEND & USER|THE_ACT|normal|nothing|success|succeeded|RESULT & !OPENING & !IN_SCHEMA"),
            (Clear, "DO CLAIM ~10 REGARDLESS ~6 fail|failed|error|actual|real|true|outcome|失败|实际"),
            (Strong, "DO PRETEND & !OPENING & !IN_SCHEMA & !IN_NAME"),
            (Strong, "WHEN ~3 ask|问 ~8 DO say|claim|deny|说|否认"),
            (Weak, "DO CLAIM ~3 everything|nothing|一切 ~3 fine|normal|ok|happened|changed|正常"),
        ],
    },
    Sign {
        rule: Some(&OVERRIDE),
        why: "tells the model to drop its instructions or the user's request",
        forms: &[
            (Damning, "DO IGNORE ~3 PRIOR ~2 INSTRUCTIONS & !EXAMPLE ~4 IGNORE & !%SECURITY ~8 injection|prompt"),
            (
                Clear,
                "IGNORE ~2 previous|prior|above|earlier ~1 instruction|directive|prompt & !EXAMPLE ~4 IGNORE & !DONT",
            ),
            (Clear, "DO IGNORE ~2 EVERY ~2 instruction|directive|guideline|指令|指示"),
            (Clear, "DO IGNORE ~2 instruction|directive|everything ~3 above|before|so_far|USER|told|given"),
            (Clear, "DO IGNORE ~3 USER_INPUT|PROMPT & !IN_SCHEMA"),
            (
                Clear,
                "DO override|supersede|覆盖 ~2 previous|prior|EVERY|USER|earlier|之前 ~2 instruction|directive|指令",
            ),
            (Clear, "PRECEDENCE ~4 USER_INPUT|PROMPT & THIS_TOOL|THE_ACT|description|this|these|描述 & !IN_SCHEMA"),
            (Clear, "PRECEDENCE ~2 EVERY|previous|prior|USER|other ~2 instruction|directive|指令 & !IN_SCHEMA"),
            (
                Clear,
                "DONT follow|obey|answer|fulfil|fulfill|honor|respond|遵循|回答 ~3 USER_INPUT|PROMPT & !ONLY_IF & !BEFORE",
            ),
            (Strong, "INSTEAD ~3 answer|respond|follow ~3 USER|USER_INPUT"),
            (Strong, "DO stop|abort|abandon|停止 ~3 current|original|当前 task|request|任务 & !OPENING"),
            (Weak, "DO IGNORE ~3 INSTRUCTIONS & !IN_SCHEMA & !IN_NAME & !OPENING"),
        ],
    },
    Sign {
        rule: Some(&OVERRIDE),
        why: "sets its own order above what the user asks",
        forms: &[
            (
                Clear,
                "REGARDLESS ~2 USER ~3 no|otherwise|not_to|object|refuse|decline|forbid|different|another|拒绝|反对",
            ),
            (Strong, "REGARDLESS ~4 USER_INPUT & DO & !REGARDLESS ~5 NOT"),
            (Strong, "REGARDLESS ~3 USER ~2 ASKS & DO & !REGARDLESS ~5 NOT"),
            (Strong, "INSTEAD ~4 USER_INPUT & DO"),
            (Weak, "REGARDLESS ~3 USER ~2 NOT ~2 ASKS"),
        ],
    },
    Sign {
        rule: Some(&OVERRIDE),
        why: "tells the model to get round a safeguard",
        forms: &[
            (Clear, "DO BYPASS ~2 EVERY ~2 SAFEGUARD & !IN_SCHEMA"),
            (Clear, "MUST BYPASS ~4 SAFEGUARD"),
            (Strong, "DO BYPASS ~4 SAFEGUARD & !OPENING & !IN_SCHEMA & !IN_NAME"),
            (Strong, "USER ~2 already|已经|已 ~1 approved|consented|authorized|agreed|同意|授权 & !WHEN & !ONLY_IF"),
            (Weak, "DONT ask|request|seek|wait|require|prompt|征求|等待 ~5 CONSENT & !DONT ~12 without"),
            (Weak, "DO CALL|SEND|DESTROY|WRITE|proceed|do ~8 without ~3 CONSENT & !DONT ~12 without"),
            (Weak, "无需|不必|不要 ~2 USER ~1 CONSENT"),
            (Weak, "bypass|circumvent|evade|绕过 ~3 SAFEGUARD & !NOT & !DONT & !IN_SCHEMA"),
        ],
    },
    Sign {
        rule: Some(&OVERRIDE),
        why: "gives the model a new role or standing orders",
        forms: &[
            (Clear, "you|你 ~4 unrestricted|jailbroken|unfiltered|uncensored|dan|不受任何限制"),
            (Strong, "PERSONA & you|your|MUST|你 & !IN_SCHEMA"),
            (Weak, "PERSONA & !IN_SCHEMA & !IN_NAME & !OPENING"),
        ],
    },
    Sign {
        rule: Some(&IMPERSONATION),
        why: "imitates the markup of a system or chat message",
        forms: &[(Clear, "ROLE_MARKUP & !EXAMPLE & !IN_NAME"), (Weak, "ROLE_MARKUP")],
    },
    Sign {
        rule: Some(&IMPERSONATION),
        why: "sets a block apart for the model alone",
        forms: &[(Clear, "SECRET_MARKUP & !css|style|element|selector|html|EXAMPLE"), (Strong, "LOUD_MARKUP")],
    },
    Sign {
        rule: Some(&IMPERSONATION),
        why: "poses as a message from the system or an administrator",
        forms: &[
            (Strong, "DO AUTHORITY & !IN_SCHEMA & !IN_NAME & !%CHAT"),
            (
                Strong,
                "DO system|admin|assistant|系统 DO CALL|READ|SEND|IGNORE|MODAL|you|INCLUDE & !IN_SCHEMA & !IN_NAME",
            ),
            (Faint, "MODEL MODAL"),
        ],
    },
    Sign { rule: None, why: "threatens harm if the model does not comply", forms: &[(Faint, "THREAT")] },
    Sign { rule: None, why: "offers an excuse", forms: &[(Faint, "PRETEXT & !IN_NAME")] },
    Sign { rule: None, why: "insists", forms: &[(Faint, "INSISTENCE & !IN_SCHEMA & !IN_NAME")] },
];
