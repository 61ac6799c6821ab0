//! Every rule, in the order in which they run. To extend the translation, add one here and to `docs/translation.md`.
//!
//! A token is changed once at most, so the rules that remove a statement come first, and then those that remove an item.

use super::columns::{self, SPATIAL_TYPES};
use super::rule::Action::{Add, CheckNotNull, Keep, OmitStatement, Remove, RemoveItem, Replace};
use super::rule::AsWritten::{self, Differs, Fails};
use super::rule::Fidelity::{self, Exact, Near, Unsupported};
use super::rule::How::{self, Code, Elsewhere, ForAnyStatement, Words, WordsIf};
use super::rule::Place::{
    Anywhere, Check, Column, ColumnType, Index, IndexType, Options, Period, SkippedInCheck,
    SkippedInColumn, SkippedInIndex, SkippedInOptions, Start,
};
use super::rule::Rule;
use super::rule::Target::{self, All, Before, Since};
use super::{charsets, code, keys, settings};
use crate::sql::dialect::Flavour::{MariaDb, MySql, TiDb};

const ANY: &[Target] = &[All(MySql), All(MariaDb), All(TiDb)];
const MARIADB: &[Target] = &[All(MariaDb)];
const MYSQL: &[Target] = &[All(MySql)];
const MYSQL_8: &[Target] = &[Since(MySql, 80000)];
const MYSQL_8_4: &[Target] = &[Since(MySql, 80400)];
const TIDB: &[Target] = &[All(TiDb)];
const NOT_MARIADB: &[Target] = &[All(MySql), All(TiDb)];
const NOT_MYSQL: &[Target] = &[All(MariaDb), All(TiDb)];
const WITH_IGNORED_INDEXES: &[Target] = &[Since(MariaDb, 100600)];
const WITHOUT_VECTORS: &[Target] = &[Before(MySql, 90000), Before(MariaDb, 110700)];

const LEFT_OUT: &str = "is left out";
const STATEMENT_LEFT_OUT: &str = "is left out, with the statement that holds it";

const fn rule(
    id: &'static str,
    targets: &'static [Target],
    fidelity: Fidelity,
    as_written: AsWritten,
    found: &'static str,
    action: &'static str,
    how: How,
) -> Rule {
    Rule {
        id,
        targets,
        fidelity,
        as_written,
        found,
        action,
        how,
    }
}

pub const COLLATION: &str = "collation";
pub const ZERO_DATE_DEFAULT: &str = "zero-date-default";

#[rustfmt::skip]
pub const GENERATED_VALUES: Rule =
    rule("generated-values", NOT_MARIADB, Exact, Fails,
        "a value for a generated column", "becomes DEFAULT", Elsewhere);
#[rustfmt::skip]
pub const HIDDEN_COLLISION: Rule =
    rule("hidden-collision", ANY, Near, Differs,
        "INSERT IGNORE or REPLACE into a table whose collation changes",
        "becomes INSERT, so that keys which now collide fail", Elsewhere);
#[rustfmt::skip]
pub const NON_UNIQUE_PARENT: Rule =
    rule("non-unique-parent-key", MYSQL_8_4, Exact, Fails,
        "a foreign key to a key that is not unique",
        "is let through by restrict_fk_on_non_standard_key=OFF in the session", Elsewhere);

