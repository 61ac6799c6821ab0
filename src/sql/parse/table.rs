//! `CREATE TABLE` and `ALTER TABLE`, read as far as scheduling and checking need.

use std::ops::Range;

use super::cursor::Parser;
use super::traits::Traits;
use crate::sql::dialect::Flavour;
use crate::sql::lexer::{Kind, Token};
use crate::sql::names::{Name, NameHash};

/// Groups of column types that take the same literals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ColumnType {
    Integer,
    /// DECIMAL, FLOAT and DOUBLE.
    Fraction,
    Text,
    Time,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    pub name: NameHash,
    pub kind: ColumnType,
    pub invisible: bool,
    pub nullable: bool,
    pub in_primary_key: bool,
    /// AUTO_INCREMENT or AUTO_RANDOM.
    pub auto_increment: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KeyKind {
    Primary,
    Unique,
    Plain,
    /// Full-text, spatial and vector indexes.
    Special,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub kind: KeyKind,
    pub name: Option<Box<str>>,
    /// Up to the first part that is an expression or a prefix.
    pub columns: Box<[NameHash]>,
    /// From the comma before it to the comma or bracket after it, if it can be cut out there.
    pub range: Option<Range<u32>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ForeignKey {
    pub columns: Box<[NameHash]>,
    pub parent_columns: Box<[NameHash]>,
}

/// What a `CREATE TABLE` defines, or an `ALTER TABLE` adds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Table {
    pub columns: Vec<Column>,
    pub keys: Vec<Key>,
    pub foreign_keys: Vec<ForeignKey>,
    /// The table that each of them points to.
    pub parents: Vec<Name>,
    /// Names that must be unique in the whole database.
    pub constraints: Vec<NameHash>,
    /// The engine that it names, for itself or for its partitions.
    pub engine: Option<String>,
    pub collations: Vec<String>,
    pub auto_random: bool,
    /// A default draws from a sequence, or the table is one.
    pub uses_sequence: bool,
    pub is_sequence: bool,
    /// It has expressions, periods or other parts that an `ALTER TABLE` may write back differently.
    pub has_expressions: bool,
    /// It keeps the history of its rows, so the boundaries of transactions show in it.
    pub versioned: bool,
    /// It has a foreign key or a check whose name the server makes up.
    pub unnamed_constraints: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Definition {
    Parts(Box<Table>),
    Like(Name),
    /// Filled by a query.
    Select,
}

/// Where a word stands, which decides whether `engine` is an option or a name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Item {
    Column,
    Clause,
    Options,
}

/// Reads what follows the name in `CREATE TABLE`.
pub(super) fn definition(parser: &mut Parser) -> Option<Definition> {
    let mut table = Table::default();
    let mut separator = parser.peek();
    let listed = parser.symbol(b'(');
    if parser.words("LIKE") {
        return Some(Definition::Like(parser.name()?));
    }
    if !listed || parser.sees("SELECT WITH") || parser.sees_symbol(b'(') {
        return Some(Definition::Select);
    }
    while let Some(before) = separator.filter(|token| !token.is_symbol(b')')) {
        let keys = table.keys.len();
        let is_key = table.constraint(parser)?;
        if !is_key {
            table.column(parser)?;
        }
        table.attributes(parser, if is_key { Item::Clause } else { Item::Column })?;
        let after = parser.next()?;
        if is_key
            && before.is_symbol(b',')
            && !before.in_version_comment
            && !after.in_version_comment
        {
            table.keys[keys..]
                .iter_mut()
                .for_each(|key| key.range = Some(before.start as u32..after.start as u32));
        }
        separator = Some(after);
    }
    if parser
        .clone()
        .any_token(|token| token.is_any("SELECT TABLE AS"))
    {
        return Some(Definition::Select);
    }
    while parser.peek().is_some() {
        table.attributes(parser, Item::Options)?;
        parser.next();
    }
    let primary = table.keys.iter().find(|key| key.kind == KeyKind::Primary);
    for column in &mut table.columns {
        column.in_primary_key = primary.is_some_and(|key| key.columns.contains(&column.name));
    }
    table.columns.shrink_to_fit();
    table.keys.shrink_to_fit();
    table.foreign_keys.shrink_to_fit();
    Some(Definition::Parts(Box::new(table)))
}

/// How far an `ALTER TABLE` goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// Adds keys or constraints, or sets options.
    Keys,
    /// Adds or changes columns too.
    Columns,
    /// May drop or rename keys.
    Drops,
    /// May remove rows.
    Rows,
}

