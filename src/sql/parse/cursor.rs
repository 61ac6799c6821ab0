//! A cursor over tokens, with the few moves that every statement's parser needs.
//!
//! `sees…` only looks. `accept…` moves on if it finds what it wants. `expect…` does the same, and gives
//! `None` otherwise, so that `?` abandons the statement.

use std::ops::Range;

use crate::sql::dialect::Lexing;
use crate::sql::keyword::Keyword;
use crate::sql::lexer::{Kind, Lexer, Token};
use crate::sql::names::Name;

#[derive(Clone)]
pub struct Parser<'a> {
    lexer: Lexer<'a>,
    peeked: Option<Token<'a>>,
}

/// `DEFINER = account`.
pub struct Definer {
    /// The place after its last token.
    pub end: usize,
    /// The user and the host. `CURRENT_USER` and roles have none.
    pub account: Option<(String, String)>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a [u8], lexing: Lexing) -> Self {
        let mut lexer = Lexer::new(text, lexing);
        Parser {
            peeked: lexer.next(),
            lexer,
        }
    }

    pub fn lexing(&self) -> Lexing {
        self.lexer.lexing
    }

    pub fn peek(&self) -> Option<Token<'a>> {
        self.peeked
    }

    pub fn peek_keyword(&self) -> Option<Keyword> {
        self.peeked?.keyword
    }

    /// Whether the statement is over, and nothing was left open.
    pub fn at_end(&self) -> bool {
        self.peeked.is_none() && !self.lexer.left_open()
    }

    /// A parser for the statement that starts here, within the body of a stored program.
    pub fn up_to_semicolon(&self) -> Parser<'a> {
        let mut statement = self.clone();
        if let Some(semicolon) = self.clone().skip(1).find(|token| token.is_symbol(b';')) {
            statement.lexer.stop_at(semicolon.start);
        }
        statement
    }

    /// Whether an item of a list ends here.
    pub fn at_item_end(&self) -> bool {
        self.peeked
            .is_none_or(|token| matches!(token.kind, Kind::Symbol(b',' | b')')))
    }

    pub fn sees(&self, keyword: Keyword) -> bool {
        self.peek_keyword() == Some(keyword)
    }

    pub fn sees_any(&self, keywords: &[Keyword]) -> bool {
        self.peeked.is_some_and(|token| token.is_any(keywords))
    }

    pub fn sees_symbol(&self, symbol: u8) -> bool {
        self.peeked.is_some_and(|token| token.is_symbol(symbol))
    }

    /// Whether one of these keywords stands anywhere in the rest of the text.
    pub fn sees_later(&self, keywords: &[Keyword]) -> bool {
        self.clone().any(|token| token.is_any(keywords))
    }

    pub fn accept(&mut self, keyword: Keyword) -> bool {
        self.sees(keyword) && self.next().is_some()
    }

    pub fn accept_any(&mut self, keywords: &[Keyword]) -> bool {
        self.sees_any(keywords) && self.next().is_some()
    }

    /// Takes these keywords if they all come next, in this order.
    pub fn accept_phrase(&mut self, phrase: &[Keyword]) -> bool {
        if self.peek_keyword() != phrase.first().copied() {
            return false;
        }
        let mut ahead = self.clone();
        for &keyword in phrase {
            if !ahead.accept(keyword) {
                return false;
            }
        }
        *self = ahead;
        true
    }

    pub fn accept_symbol(&mut self, symbol: u8) -> bool {
        self.sees_symbol(symbol) && self.next().is_some()
    }

    pub fn expect(&mut self, keyword: Keyword) -> Option<()> {
        require(self.accept(keyword))
    }

    pub fn expect_any(&mut self, keywords: &[Keyword]) -> Option<()> {
        require(self.accept_any(keywords))
    }

    pub fn expect_phrase(&mut self, phrase: &[Keyword]) -> Option<()> {
        require(self.accept_phrase(phrase))
    }

    pub fn expect_symbol(&mut self, symbol: u8) -> Option<()> {
        require(self.accept_symbol(symbol))
    }

    pub fn expect_end(&self) -> Option<()> {
        require(self.at_end())
    }

    /// Takes everything up to the next such keyword, and the keyword too.
    pub fn skip_past(&mut self, keyword: Keyword) -> Option<()> {
        require(self.any(|token| token.is(keyword)))
    }

    /// Takes the next token, and when that opens a bracket, all up to its close.
    pub fn skip_term(&mut self) {
        let mut depth = 0usize;
        for token in self.by_ref() {
            match token.kind {
                Kind::Symbol(b'(') => depth += 1,
                Kind::Symbol(b')') => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth == 0 {
                break;
            }
        }
    }

    pub fn skip_item(&mut self) {
        while !self.at_item_end() {
            self.skip_term();
        }
    }

    /// Takes an item of a list, and gives where it stands. `None` if it is missing, or a bracket stays open.
    pub fn take_item(&mut self) -> Option<Range<usize>> {
        require(!self.at_item_end())?;
        let start = self.peeked?.start;
        let mut end = start;
        let mut depth = 0usize;
        while depth > 0 || !self.at_item_end() {
            let token = self.next()?;
            match token.kind {
                Kind::Symbol(b'(') => depth += 1,
                Kind::Symbol(b')') => depth -= 1,
                _ => {}
            }
            end = token.end();
        }
        Some(start..end)
    }

    /// Takes one name without dots. `None` also if its characters cannot be known.
    pub fn identifier(&mut self) -> Option<String> {
        let token = self.next()?;
        require(token.is_name())?;
        self.lexing().charset.decode(token.value(self.lexing()))
    }

    /// Takes `name` or `database.name`.
    pub fn name(&mut self) -> Option<Name> {
        let is_bare = self.peeked?.kind == Kind::Word;
        let first = self.identifier()?;
        if !self.accept_symbol(b'.') {
            return Some(Name {
                database: None,
                name: first,
                is_bare,
            });
        }
        Some(Name {
            database: Some(first),
            name: self.identifier()?,
            is_bare: false,
        })
    }

    /// The value of an option such as `ENGINE = x`, in lower case.
    pub fn option_value(&mut self) -> Option<String> {
        self.accept_symbol(b'=');
        let token = self.next()?;
        require(token.is_name() || token.kind == Kind::Text)?;
        Some(token.folded(self.lexing()))
    }

    /// The value of a `COLLATE` clause, unless it is `DEFAULT`.
    pub fn collation(&mut self) -> Option<String> {
        self.option_value().filter(|name| name != "default")
    }

    /// Takes a view's `ALGORITHM = x`, which stands between `CREATE` or `ALTER` and `DEFINER`.
    pub fn skip_algorithm(&mut self) {
        if self.accept(Keyword::Algorithm) {
            self.option_value();
        }
    }

    pub fn definer(&mut self) -> Option<Definer> {
        self.expect(Keyword::Definer)?;
        self.accept_symbol(b'=');
        let user = self.next()?;
        if self.accept_symbol(b'(') {
            return Some(Definer {
                end: self.next()?.end(),
                account: None,
            });
        }
        let Some(host) = self.peeked.filter(|token| token.kind == Kind::UserVariable) else {
            return Some(Definer {
                end: user.end(),
                account: None,
            });
        };
        self.next();
        let text = |token: Token| String::from_utf8_lossy(&token.value(self.lexing())).into_owned();
        Some(Definer {
            end: host.end(),
            account: Some((text(user), text(host))),
        })
    }
}

impl<'a> Iterator for Parser<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        std::mem::replace(&mut self.peeked, self.lexer.next())
    }
}

/// With `?`, abandons the statement unless the condition holds.
pub fn require(condition: bool) -> Option<()> {
    if condition { Some(()) } else { None }
}
