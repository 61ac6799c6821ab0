//! A short name for a statement, for messages.

use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::{Kind, Lexer};

/// First words that say little without the second.
const NEEDS_SECOND_WORD: &[Keyword] = &[
    Keyword::Create,
    Keyword::Drop,
    Keyword::Alter,
    Keyword::Set,
    Keyword::Flush,
    Keyword::Start,
    Keyword::Stop,
    Keyword::Change,
    Keyword::Rename,
    Keyword::Load,
];

/// The statement's first keywords. No literal gets in, so it is safe to show.
pub fn label(text: &[u8], lexing: Lexing) -> String {
    let mut words = Lexer::new(text, lexing).take_while(|token| token.kind == Kind::Word);
    let Some(first) = words.next() else {
        return "statement".into();
    };
    let mut label = first.folded(lexing);
    if first.is_any(NEEDS_SECOND_WORD)
        && let Some(second) = words.next()
    {
        label.push(' ');
        label.push_str(&second.folded(lexing));
    }
    label.to_uppercase()
}
