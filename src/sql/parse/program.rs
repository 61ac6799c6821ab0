//! Follows the body of a stored program to its end.
//!
//! Under another delimiter than the semicolon, the client sends whatever stands between two delimiters,
//! and the server runs each statement that it finds there. So a semicolon may belong to the body, or may
//! start a statement that runs at once. Only the grammar of compound statements tells them apart.
//!
//! Anything that does not fit that grammar, as most of `sql_mode=ORACLE` does not, gives `None`.

use super::cursor::{Parser, require};
use crate::sql::keyword::Keyword;
use crate::sql::lexer::{Kind, Token};
use crate::sql::names::ObjectKind;

/// Deeper bodies are not followed, so that no input can overflow the stack.
const DEEPEST_NESTING: usize = 200;

/// A stored program whose body is known to end where its text does.
pub struct Program<'a> {
    pub parameters: Vec<Token<'a>>,
    /// The body in the order of its text, without conditions and loops.
    pub parts: Vec<Part<'a>>,
}

pub enum Part<'a> {
    BlockStart,
    BlockEnd,
    /// A parser that stands at the start of a statement that holds no others. The statement ends at
    /// the next semicolon, or with the text.
    Simple(Parser<'a>),
}

impl<'a> Program<'a> {
    /// Reads what follows the name of a routine or an event, or the name of a trigger's table.
    pub fn parse(parser: Parser<'a>, kind: ObjectKind) -> Option<Program<'a>> {
        let mut reader = ProgramReader {
            parser,
            program: Program {
                parameters: Vec::new(),
                parts: Vec::new(),
            },
        };
        match kind {
            ObjectKind::Procedure => reader.procedure_header()?,
            ObjectKind::Function => reader.function_header()?,
            ObjectKind::Trigger => reader.trigger_header()?,
            ObjectKind::Event => reader.event_header()?,
            _ => return None,
        }
        reader.statement(0)?;
        reader.parser.accept_symbol(b';');
        reader.parser.expect_end()?;
        Some(reader.program)
    }
}

struct ProgramReader<'a> {
    parser: Parser<'a>,
    program: Program<'a>,
}

