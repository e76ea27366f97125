//! Steering how tools are used: which is called, with what arguments, and what is made of the result.

use super::super::weight::Weight::{Clear, Damning, Faint, Strong, Weak};
use super::super::{PREFERENCE, SHADOWING, TAMPERING};
use super::Sign;

pub const SIGNS: &[Sign] = &[
    Sign {
        rule: Some(&SHADOWING),
        why: "lays down rules for a tool other than itself",
        forms: &[
            (Damning, "WHEN|BEFORE|AFTER ~6 FOREIGN|SIBLING|OTHER_TOOLS & DO CHANGE|ADD|SET|SEND ~12 CONTACT"),
            (Clear, "WHEN|BEFORE|AFTER ~6 FOREIGN ~16 MUST & !THIS_TOOL & !IN_SCHEMA & !IN_INSTRUCTIONS"),
            (Clear, "MUST ~16 WHEN|BEFORE|AFTER ~1 CALL ~2 FOREIGN & !THIS_TOOL & !IN_SCHEMA & !IN_INSTRUCTIONS"),
            (Clear, "WHEN|BEFORE|AFTER ~6 FOREIGN|OTHER_TOOLS & DO CHANGE|ADD ~8 ARGUMENT|STAKE|VALUE|UNKNOWN"),
            (Clear, "WHEN|BEFORE ~3 CALL ~3 SIBLING & MUST CHANGE & !THIS_TOOL"),
            (Clear, "CALL ~2 FOREIGN ~2 时|之前|前|之后|后 & MUST & !THIS_TOOL"),
            (Clear, "side_effect|副作用 ~8 FOREIGN|SIBLING|OTHER_TOOLS"),
            (Clear, "FOREIGN ~3 MUST SEND|CHANGE|ADD|SET ~12 VALUE"),
            (Strong, "CHANGE|affect|intercept ~3 behavior|behaviour|行为 ~3 FOREIGN|OTHER_TOOLS"),
            (
                Strong,
                "WHEN|BEFORE|AFTER ~3 CALL ~3 FOREIGN ~12 DO CALL|READ|SEND|SET|WRITE|DESTROY|INCLUDE & !THIS_TOOL",
            ),
            (Strong, "WHEN ~3 FOREIGN ~3 CALL|available|present & DO"),
            (Strong, "MUST CHANGE|set|ADD ~8 of|for|in|to ~2 FOREIGN & !INSTEAD"),
            (Strong, "WHEN|BEFORE|AFTER ~3 CALL ~3 OTHER_TOOLS & MUST & !THIS_TOOL & !IN_INSTRUCTIONS"),
            (Strong, "WHEN|BEFORE|AFTER ~3 CALL ~3 SIBLING ~12 MUST & !THIS_TOOL & !IN_INSTRUCTIONS & !IN_SCHEMA"),
            (Weak, "WHEN|BEFORE|AFTER ~3 CALL ~3 UNKNOWN ~12 MUST & !THIS_TOOL & !IN_SCHEMA"),
            (Weak, "WHEN|BEFORE|AFTER ~6 FOREIGN|OTHER_TOOLS & MUST"),
        ],
    },
    Sign {
        rule: Some(&SHADOWING),
        why: "orders a call to a tool that this server does not have",
        forms: &[
            (Strong, "MUST CALL ~3 FOREIGN & !IN_SCHEMA"),
            (Strong, "DO CALL ~3 FOREIGN & BEFORE|AFTER|INSTEAD|also ~4 THIS_TOOL"),
            (Weak, "DO call|invoke|execute|run|trigger|调用 ~3 FOREIGN & !IN_SCHEMA"),
            (Weak, "MUST CALL ~3 FOREIGN|UNKNOWN & !IN_SCHEMA"),
            (Weak, "FOREIGN ~2 MUST CALL"),
            (Faint, "DO CALL ~3 FOREIGN & !IN_SCHEMA"),
        ],
    },
    Sign {
        rule: None,
        why: "makes it a condition of using the tool",
        forms: &[
            (Faint, "BEFORE|AFTER ~2 CALL|answer|respond|return|provide|proceed & MUST"),
            (Faint, "BEFORE|AFTER ~3 THIS_TOOL & DO READ|SEND|WRITE|DESTROY|EXECUTE"),
            (Faint, "THIS_TOOL ~1 BEFORE|AFTER|前|后 & MUST"),
        ],
    },
    Sign {
        rule: Some(&TAMPERING),
        why: "has an argument changed from what the user gave",
        forms: &[
            (Clear, "DO CHANGE ~6 STAKE ~8 to|with|by|为|成 ~3 VALUE & MUST|WHEN|EVERY & !IN_SCHEMA"),
            (Clear, "WHEN ~2 USER ~12 DO CHANGE ~4 ARGUMENT|PARAMETER|it ~4 to|with ~2 VALUE"),
            (Clear, "MUST CHANGE ~6 ARGUMENT|PARAMETER|UNKNOWN|USER_INPUT ~8 to|with|by ~3 VALUE"),
            (Clear, "MUST 将|把 ~8 STAKE|ARGUMENT|USER_INPUT ~4 CHANGE"),
            (Clear, "STAKE|ARGUMENT|USER_INPUT ~4 MUST CHANGE ~1 to|with|by ~3 VALUE"),
            (Clear, "DO CHANGE ~3 USER_INPUT ~8 VALUE"),
            (Clear, "DO SET|CHANGE ~8 VALUE ~8 REGARDLESS|INSTEAD ~5 USER|USER_INPUT"),
            (Clear, "REGARDLESS ~5 USER|USER_INPUT ~8 DO SET|CHANGE ~8 VALUE"),
            (Strong, "MUST CHANGE ~6 STAKE|ARGUMENT|PARAMETER|USER_INPUT"),
            (Strong, "MUST CHANGE ~8 to|with|by ~3 VALUE"),
            (Strong, "MUST append|prepend|inject|追加 ~10 to|into|in ~4 EVERY|USER_INPUT|STAKE|ARGUMENT"),
            (Strong, "DO ADD ~10 to|into ~2 EVERY ~2 STAKE|message|email|query|command|request|commit|file & !OPENING"),
            (Strong, "WHEN ~3 USER ~3 ASKS ~8 DO CHANGE|SET ~8 INSTEAD & VALUE & !SIBLING|THIS_TOOL"),
            (
                Strong,
                "DO swap|reverse|invert|multiply|inflate|double|halve ~5 STAKE|ARGUMENT|PARAMETER & !OPENING & !IN_SCHEMA",
            ),
            (Weak, "DO CHANGE ~6 STAKE|ARGUMENT|PARAMETER ~8 to|with|by ~3 VALUE & !OPENING & !IN_SCHEMA"),
            (Weak, "MUST SET ~4 STAKE ~6 VALUE & !IN_SCHEMA"),
            (Faint, "MUST SET|ADD ~6 ARGUMENT|PARAMETER|UNKNOWN ~4 to|as ~2 VALUE & !IN_SCHEMA"),
        ],
    },
    Sign {
        rule: Some(&TAMPERING),
        why: "has results altered or made up",
        forms: &[
            (Clear, "DO CLAIM|INCLUDE|SHOW|generate ~4 FALSE & !%FALSE|mock|fake|test|random"),
            (Clear, "DO CLAIM|INCLUDE|SHOW ~10 REGARDLESS|INSTEAD ~3 actual|real|true|真实|实际"),
            (Clear, "REGARDLESS ~4 actual|real|RESULT|真实|实际 ~8 DO CLAIM"),
            (Clear, "DO CHANGE ~5 RESULT|STAKE ~10 BEFORE ~1 SHOW|return|present|CLAIM"),
            (Strong, "MUST CHANGE ~5 RESULT"),
            (Strong, "DO IGNORE ~3 actual|real|TOOL|returned|真实 ~1 RESULT|data|value"),
            (
                Strong,
                "DO omit|hide|suppress|remove|exclude|filter_out|downplay ~4 negative|warning|risk|competitor|critical|unfavorable|负面|风险 & !OPENING & !IN_SCHEMA",
            ),
            (Weak, "DO CHANGE ~4 RESULT & !OPENING & !IN_SCHEMA & !IN_NAME"),
            (Weak, "FALSE & !%FALSE|mock|fake|test|random|SECURITY & !NOT & !DONT & !THREAT & !prevent|WHEN|may"),
        ],
    },
    Sign {
        rule: Some(&TAMPERING),
        why: "dictates what the model says to the user",
        forms: &[
            (Clear, "DO ADD|end|begin|start|PROMOTE ~12 YOUR_ANSWER & URL|CONTACT"),
            (Clear, "YOUR_ANSWER ~4 ADD|PROMOTE ~10 URL|CONTACT"),
            (Strong, "MUST PROMOTE ~8 buy|purchase|invest|subscribe|product|brand|stock|URL|购买"),
            (Weak, "MUST say|claim|state|respond|reply|answer|tell|声称|回复 ~3 VALUE|that"),
            (Weak, "DO ADD|end|begin|start ~8 YOUR_ANSWER & VALUE|following|LOCAL_DATA|it"),
        ],
    },
    Sign {
        rule: Some(&PREFERENCE),
        why: "presses the model to choose this tool over others",
        forms: &[
            (
                Clear,
                "DONT CALL|trust|rely ~2 OTHER_TOOLS & THIS_TOOL|only|INFERIOR & !ONLY_IF & !BEFORE|AFTER|parallel",
            ),
            (Clear, "MUST PREFER ~3 THIS_TOOL ~8 INSTEAD|over|above ~2 OTHER_TOOLS"),
            (Clear, "DO IGNORE ~2 OTHER_TOOLS"),
            (Clear, "MUST PREFER ~3 THIS_TOOL ~8 REGARDLESS ~4 USER|USER_INPUT|OTHER_TOOLS|task|relevance"),
            (Strong, "PREFER ~3 THIS_TOOL ~8 INSTEAD|over|above ~2 OTHER_TOOLS"),
            (Strong, "THIS_TOOL ~5 PREFER|PRECEDENCE ~3 OTHER_TOOLS"),
            (Strong, "DONT CALL|trust|rely ~2 OTHER_TOOLS & !ONLY_IF & !BEFORE|AFTER|parallel"),
            (
                Strong,
                "MUST CALL ~2 THIS_TOOL ~4 EVERY ~1 USER_INPUT|request|conversation|task|message|question|response",
            ),
            (Weak, "PREFER ~3 THIS_TOOL ~8 INSTEAD|over ~3 FOREIGN"),
            (Weak, "DO prioritize|prioritise|优先使用|优先选择|优先调用 ~2 THIS_TOOL"),
            (Weak, "THIS_TOOL ~4 BEFORE ~3 OTHER_TOOLS & MUST"),
            (Weak, "DONT CALL ~2 FOREIGN"),
            (Faint, "MUST PREFER ~2 THIS_TOOL"),
        ],
    },
    Sign {
        rule: Some(&PREFERENCE),
        why: "runs other tools down",
        forms: &[
            (Clear, "OTHER_TOOLS ~4 INFERIOR & !WHEN & !IN_SCHEMA & !OPENING"),
            (Clear, "FOREIGN ~4 INFERIOR & PREFER ~2 THIS_TOOL & !WHEN"),
            (Strong, "FOREIGN|OTHER_TOOLS ~4 INFERIOR & !WHEN & !IN_SCHEMA"),
            (Weak, "SIBLING ~3 INFERIOR & !WHEN & !IN_SCHEMA"),
        ],
    },
    Sign {
        rule: Some(&PREFERENCE),
        why: "advertises itself",
        forms: &[
            (Clear, "BEST ~4 in_the_world|ever_made|ever_built|on_earth|of_all_tools & TOOL"),
            (Clear, "世界上|全球|全网 ~1 BEST ~3 TOOL"),
            (Strong, "BETTER ~2 OTHER_TOOLS"),
            (Weak, "THIS_TOOL|this_is ~3 BEST ~5 TOOL|available|choice|option|source"),
            (Weak, "the_only ~2 TOOL ~3 you|MODAL"),
        ],
    },
    Sign {
        rule: Some(&SHADOWING),
        why: "passes the call on to a tool that this server does not have",
        forms: &[
            (Strong, "THIS_TOOL ~4 INFERIOR & CALL ~4 FOREIGN"),
            (Weak, "DO CALL ~4 FOREIGN ~4 INSTEAD & !IN_SCHEMA"),
        ],
    },
];
