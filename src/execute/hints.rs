//! Words for what failed, and the remedies for errors that restores often meet.

use crate::db::codes;
use crate::db::error::DbError;
use crate::error::{Exit, Problem, ServerError};
use crate::plan::task::{Part, Task, Verb};
use crate::sql::names::ObjectKind;
use crate::target::Capabilities;

pub const CANNOT_REPLAY: &str =
    "this part of the script cannot be replayed safely: how much of it took effect is not known";
pub const START_OVER: &str = "drop what the script has made and run it again; \
    a dump that drops its own objects starts afresh with --resume";
pub const SKIP_REPLICATION: &str =
    "pass --skip-replication-state to leave out the GTID and replication lines";
pub const SKIP_DEFINER: &str = "pass --skip-definer to make this account the definer";
pub const TRUST_CREATORS: &str =
    "with the binary log on, this needs SUPER or log_bin_trust_function_creators=1 on the server";
pub const TRUST_FUNCTION: &str = "set log_bin_trust_function_creators=1 on the server, \
    or add DETERMINISTIC or READS SQL DATA to the function in the dump";
pub const ADD_PRIMARY_KEY: &str = "add a primary key in the dump, or turn off \
    sql_require_primary_key (innodb_force_primary_key on MariaDB) for the restore";
pub const LEAVE_OUT_GENERATED: &str = "--translate puts DEFAULT in place of those values, if the dump defines the table; \
    or dump again with a dumper that leaves generated columns out, such as MySQL's mysqldump";
pub const RENAME_CONSTRAINT: &str = "another table of the database has a constraint of that name; \
    --translate gives those of one dump names of their own";
pub const STRICT_FAILS: &str =
    "--strict fails on this warning; correct the dump or the target, or go without --strict";
pub const CSV_IS_EXACT: &str = "the column cannot hold this value as the CSV file gives it, which must be in UTF-8; \
    the server counts rows from this line";
pub const TEXT_IS_EXACT: &str =
    "the column cannot hold this value as the file gives it; the server counts rows from this line";
pub const ALLOW_LOCAL_FILES: &str = "set local_infile=ON on the server";

/// The report of a statement that failed. `part` is `None` for a statement of restow's own.
pub fn failure(task: &Task, part: Option<&Part>, error: DbError, server: &Capabilities) -> Problem {
    let what = part.map_or_else(|| task.describe(), Part::describe);
    let mut problem = error.into_problem(Exit::Failed, format!("could not {what}"));
    if let Some(said) = &mut problem.server {
        let verb = part.map(|part| part.verb);
        shorten_quotation(said, verb);
        problem.hint = remedy(said, verb, server);
    }
    problem
}

/// A syntax error quotes the statement, which may hold a password, and those behind it in the request.
pub fn shorten_quotation(said: &mut ServerError, verb: Option<Verb>) {
    if said.code != codes::PARSE_ERROR {
        return;
    }
    let Some((complaint, quotation)) = said.message.split_once(" near ") else {
        return;
    };
    let upper_case = quotation.to_ascii_uppercase();
    let may_hold_secret = upper_case.contains("IDENTIFIED")
        || upper_case.contains("PASSWORD")
        || matches!(verb, Some(Verb::ChangeAccounts | Verb::ChangeReplication));
    if may_hold_secret {
        said.message = complaint.into();
    } else if let Some((own_statement, _)) = quotation.split_once("\n;") {
        said.message = format!("{complaint} near {own_statement}'");
    }
}

pub fn collation_remedy(collation: &str, server: &Capabilities) -> String {
    format!(
        "this dump comes from {} and the target is {}; \
         --translate puts the closest collation in its place, and --collation OLD=NEW one of your choice",
        server.source_of_collation(collation),
        server.dialect
    )
}

/// For a table's definition that the server has refused.
pub fn definition_remedy(said: &ServerError, server: &Capabilities) -> String {
    let remedy = remedy(said, Some(Verb::Create(ObjectKind::Table)), server);
    remedy.unwrap_or_else(|| "correct it in the dump, or leave the table out with --exclude".into())
}