/// Reads the clauses of an `ALTER TABLE` that involves no second table but by foreign key.
pub(super) fn alteration(parser: &mut Parser) -> Option<(Table, Extent)> {
    let mut table = Table::default();
    let mut extent = if may_remove_rows(parser.clone()) {
        Extent::Rows
    } else {
        Extent::Keys
    };
    while parser.peek().is_some() {
        let item = if parser.sees("ADD MODIFY CHANGE DROP ALTER RENAME ORDER") {
            Item::Clause
        } else {
            Item::Options
        };
        let clause = if parser.words("ADD") {
            if table.constraint(parser)? {
                Extent::Keys
            } else {
                Extent::Columns
            }
        } else if parser.sees("ENGINE AUTO_INCREMENT COMMENT ALGORITHM LOCK ROW_FORMAT") {
            Extent::Keys
        } else if parser.sees("MODIFY CHANGE ALTER CONVERT DEFAULT CHARACTER COLLATE") {
            Extent::Columns
        } else if parser
            .clone()
            .any_token(|token| token.is_any("PARTITION TABLESPACE VERSIONING"))
        {
            Extent::Rows
        } else {
            Extent::Drops
        };
        extent = extent.max(clause);
        // Columns and keys added together, in brackets, can hide a foreign key at any depth.
        table.attributes(parser, item)?;
        parser.next();
    }
    if table.versioned {
        extent = extent.max(Extent::Columns);
    }
    if table
        .engine
        .as_deref()
        .is_some_and(|engine| !ENGINES_THAT_KEEP_ROWS.contains(&engine))
    {
        extent = Extent::Rows;
    }
    Some((table, extent))
}

/// A table that is moved to another engine, such as BLACKHOLE, may lose its rows.
const ENGINES_THAT_KEEP_ROWS: [&str; 6] = ["innodb", "myisam", "aria", "memory", "heap", "rocksdb"];

/// Whether any of the clauses of an `ALTER TABLE` works on partitions, tablespaces or history.
fn may_remove_rows(mut parser: Parser) -> bool {
    while parser.peek().is_some() {
        if parser.words("ADD PARTITION") || parser.words("PARTITION BY") {
            continue;
        }
        if parser.sees("PARTITION UNION")
            || parser.words("DISCARD TABLESPACE")
            || parser.words("IMPORT TABLESPACE")
            || parser.words("DROP SYSTEM VERSIONING")
        {
            return true;
        }
        parser.skip_term();
    }
    false
}

impl Table {
    /// Reads a key or constraint up to its options. `false` if none starts here.
    fn constraint(&mut self, parser: &mut Parser) -> Option<bool> {
        const KINDS: &str = "PRIMARY UNIQUE FOREIGN CHECK";
        let mut name = None;
        if parser.words("CONSTRAINT") {
            parser.words("IF NOT EXISTS");
            if !parser.sees(KINDS) {
                name = Some(parser.identifier()?);
            }
        }
        let mut ahead = parser.clone();
        if ahead.words("PERIOD FOR") {
            self.has_expressions = true;
            return Some(true);
        }
        let vector = ahead.words("VECTOR") && (ahead.sees("KEY INDEX") || ahead.sees_symbol(b'('));
        if !vector && !parser.sees(KINDS) && !parser.sees("KEY INDEX FULLTEXT SPATIAL") {
            return Some(false);
        }
        let word = parser.next()?;
        self.unnamed_constraints |= word.is_any("FOREIGN CHECK") && name.is_none();
        // MariaDB keeps the names of checks per table.
        if word.is("FOREIGN")
            || (word.is("CHECK") && parser.lexing().dialect.flavour != Flavour::MariaDb)
        {
            self.constraints.extend(name.as_deref().map(NameHash::of));
        }
        if word.is("CHECK") {
            self.has_expressions = true;
            return Some(true);
        }
        parser.one_of("KEY INDEX");
        parser.words("IF NOT EXISTS");
        if !parser.sees_symbol(b'(') && !parser.sees("USING") {
            name = Some(parser.identifier()?);
        }
        let columns = self.key_parts(parser)?;
        let kind = match word.folded(parser.lexing()).as_str() {
            "foreign" => {
                parser.words("REFERENCES").then_some(())?;
                return self.references(parser, columns).map(|()| true);
            }
            "primary" => KeyKind::Primary,
            "unique" => KeyKind::Unique,
            "key" | "index" => KeyKind::Plain,
            _ => KeyKind::Special,
        };
        let name = if kind == KeyKind::Primary {
            Some("PRIMARY".into())
        } else {
            name.map(Into::into)
        };
        self.keys.push(Key {
            kind,
            name,
            columns,
            range: None,
        });
        Some(true)
    }

    pub(super) fn key_parts(&mut self, parser: &mut Parser) -> Option<Box<[NameHash]>> {
        while !parser.symbol(b'(') {
            parser.next()?;
        }
        let (mut columns, mut whole) = (Vec::new(), true);
        loop {
            if parser.sees_symbol(b'(') {
                (self.has_expressions, whole) = (true, false);
            } else {
                let column = NameHash::of(&parser.identifier()?);
                whole &= !parser.sees_symbol(b'(');
                columns.extend(whole.then_some(column));
            }
            parser.skip_item();
            if parser.next()?.is_symbol(b')') {
                return Some(columns.into());
            }
        }
    }

