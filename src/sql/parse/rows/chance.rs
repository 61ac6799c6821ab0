//! Which values of an `INSERT … VALUES` may be others in another run.

use std::collections::BTreeSet;

use super::insert::Head;
use super::values::OnDuplicate;
use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::{Kind, Lexer};
use crate::sql::parse::mentions;

/// The positions at which some row has more than literals, if the statement reads its environment at all. `None`
/// if that may also decide which rows there are.
pub fn positions_left_to_chance(
    head: &Head,
    text: &[u8],
    lexing: Lexing,
) -> Option<BTreeSet<usize>> {
    let mut positions = BTreeSet::new();
    if !mentions(text, lexing).traits.reads_environment {
        return Some(positions);
    }
    if head.on_duplicate != OnDuplicate::Fail {
        return None;
    }
    let (mut depth, mut position) = (0usize, 0);
    for token in Lexer::new(text, lexing).skip_while(|token| token.start < head.first_row_at) {
        match (depth, token.kind) {
            (_, Kind::Symbol(b'(')) => depth += 1,
            (_, Kind::Symbol(b')')) => depth = depth.checked_sub(1)?,
            (0, Kind::Symbol(b',')) => position = 0,
            (0, _) => return None,
            (1, Kind::Symbol(b',')) => position += 1,
            (_, Kind::Symbol(_) | Kind::Text) => {}
            _ if token.starts_with_digit() || token.is(Keyword::Null) => {}
            _ => drop(positions.insert(position)),
        }
    }
    Some(positions)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::dialect::{Charset, Dialect};

    #[test]
    fn chance_stays_in_its_columns_unless_it_can_choose_rows() {
        let lexing = Lexing::new(Dialect::MYSQL, Charset::Utf8, "");
        let cases: [(&str, Option<&[usize]>); 4] = [
            ("INSERT t VALUES (1, UPPER('a'))", Some(&[])),
            (
                "INSERT t VALUES (-1.5, 'a', IF(RAND() < .5, 1, 2), NULL), (2, c, 3, 4)",
                Some(&[1, 2]),
            ),
            ("INSERT IGNORE t VALUES (RAND())", None),
            (
                "INSERT t VALUES (RAND()) ON DUPLICATE KEY UPDATE a = 1",
                None,
            ),
        ];
        for (text, expected) in cases {
            let head = Head::parse(text.as_bytes(), lexing).unwrap();
            let found = positions_left_to_chance(&head, text.as_bytes(), lexing);
            assert_eq!(found.map(Vec::from_iter).as_deref(), expected, "{text}");
        }
    }
}