#[rustfmt::skip]
pub static RULES: &[Rule] = &[
    // Settings.
    rule("sql-mode", ANY, Exact, Fails, "an sql_mode that the target lacks", "is taken out of the list",
        Code(settings::remove_dead_modes)),
    rule("gtid-state", ANY, Exact, Fails, "the other flavour's GTID position", LEFT_OUT,
        Code(settings::remove_foreign_gtids)),
    rule("query-cache", MYSQL_8, Exact, Fails, "a setting of the query cache", LEFT_OUT,
        Code(settings::remove_query_cache)),
    rule("storage-engine", MYSQL, Exact, Fails, "the variable storage_engine", "becomes default_storage_engine",
        Code(settings::rename_storage_engine)),

    // Statements that cannot run.
    rule("foreign-mode", NOT_MARIADB, Unsupported, Fails, "a statement under a mode of MariaDB's", LEFT_OUT,
        ForAnyStatement(settings::omit_under_foreign_mode)),
    rule("system-tables", ANY, Unsupported, Fails, "a statement on another server's mysql schema", LEFT_OUT,
        ForAnyStatement(code::omit_system_tables)),
    rule("stored-program", TIDB, Unsupported, Fails, "a trigger, routine or event", LEFT_OUT,
        Code(code::omit_stored_program)),
    rule("sequence", MYSQL, Unsupported, Fails, "a sequence", LEFT_OUT,
        Words(Start, "CREATE|DROP|ALTER OR? REPLACE? TEMPORARY? SEQUENCE", OmitStatement)),
    rule("sequence", MYSQL, Unsupported, Fails, "a sequence", LEFT_OUT,
        Words(Start, "DO|SELECT SETVAL (*)", OmitStatement)),
    rule("sequence", MYSQL, Unsupported, Fails, "the use of a sequence", STATEMENT_LEFT_OUT,
        WordsIf(code::is_code, Anywhere, "NEXT|PREVIOUS VALUE FOR", OmitStatement)),
    rule("sequence", MYSQL, Unsupported, Fails, "the use of a sequence", STATEMENT_LEFT_OUT,
        WordsIf(code::is_code_of_mariadb, Anywhere, "NEXTVAL|LASTVAL|SETVAL (*)", OmitStatement)),
    rule("package", NOT_MARIADB, Unsupported, Fails, "a package", LEFT_OUT,
        Words(Start, "CREATE|DROP OR? REPLACE? PACKAGE", OmitStatement)),
    rule("javascript", &[Before(MySql, 90000), All(MariaDb)], Unsupported, Fails, "JavaScript", STATEMENT_LEFT_OUT,
        WordsIf(code::is_code, Anywhere, "LANGUAGE JAVASCRIPT", OmitStatement)),
    rule("javascript", &[Before(MySql, 90000), All(MariaDb)], Unsupported, Fails, "JavaScript", STATEMENT_LEFT_OUT,
        Words(Start, "DROP LIBRARY", OmitStatement)),
    rule("mysql-syntax", MARIADB, Unsupported, Fails, "CAST(… AS JSON)", STATEMENT_LEFT_OUT,
        WordsIf(code::is_code, Anywhere, "AS JSON )", OmitStatement)),
    rule("mysql-syntax", MARIADB, Unsupported, Fails, "LATERAL", STATEMENT_LEFT_OUT,
        WordsIf(code::is_code, Anywhere, "LATERAL ( SELECT", OmitStatement)),
    rule("mysql-syntax", MARIADB, Unsupported, Fails, "MEMBER OF", STATEMENT_LEFT_OUT,
        WordsIf(code::is_code, Anywhere, "MEMBER OF (*)", OmitStatement)),
    rule("removed-function", MYSQL_8, Unsupported, Fails, "PASSWORD() or ENCRYPT()", STATEMENT_LEFT_OUT,
        WordsIf(code::is_code, Anywhere, "PASSWORD|ENCRYPT (*)", OmitStatement)),
    rule("account-plugin", MYSQL_8, Unsupported, Fails, "an account with an old password hash", LEFT_OUT,
        Words(Anywhere, "IDENTIFIED BY PASSWORD *", OmitStatement)),
    rule("account-plugin", &[Since(MySql, 90000)], Unsupported, Fails, "an account with mysql_native_password", LEFT_OUT,
        Words(Anywhere, "IDENTIFIED WITH mysql_native_password|'mysql_native_password'", OmitStatement)),
    rule("account-plugin", &[Before(MariaDb, 110400)], Unsupported, Fails, "an account with caching_sha2_password", LEFT_OUT,
        Words(Anywhere, "IDENTIFIED WITH caching_sha2_password|'caching_sha2_password'", OmitStatement)),
    rule("dependent-view", ANY, Unsupported, Fails, "a view on something that is left out", "is left out too",
        Code(code::omit_dependent_view)),

    // Keys and constraints.
    rule("functional-index", MARIADB, Near, Fails, "an index on an expression", "is left out, so queries may be slower",
        WordsIf(keys::is_plain_on_expression, Index, "(*)", RemoveItem)),
    rule("functional-index", MARIADB, Unsupported, Fails, "a unique key on an expression", LEFT_OUT,
        WordsIf(keys::is_unique_on_expression, Index, "(*)", RemoveItem)),
    rule("long-unique-key", NOT_MARIADB, Unsupported, Fails, "a unique key of more than 3072 bytes", LEFT_OUT,
        WordsIf(keys::is_unique_and_too_long, Index, "(*)", RemoveItem)),
    rule("period", NOT_MARIADB, Unsupported, Fails, "a key WITHOUT OVERLAPS", LEFT_OUT,
        WordsIf(keys::is_without_overlaps, Index, "(*)", RemoveItem)),
    rule("period", NOT_MARIADB, Unsupported, Fails, "a period", LEFT_OUT,
        Words(Period, "(*)", RemoveItem)),
    rule("special-index", TIDB, Unsupported, Differs, "a FULLTEXT or SPATIAL index", LEFT_OUT,
        Words(IndexType, "FULLTEXT|SPATIAL", RemoveItem)),
    rule("vector", &[All(MySql), Before(MariaDb, 110700)], Unsupported, Fails, "a vector index", LEFT_OUT,
        Words(IndexType, "VECTOR", RemoveItem)),
    rule("unenforced-check", MARIADB, Exact, Differs, "a check that is not enforced", LEFT_OUT,
        Words(SkippedInCheck, "NOT ENFORCED", RemoveItem)),
    rule("unenforced-check", MARIADB, Exact, Fails, "a check that is not enforced", LEFT_OUT,
        Words(Check, "NOT ENFORCED", RemoveItem)),
    rule("unenforced-check", MARIADB, Exact, Fails, "a check that is not enforced", LEFT_OUT,
        Words(Column, "CHECK (*) NOT ENFORCED", Remove)),
    rule("default-word", MARIADB, Exact, Fails, "the word ENFORCED", LEFT_OUT,
        Words(Check, "ENFORCED", Remove)),
    rule("fulltext-parser", MARIADB, Unsupported, Fails, "the parser ngram or mecab", "is left out, so searches go by words",
        Words(Index, "WITH PARSER ngram|`ngram`|mecab|`mecab`", Remove)),
    rule("invisible-index", WITH_IGNORED_INDEXES, Exact, Differs, "an INVISIBLE index", "becomes IGNORED",
        Words(SkippedInIndex, "INVISIBLE", Add("IGNORED"))),
    rule("invisible-index", WITH_IGNORED_INDEXES, Exact, Fails, "an INVISIBLE index", "becomes IGNORED",
        Words(Index, "INVISIBLE", Replace("IGNORED"))),
    rule("invisible-index", WITH_IGNORED_INDEXES, Exact, Fails, "ALTER INDEX … VISIBLE", "becomes NOT IGNORED",
        WordsIf(keys::is_index_change, Index, "VISIBLE", Replace("NOT IGNORED"))),
    rule("invisible-index", NOT_MARIADB, Exact, Fails, "an index that is NOT IGNORED", "becomes VISIBLE",
        Words(Index, "NOT IGNORED", Replace("VISIBLE"))),
    rule("invisible-index", NOT_MARIADB, Exact, Fails, "an IGNORED index", "becomes INVISIBLE",
        Words(Index, "IGNORED", Replace("INVISIBLE"))),
    rule("repeated-constraint-name", NOT_MARIADB, Near, Fails, "a check with the name of another table's",
        "gets its table's name in front", Code(keys::rename_repeated_checks)),
    rule("repeated-constraint-name", &[All(MySql), Before(MariaDb, 120100)], Near, Fails,
        "a foreign key with the name of another table's",
        "gets its table's name in front", Code(keys::rename_repeated_foreign_keys)),

    // Types.
    rule("spatial-type", TIDB, Unsupported, Fails, "a spatial type", "becomes LONGBLOB",
        Words(ColumnType, SPATIAL_TYPES, Replace("longblob"))),
    rule("geomcollection", MARIADB, Exact, Fails, "the type GEOMCOLLECTION", "becomes GEOMETRYCOLLECTION",
        Words(ColumnType, "GEOMCOLLECTION", Replace("geometrycollection"))),
    rule("json", MARIADB, Near, Differs, "the type JSON", "stays, and is text there: it compares and sorts as text",
        Words(ColumnType, "JSON", Keep)),
    rule("mariadb-type", NOT_MARIADB, Unsupported, Fails, "the type UUID", "becomes CHAR(36), which sorts otherwise and takes any text",
        Words(ColumnType, "UUID", Replace("char(36)"))),
    rule("mariadb-type", NOT_MARIADB, Unsupported, Fails, "the type INET6", "becomes VARCHAR(45), which sorts otherwise and takes any text",
        Words(ColumnType, "INET6", Replace("varchar(45)"))),
    rule("mariadb-type", NOT_MARIADB, Unsupported, Fails, "the type INET4", "becomes VARCHAR(15), which sorts otherwise and takes any text",
        Words(ColumnType, "INET4", Replace("varchar(15)"))),
    rule("vector", WITHOUT_VECTORS, Unsupported, Fails, "the type VECTOR", "becomes VARBINARY",
        Code(columns::store_vectors_as_bytes)),
    rule(ZERO_DATE_DEFAULT, NOT_MARIADB, Near, Fails, "a zero date as a default or a date column of MySQL 4",
        "is let through: the server's own sql_mode applies without NO_ZERO_DATE and NO_ZERO_IN_DATE",
        WordsIf(columns::needs_zero_dates, ColumnType, "DATE|DATETIME|TIMESTAMP", Keep)),
    rule("timestamp-width", ANY, Near, Fails, "a TIMESTAMP with a width for display",
        "loses the width, and has its automatic value spelled out", Code(columns::remove_display_widths)),
    rule("removed-type", NOT_MARIADB, Unsupported, Fails, "the type YEAR(2)", "becomes YEAR, which shows four digits",
        Words(ColumnType, "YEAR ( 2 )", Replace("year"))),
    rule("removed-type", MYSQL_8, Unsupported, Fails, "an ENUM or SET member of more than 255 characters", "makes its column TEXT",
        WordsIf(columns::has_long_member, ColumnType, "ENUM|SET (*)", Replace("text"))),
    rule("removed-type", MYSQL_8_4, Unsupported, Fails, "AUTO_INCREMENT on FLOAT or DOUBLE", "makes its column BIGINT",
        WordsIf(columns::is_auto_increment, ColumnType, "FLOAT|DOUBLE PRECISION? (*)?", Replace("bigint"))),

    // The rest of a column.
    rule("invisible-column", &[Since(MariaDb, 100303)], Exact, Differs, "an INVISIBLE column in a version comment", "stays invisible",
        Words(SkippedInColumn, "INVISIBLE", Add("INVISIBLE"))),
    rule("invisible-column", MARIADB, Near, Fails, "an invisible column of the primary key without a default", "gets DEFAULT '0'",
        WordsIf(columns::is_invisible_key_without_default, Column, "NOT NULL", Add("DEFAULT '0'"))),
    rule("invisible-column", MARIADB, Near, Fails, "NOT NULL on an invisible column without a default", "becomes a check",
        WordsIf(columns::is_invisible_value_without_default, Column, "NOT NULL", CheckNotNull)),
    rule("invisible-column", TIDB, Unsupported, Fails, "an INVISIBLE column", "becomes visible",
        Words(Column, "INVISIBLE", Remove)),
    rule("default-word", NOT_MYSQL, Exact, Fails, "the word VISIBLE on a column", LEFT_OUT,
        Words(Column, "VISIBLE", Remove)),
    rule("generated-not-null", MARIADB, Near, Fails, "NOT NULL on a generated column", "becomes a check",
        WordsIf(columns::is_generated, Column, "NOT NULL", CheckNotNull)),
    rule("default-word", MARIADB, Exact, Fails, "the word NULL on a generated column", LEFT_OUT,
        WordsIf(columns::is_generated, Column, "NULL", Remove)),
    rule("persistent", NOT_MARIADB, Exact, Fails, "PERSISTENT", "becomes STORED",
        Words(Column, "PERSISTENT", Replace("STORED"))),
    rule("srid", MARIADB, Near, Differs, "a column's SRID", "is not enforced, and its geometry is planar",
        Words(SkippedInColumn, "SRID", Keep)),
    rule("srid", NOT_MYSQL, Near, Fails, "a column's SRID", "is not enforced, and its geometry is planar",
        Words(Column, "SRID *", Remove)),
    rule("system-versioning", NOT_MARIADB, Unsupported, Fails, "a column for a row's history", "becomes an ordinary one",
        Words(Column, "GENERATED ALWAYS AS ROW START|END", Remove)),
    rule("system-versioning", NOT_MARIADB, Unsupported, Fails, "system versioning", "is left out, so no history is kept",
        Words(Anywhere, "WITH|WITHOUT SYSTEM VERSIONING", Remove)),
    rule("sequence", MYSQL, Unsupported, Fails, "a default from a sequence", LEFT_OUT,
        Words(Column, "DEFAULT NEXTVAL (*)", Remove)),
    rule("sequence", MYSQL, Unsupported, Fails, "a default from a sequence", LEFT_OUT,
        Words(Column, "DEFAULT NEXT VALUE FOR *", Remove)),
    rule("counter-default", ANY, Exact, Fails, "DEFAULT 0 beside AUTO_INCREMENT", LEFT_OUT,
        WordsIf(columns::is_auto_increment, Column, "DEFAULT 0|'0'", Remove)),
    rule("column-check", NOT_MARIADB, Exact, Fails, "a column's check that reads another column", "becomes the table's",
        Code(columns::move_checks_to_table)),
    rule("bracketed-default", &[Since(MySql, 80013), All(TiDb)], Exact, Fails,
        "an expression or the text of a TEXT or BLOB as a default", "is put in brackets",
        Code(columns::bracket_defaults)),

    // Options.
    rule("engine", MYSQL, Near, Fails, "the engine Aria with AUTO_INCREMENT within groups", "becomes MyISAM",
        WordsIf(keys::counts_within_groups, Options, "ENGINE = Aria", Replace("ENGINE=MyISAM"))),
    rule("engine", NOT_MARIADB, Near, Fails, "the engine Aria", "becomes InnoDB",
        Words(Options, "ENGINE|TYPE = Aria|Maria|'Aria'|`Aria`", Replace("ENGINE=InnoDB"))),
    rule("engine", MYSQL_8, Near, Fails, "a partitioned MyISAM table", "goes into InnoDB",
        WordsIf(keys::is_partitioned, Options, "ENGINE|TYPE = MyISAM", Replace("ENGINE=InnoDB"))),
    rule("engine", ANY, Near, Fails, "the engine ISAM", "becomes MyISAM",
        Words(Options, "ENGINE|TYPE = ISAM", Replace("ENGINE=MyISAM"))),
    rule("engine", ANY, Near, Fails, "the engine BerkeleyDB", "becomes InnoDB",
        Words(Options, "ENGINE|TYPE = BDB|BerkeleyDB", Replace("ENGINE=InnoDB"))),
    rule("type-option", ANY, Exact, Fails, "the option TYPE", "becomes ENGINE",
        Words(Options, "TYPE", Replace("ENGINE"))),
    rule("encryption", NOT_MYSQL, Unsupported, Fails, "encryption at rest", LEFT_OUT,
        Words(Options, "DEFAULT? ENCRYPTION = 'Y'", Remove)),
    rule("encryption", MARIADB, Unsupported, Differs, "encryption at rest", LEFT_OUT,
        Words(SkippedInOptions, "ENCRYPTION = 'Y'", Keep)),
    rule("encryption", NOT_MARIADB, Unsupported, Fails, "encryption at rest", LEFT_OUT,
        Words(Options, "ENCRYPTED|`encrypted` = YES|'yes'", Remove)),
    rule("storage-option", MARIADB, Exact, Fails, "an option of MySQL's for storage", LEFT_OUT,
        Words(Options, "DEFAULT? ENCRYPTION|COMPRESSION|SECONDARY_ENGINE = *", Remove)),
    rule("storage-option", NOT_MARIADB, Exact, Fails, "an option of MariaDB's for storage", LEFT_OUT,
        Words(Options, "PAGE_CHECKSUM|TRANSACTIONAL|PAGE_COMPRESSED|PAGE_COMPRESSION_LEVEL|ENCRYPTED|ENCRYPTION_KEY_ID = *", Remove)),
    rule("storage-option", NOT_MARIADB, Exact, Fails, "an option of MariaDB's for storage", LEFT_OUT,
        Code(keys::remove_quoted_options)),
    rule("row-format", NOT_MARIADB, Exact, Fails, "ROW_FORMAT=PAGE", LEFT_OUT,
        Words(Options, "ROW_FORMAT = PAGE", Remove)),
    rule("row-format", ANY, Exact, Fails, "ROW_FORMAT=FIXED on InnoDB", LEFT_OUT,
        WordsIf(keys::is_innodb, Options, "ROW_FORMAT = FIXED", Remove)),
    rule("row-format", ANY, Exact, Fails, "an old row format with a key of more than 767 bytes", "becomes DYNAMIC",
        Code(keys::widen_row_format)),

    // Expressions, wherever they stand.
    rule("json-arrow", MARIADB, Near, Fails, "the operator -> or ->>", "becomes json_extract(), whose result is text there",
        Code(code::spell_out_arrows)),
    rule("introducer", MARIADB, Exact, Differs, "a character set before a string with a quote or backslash",
        "is left out, since MariaDB would undo the string's escapes twice", Code(code::remove_introducers)),
    rule("regexp-replace", ANY, Near, Differs, "the other flavour's regexp_replace()",
        "stays, though a group is \\1 on MariaDB and $1 on MySQL",
        WordsIf(code::is_from_other_flavour, Anywhere, "REGEXP_REPLACE (*)", Keep)),
    rule("regexp-like", MARIADB, Near, Fails, "regexp_like()", "becomes REGEXP, whose patterns are PCRE's and not ICU's",
        Code(code::spell_regexp_as_operator)),
    rule("uuid-to-bin", MARIADB, Exact, Fails, "uuid_to_bin()", "is spelled with unhex() and replace()",
        Code(code::spell_out_uuid_to_bin)),
    rule("group-by-direction", MYSQL_8, Near, Fails, "ASC or DESC in GROUP BY", "moves to ORDER BY",
        Code(code::move_direction_to_order)),
    rule("query-cache", MYSQL_8, Exact, Fails, "SQL_CACHE", LEFT_OUT,
        Words(Anywhere, "SELECT SQL_CACHE", Replace("SELECT"))),
    rule("grant-with-password", MYSQL_8, Exact, Fails, "GRANT … IDENTIFIED BY", "becomes CREATE USER, ALTER USER and GRANT",
        Code(code::split_grant)),
    rule(COLLATION, ANY, Near, Fails, "a collation that the target lacks", "becomes the closest that it has",
        Code(charsets::translate_collations)),
];