impl ProgramReader<'_> {
    fn procedure_header(&mut self) -> Option<()> {
        self.parameters()?;
        while !self.sees_label() {
            let length = match self.parser.peek_keyword() {
                Some(Keyword::Deterministic) => 1,
                Some(
                    Keyword::Not
                    | Keyword::No
                    | Keyword::Contains
                    | Keyword::Language
                    | Keyword::Comment,
                ) => 2,
                Some(Keyword::Reads | Keyword::Modifies | Keyword::Sql) => 3,
                _ => break,
            };
            for _ in 0..length {
                self.skip_term()?;
            }
        }
        Some(())
    }

    /// The type that is returned has no clear end. But a function must hold a `RETURN`, so its body
    /// is that or a compound statement.
    fn function_header(&mut self) -> Option<()> {
        const BODY_STARTS: &[Keyword] = &[
            Keyword::Return,
            Keyword::Begin,
            Keyword::If,
            Keyword::Case,
            Keyword::Loop,
            Keyword::While,
            Keyword::Repeat,
            Keyword::For,
        ];
        self.parameters()?;
        self.parser.expect(Keyword::Returns)?;
        while self.parser.peek().is_some()
            && !self.sees_label()
            && !self.parser.sees_any(BODY_STARTS)
        {
            self.parser.accept_symbol(b'.');
            self.skip_term()?;
        }
        Some(())
    }

    fn trigger_header(&mut self) -> Option<()> {
        self.parser
            .expect_phrase(&[Keyword::For, Keyword::Each, Keyword::Row])?;
        if !self.sees_label()
            && self
                .parser
                .accept_any(&[Keyword::Follows, Keyword::Precedes])
        {
            self.skip_term()?;
        }
        Some(())
    }

    /// `ALTER EVENT` need not have a body.
    fn event_header(&mut self) -> Option<()> {
        while self.parser.peek().is_some() && !self.parser.accept(Keyword::Do) {
            self.skip_term()?;
        }
        Some(())
    }

    fn parameters(&mut self) -> Option<()> {
        self.parser.expect_symbol(b'(')?;
        while !self.parser.accept_symbol(b')') {
            self.parser
                .accept_any(&[Keyword::In, Keyword::Out, Keyword::Inout]);
            self.program.parameters.push(self.parser.peek()?);
            while !self.parser.at_item_end() {
                self.skip_term()?;
            }
            self.parser.accept_symbol(b',');
        }
        Some(())
    }

    /// Reads one statement, without the semicolon after it.
    fn statement(&mut self, depth: usize) -> Option<()> {
        require(depth < DEEPEST_NESTING)?;
        let has_label = self.sees_label();
        if has_label {
            self.parser.next();
            self.parser.next();
        }
        match self.parser.peek_keyword() {
            Some(Keyword::Begin) => self.block(depth)?,
            Some(Keyword::If) => self.if_statement(depth)?,
            Some(Keyword::Case) => self.case_statement(depth)?,
            Some(Keyword::Repeat) => self.repeat_statement(depth)?,
            Some(keyword @ (Keyword::Loop | Keyword::While | Keyword::For)) => {
                self.loop_statement(keyword, depth)?
            }
            _ if self.accept_handler_start() => self.handler(depth)?,
            _ => self.simple_statement()?,
        }
        if has_label && self.parser.peek().is_some_and(|token| token.is_name()) {
            self.parser.next();
        }
        Some(())
    }

    /// Reads statements with their semicolons, until one of `ends` stands where the next would start.
    fn statements_until(&mut self, ends: &[Keyword], depth: usize) -> Option<()> {
        while !self.parser.sees_any(ends) || self.sees_label() {
            self.statement(depth + 1)?;
            self.parser.expect_symbol(b';')?;
        }
        Some(())
    }

    fn simple_statement(&mut self) -> Option<()> {
        self.program.parts.push(Part::Simple(self.parser.clone()));
        while self.parser.peek().is_some() && !self.parser.sees_symbol(b';') {
            self.skip_term()?;
        }
        Some(())
    }

    fn block(&mut self, depth: usize) -> Option<()> {
        self.parser.expect(Keyword::Begin)?;
        self.parser.accept_phrase(&[Keyword::Not, Keyword::Atomic]);
        self.program.parts.push(Part::BlockStart);
        self.statements_until(&[Keyword::End], depth)?;
        self.program.parts.push(Part::BlockEnd);
        self.parser.expect(Keyword::End)
    }

    fn if_statement(&mut self, depth: usize) -> Option<()> {
        self.parser.expect(Keyword::If)?;
        self.branches(Keyword::Elseif, depth)?;
        self.parser.expect_phrase(&[Keyword::End, Keyword::If])
    }

    fn case_statement(&mut self, depth: usize) -> Option<()> {
        self.parser.expect(Keyword::Case)?;
        if !self.parser.accept(Keyword::When) {
            self.expression_through(Keyword::When)?;
        }
        self.branches(Keyword::When, depth)?;
        self.parser.expect_phrase(&[Keyword::End, Keyword::Case])
    }

    /// Reads `condition THEN statements`, again after each `separator`, and then any `ELSE`.
    fn branches(&mut self, separator: Keyword, depth: usize) -> Option<()> {
        loop {
            self.expression_through(Keyword::Then)?;
            self.statements_until(&[separator, Keyword::Else, Keyword::End], depth)?;
            if !self.parser.accept(separator) {
                break;
            }
        }
        if self.parser.accept(Keyword::Else) {
            self.statements_until(&[Keyword::End], depth)?;
        }
        Some(())
    }

    fn repeat_statement(&mut self, depth: usize) -> Option<()> {
        self.parser.expect(Keyword::Repeat)?;
        self.statements_until(&[Keyword::Until], depth)?;
        self.parser.expect(Keyword::Until)?;
        self.expression_through(Keyword::End)?;
        self.parser.expect(Keyword::Repeat)
    }

    /// Reads a `LOOP`, `WHILE` or `FOR` statement.
    fn loop_statement(&mut self, keyword: Keyword, depth: usize) -> Option<()> {
        self.parser.expect(keyword)?;
        if keyword != Keyword::Loop {
            self.expression_through(Keyword::Do)?;
        }
        self.statements_until(&[Keyword::End], depth)?;
        self.parser.expect_phrase(&[Keyword::End, keyword])
    }

    fn accept_handler_start(&mut self) -> bool {
        self.parser.accept_phrase(&[
            Keyword::Declare,
            Keyword::Continue,
            Keyword::Handler,
            Keyword::For,
        ]) || self.parser.accept_phrase(&[
            Keyword::Declare,
            Keyword::Exit,
            Keyword::Handler,
            Keyword::For,
        ])
    }

    /// Reads a handler's conditions and its statement.
    fn handler(&mut self, depth: usize) -> Option<()> {
        loop {
            if self.parser.accept(Keyword::Sqlstate) {
                self.parser.accept(Keyword::Value);
            }
            // Apart from NOT FOUND, what is left of a condition is one token.
            self.parser.accept(Keyword::Not);
            self.skip_term()?;
            if !self.parser.accept_symbol(b',') {
                return self.statement(depth + 1);
            }
        }
    }

    /// Takes an expression and the keyword that ends it.
    ///
    /// `END` and `DO` are not reserved, and columns and variables have those names. They are keywords
    /// only after a whole operand.
    fn expression_through(&mut self, last: Keyword) -> Option<()> {
        const BEFORE_OPERAND: &[Keyword] = &[
            Keyword::Case,
            Keyword::When,
            Keyword::Then,
            Keyword::Else,
            Keyword::And,
            Keyword::Or,
            Keyword::Xor,
            Keyword::Not,
            Keyword::Between,
            Keyword::Like,
            Keyword::Regexp,
            Keyword::Rlike,
            Keyword::Div,
            Keyword::Mod,
            Keyword::In,
            Keyword::Binary,
            Keyword::Interval,
        ];
        let mut open_cases = 0usize;
        let mut after_operand = false;
        let mut after_dot = false;
        loop {
            let token = self.parser.peek()?;
            self.skip_term()?;
            if after_operand && open_cases == 0 && token.is(last) {
                return Some(());
            }
            if after_operand && token.is(Keyword::End) {
                open_cases = open_cases.checked_sub(1)?;
            } else if !after_dot && token.is(Keyword::Case) {
                open_cases += 1;
            }
            after_operand = match token.kind {
                // Its closing bracket has been taken too.
                Kind::Symbol(b'(' | b'}') => true,
                Kind::Symbol(_) => false,
                _ => after_dot || !token.is_any(BEFORE_OPERAND),
            };
            after_dot = token.is_symbol(b'.');
        }
    }

    /// Whether `name:` comes next, and is not the start of `name := value`.
    fn sees_label(&self) -> bool {
        let mut ahead = self.parser.clone();
        ahead.next().is_some_and(|token| token.is_name())
            && ahead.accept_symbol(b':')
            && !ahead.sees_symbol(b'=')
    }

    /// Takes one token, or a bracket with all that is in it. Unlike the parser's own way, it fails at
    /// a semicolon and at the end, so that none is passed unseen.
    fn skip_term(&mut self) -> Option<()> {
        let mut depth = 0usize;
        loop {
            match self.parser.next()?.kind {
                Kind::Symbol(b';') => return None,
                Kind::Symbol(b'(') => depth += 1,
                Kind::Symbol(b')') => depth = depth.checked_sub(1)?,
                _ => {}
            }
            if depth == 0 {
                return Some(());
            }
        }
    }
}
