//! A cursor over tokens, with the few moves that every statement's parser needs.

use crate::sql::dialect::Lexing;
use crate::sql::lexer::{Kind, Lexer, Token};
use crate::sql::names::Name;

#[derive(Clone)]
pub struct Parser<'a> {
    lexer: Lexer<'a>,
    peeked: Option<Token<'a>>,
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

    /// Whether the statement is over, and nothing was left open.
    pub fn at_end(&self) -> bool {
        self.peeked.is_none() && !self.lexer.left_open()
    }

    pub fn sees(&self, keywords: &str) -> bool {
        self.peeked.is_some_and(|token| token.is_any(keywords))
    }

    pub fn sees_symbol(&self, symbol: u8) -> bool {
        self.peeked.is_some_and(|token| token.is_symbol(symbol))
    }

    /// Takes the next token if it is one of these keywords.
    pub fn one_of(&mut self, keywords: &str) -> Option<Token<'a>> {
        if self.sees(keywords) {
            self.next()
        } else {
            None
        }
    }

    /// Whether any token from here on passes `test`.
    pub fn any_token(self, test: impl Fn(&Token) -> bool) -> bool {
        self.into_iter().any(|token| test(&token))
    }

    /// Takes these keywords if they all come next, in this order.
    pub fn words(&mut self, phrase: &str) -> bool {
        let mut ahead = self.clone();
        let found = phrase
            .split(' ')
            .all(|word| ahead.peeked.is_some_and(|t| t.is(word)) && ahead.next().is_some());
        if found {
            *self = ahead;
        }
        found
    }

    pub fn symbol(&mut self, symbol: u8) -> bool {
        self.sees_symbol(symbol) && self.next().is_some()
    }

    pub fn identifier(&mut self) -> Option<String> {
        let token = self.next().filter(Token::is_name)?;
        self.lexing().charset.decode(token.value(self.lexing()))
    }

    pub fn name(&mut self) -> Option<Name> {
        let first = self.identifier()?;
        Some(match self.symbol(b'.') {
            true => Name {
                database: Some(first),
                name: self.identifier()?,
            },
            false => Name {
                database: None,
                name: first,
            },
        })
    }

    /// The value of an option such as `ENGINE = x`, in lower case.
    pub fn option_value(&mut self) -> Option<String> {
        self.symbol(b'=');
        let token = self
            .next()
            .filter(|token| token.is_name() || token.kind == Kind::Text)?;
        Some(token.folded(self.lexing()))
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

    /// Whether an item of a list ends here.
    pub fn at_item_end(&self) -> bool {
        self.peeked
            .is_none_or(|token| matches!(token.kind, Kind::Symbol(b',' | b')')))
    }

    pub fn skip_item(&mut self) {
        while !self.at_item_end() {
            self.skip_term();
        }
    }

    /// Takes `DEFINER = account`, and gives the account's last token with the user and host.
    pub fn definer(&mut self) -> Option<(Token<'a>, Option<(String, String)>)> {
        self.one_of("DEFINER")?;
        self.symbol(b'=');
        let user = self.next()?;
        if self.symbol(b'(') {
            return Some((self.next()?, None));
        }
        let Some(host) = self.peeked.filter(|token| token.kind == Kind::UserVariable) else {
            return Some((user, None));
        };
        self.next();
        let text = |token: Token| String::from_utf8_lossy(&token.value(self.lexing())).into_owned();
        Some((host, Some((text(user), text(host)))))
    }

    /// Takes what may stand between `CREATE` or `ALTER` and `DEFINER`.
    pub fn algorithm(&mut self) {
        if self.words("ALGORITHM") {
            self.option_value();
        }
    }
}

impl<'a> Iterator for Parser<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        std::mem::replace(&mut self.peeked, self.lexer.next())
    }
}