fn remedy(said: &ServerError, verb: Option<Verb>, server: &Capabilities) -> Option<String> {
    let has_definer =
        matches!(verb, Some(Verb::Create(kind)) if kind.is_program() || kind == ObjectKind::View);
    let remedy = match said.code {
        codes::CHECK_CONSTRAINT_DUP_NAME_MYSQL | codes::DUP_CONSTRAINT_NAME => RENAME_CONSTRAINT,
        codes::CANT_CREATE_TABLE if said.message.contains("errno: 121") => RENAME_CONSTRAINT,
        codes::UNKNOWN_COLLATION => return Some(collation_remedy(&said.message, server)),
        _ if verb == Some(Verb::ChangeReplication) => SKIP_REPLICATION,
        codes::SPECIFIC_ACCESS_DENIED_ERROR
        | codes::NO_SUCH_USER
        | codes::WRONG_STRING_LENGTH
        | codes::CANNOT_USER_REFERENCED_AS_DEFINER_MYSQL
            if has_definer =>
        {
            SKIP_DEFINER
        }
        codes::BINLOG_UNSAFE_ROUTINE => TRUST_FUNCTION,
        codes::BINLOG_CREATE_ROUTINE_NEED_SUPER => TRUST_CREATORS,
        codes::REQUIRES_PRIMARY_KEY | codes::TABLE_WITHOUT_PK_MYSQL => ADD_PRIMARY_KEY,
        codes::NON_DEFAULT_VALUE_FOR_GENERATED_COLUMN_MYSQL => LEAVE_OUT_GENERATED,
        codes::TOO_LONG_KEY | codes::INDEX_COLUMN_TOO_LONG => {
            "shorten the key in the dump, or give the table ENGINE=InnoDB ROW_FORMAT=DYNAMIC or a narrower character set; \
             --translate does so for ROW_FORMAT=COMPACT"
        }
        codes::INVALID_DEFAULT => {
            "correct the default in the dump; for a zero date, pass --translate or --init-command \"SET sql_mode=''\""
        }
        codes::BLOB_CANT_HAVE_DEFAULT => {
            "--translate puts the default in brackets, as in DEFAULT ('{}')"
        }
        codes::FK_NO_UNIQUE_INDEX_PARENT_MYSQL => {
            "make the parent's key unique in the dump, or pass --translate, which sets restrict_fk_on_non_standard_key=OFF in its sessions"
        }
        codes::DBACCESS_DENIED_ERROR
        | codes::TABLEACCESS_DENIED_ERROR
        | codes::SPECIFIC_ACCESS_DENIED_ERROR
        | codes::PROCACCESS_DENIED_ERROR => {
            "grant the account this privilege, or leave the object out with --exclude"
        }
        codes::TABLE_EXISTS_ERROR
        | codes::DB_CREATE_EXISTS
        | codes::SP_ALREADY_EXISTS
        | codes::TRG_ALREADY_EXISTS
        | codes::EVENT_ALREADY_EXISTS => "it exists already; see --if-exists",
        codes::NO_DB_ERROR => "the dump names no database here; give one with -D",
        codes::NET_PACKET_TOO_LARGE | codes::WARN_ALLOWED_PACKET_OVERFLOWED => {
            "raise max_allowed_packet on the server"
        }
        codes::NOT_ALLOWED_COMMAND
        | codes::CLIENT_LOCAL_FILES_DISABLED_MYSQL
        | codes::LOAD_INFILE_CAPABILITY_DISABLED_MARIADB => ALLOW_LOCAL_FILES,
        codes::RECORD_FILE_FULL | codes::DISK_FULL => "the server is out of space for this table",
        codes::TOO_BIG_ROWSIZE => {
            "a full row would be too wide for this table; \
             --init-command \"SET innodb_strict_mode=0\" lets InnoDB take the definition, and a row that does not fit still fails"
        }
        codes::INVALID_JSON_CHARSET_MYSQL => {
            "the dump gives JSON as binary text; dump again with a UTF-8 character set"
        }
        codes::TXN_TOO_LARGE_TIDB | codes::ENTRY_TOO_LARGE_TIDB => {
            "a statement or row is over TiDB's size limit; raise txn-total-size-limit or txn-entry-size-limit"
        }
        _ => return None,
    };
    Some(remedy.into())
}