    fn references(&mut self, parser: &mut Parser, columns: Box<[NameHash]>) -> Option<()> {
        let parent = parser.name()?;
        let parent_columns = if parser.sees_symbol(b'(') {
            self.key_parts(parser)?
        } else {
            columns.clone()
        };
        self.foreign_keys.push(ForeignKey {
            columns,
            parent_columns,
        });
        self.parents.push(parent);
        Some(())
    }

    fn column(&mut self, parser: &mut Parser) -> Option<()> {
        let name = NameHash::of(&parser.identifier()?);
        let kind = match parser.peek()? {
            t if t.is_any("INT INTEGER BIGINT SMALLINT TINYINT MEDIUMINT") => ColumnType::Integer,
            t if t.is_any("DECIMAL NUMERIC DOUBLE FLOAT") => ColumnType::Fraction,
            t if t.is_any("VARCHAR CHAR TEXT TINYTEXT MEDIUMTEXT LONGTEXT") => ColumnType::Text,
            t if t.is_any("DATE DATETIME TIMESTAMP TIME") => ColumnType::Time,
            _ => ColumnType::Other,
        };
        self.columns.push(Column {
            name,
            kind,
            invisible: false,
            nullable: true,
            in_primary_key: false,
            auto_increment: false,
        });
        Some(())
    }

    /// Reads to the end of a list item: a column's attributes, or options of any kind.
    fn attributes(&mut self, parser: &mut Parser, item: Item) -> Option<()> {
        let mut depth = 0usize;
        let mut traits = Traits::default();
        let mut last: Option<Token> = None;
        let mut in_partitions = false;
        let mut partition_engine = None;
        while depth > 0 || !parser.at_item_end() {
            let token = parser.next()?;
            let previous = last.replace(token);
            let follows = |keywords| previous.is_some_and(|before| before.is_any(keywords));
            traits.note_token(previous, token, parser);
            match token.kind {
                Kind::Symbol(b'(') => depth += 1,
                Kind::Symbol(b')') => depth -= 1,
                Kind::Word => {}
                // A default that reads a variable ties later rows to this session.
                Kind::UserVariable | Kind::SystemVariable => return None,
                _ => continue,
            }
            in_partitions |= depth > 0 && token.is("PARTITION");
            self.versioned |=
                (token.is("SYSTEM") && parser.sees("VERSIONING") && !follows("WITHOUT DROP"))
                    || (token.is("ROW") && parser.sees("START END"));
            self.is_sequence |= depth == 0 && token.is("SEQUENCE") && parser.sees_symbol(b'=');
            self.uses_sequence |= self.is_sequence;
            self.auto_random |= token.is("AUTO_RANDOM");
            self.has_expressions |= token.is_any("AS CHECK VERSIONING PARTITION")
                || (token.is("DEFAULT") && parser.sees_symbol(b'('));
            if token.is("CONSTRAINT")
                && !follows("DROP ALTER")
                && !parser.sees("CHECK FOREIGN REFERENCES PRIMARY UNIQUE")
            {
                let name = parser.identifier()?;
                let is_check = parser.words("CHECK");
                self.has_expressions |= is_check;
                if !is_check || parser.lexing().dialect.flavour != Flavour::MariaDb {
                    self.constraints.push(NameHash::of(&name));
                }
            } else if token.is("CHECK") {
                self.unnamed_constraints |= parser.sees_symbol(b'(');
            } else if token.is("ENGINE") && in_partitions && !follows("PARTITION SUBPARTITION") {
                partition_engine = parser.clone().option_value().or(partition_engine);
            } else if token.is("REFERENCES") {
                self.unnamed_constraints = true;
                self.references(parser, Box::default())?;
            } else if token.is("COLLATE") {
                self.collations
                    .extend(parser.option_value().filter(|name| name != "default"));
            } else if token.is("ENGINE")
                && depth == 0
                && item == Item::Options
                && !parser.sees_symbol(b'(')
            {
                self.engine = parser.clone().option_value().or(self.engine.take());
            } else if let Some(column) = self
                .columns
                .last_mut()
                .filter(|_| item == Item::Column && depth == 0)
            {
                column.auto_increment |= token.is_any("AUTO_INCREMENT AUTO_RANDOM SERIAL");
                column.invisible |= token.is("INVISIBLE");
                column.nullable &= !(token.is("NOT") && parser.sees("NULL"));
                let key = |kind, name: Option<&str>| Key {
                    kind,
                    name: name.map(Into::into),
                    columns: Box::new([column.name]),
                    range: None,
                };
                if token.is_any("UNIQUE SERIAL") {
                    parser.words("KEY");
                    self.keys.push(key(KeyKind::Unique, None));
                } else if token.is("KEY") {
                    self.keys.push(key(KeyKind::Primary, Some("PRIMARY")));
                }
            }
        }
        if traits.depends_on_session_history() {
            return None;
        }
        self.uses_sequence |= traits.uses_sequence;
        if partition_engine.is_some() {
            self.engine = partition_engine;
        }
        Some(())
    }
}
