//! Errors from the server or the network, and what each means for the work that met it.

use std::fmt;

use super::codes;
use crate::error::{Exit, Problem, ServerError};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DbError {
    Server(ServerError),
    /// The connection broke, or could not be made.
    Network(String),
    /// TLS, a login method or a packet's size: trying again will not help.
    Setup(String),
}

/// What an error says about the statement that met it, and so about trying it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorClass {
    /// Another attempt would fail in the same way.
    Permanent,
    /// Nothing was applied, and it may work next time.
    Conflict,
    /// It may or may not have been applied, and the session may still be running it.
    Unknown,
    /// The server takes no more connections.
    Full,
}

/// The server rolled the statement back, or never began it.
const CONFLICTS: &[u16] = &[
    codes::LOCK_DEADLOCK,
    codes::LOCK_WAIT_TIMEOUT,
    codes::TABLE_DEF_CHANGED,
    codes::UNKNOWN_COM_ERROR,
    codes::TRANSACTION_ROLLBACK_DURING_COMMIT_MYSQL,
    codes::WRITE_CONFLICT_IN_TIDB,
    codes::WRITE_CONFLICT_TIDB,
    codes::TXN_RETRYABLE_TIDB,
    codes::INFO_SCHEMA_EXPIRED_TIDB,
    codes::INFO_SCHEMA_CHANGED_TIDB,
    codes::PD_SERVER_TIMEOUT_TIDB,
    codes::TIKV_SERVER_BUSY_TIDB,
    codes::RESOLVE_LOCK_TIMEOUT_TIDB,
    codes::TIKV_STORE_LIMIT_TIDB,
    codes::TIKV_STALE_COMMAND_TIDB,
    codes::TIKV_MAX_TIMESTAMP_NOT_SYNCED_TIDB,
];

/// The statement or its session was cut short at a point that the error does not tell.
const INTERRUPTIONS: &[u16] = &[
    codes::SERVER_SHUTDOWN,
    codes::NET_READ_ERROR,
    codes::NET_READ_INTERRUPTED,
    codes::NET_ERROR_ON_WRITE,
    codes::NET_WRITE_INTERRUPTED,
    codes::NEW_ABORTING_CONNECTION,
    codes::QUERY_INTERRUPTED,
    codes::CONNECTION_KILLED_MARIADB,
    codes::SESSION_WAS_KILLED_MYSQL,
    codes::TIKV_SERVER_TIMEOUT_TIDB,
    codes::REGION_UNAVAILABLE_TIDB,
];

const TOO_MANY_CONNECTIONS: &[u16] = &[
    codes::CON_COUNT_ERROR,
    codes::CANT_CREATE_THREAD,
    codes::TOO_MANY_USER_CONNECTIONS,
];

const DENIED_LOGINS: &[u16] = &[
    codes::DBACCESS_DENIED_ERROR,
    codes::ACCESS_DENIED_ERROR,
    codes::HOST_NOT_PRIVILEGED,
    codes::ACCESS_DENIED_NO_PASSWORD_ERROR,
];

impl DbError {
    /// For a refusal that the server makes known in some other way than by an error.
    pub fn refusal(code: u16, message: String) -> DbError {
        DbError::Server(ServerError { code, message })
    }

    /// The error's number, if it came from the server.
    pub fn code(&self) -> Option<u16> {
        match self {
            DbError::Server(error) => Some(error.code),
            DbError::Network(_) | DbError::Setup(_) => None,
        }
    }

    /// Whether the server answered with this one of the [`codes`].
    pub fn is(&self, code: u16) -> bool {
        self.code() == Some(code)
    }

    /// Whether the server answered with any of these [`codes`].
    pub fn is_any(&self, codes: &[u16]) -> bool {
        self.code().is_some_and(|code| codes.contains(&code))
    }

    /// Whether the server answered with a permanent error. The connection is still usable after one.
    pub fn is_refusal(&self) -> bool {
        self.code().is_some() && self.class() == ErrorClass::Permanent
    }

    pub fn is_denied_login(&self) -> bool {
        self.is_any(DENIED_LOGINS)
    }

    /// Whether a TLS handshake failed because the two sides share no version or cipher suite.
    pub fn has_no_common_cipher(&self) -> bool {
        let DbError::Setup(cause) = self else {
            return false;
        };
        [
            "HandshakeFailure",
            "ProtocolVersion",
            "peer is incompatible",
        ]
        .iter()
        .any(|words| cause.contains(words))
    }

    pub fn is_constraint_name_taken(&self) -> bool {
        // This is how MariaDB reports it of a foreign key.
        let is_duplicate_key =
            self.is(codes::CANT_CREATE_TABLE) && self.to_string().contains("errno: 121");
        is_duplicate_key
            || self.is_any(&[
                codes::DUP_CONSTRAINT_NAME,
                codes::CHECK_CONSTRAINT_DUP_NAME_MYSQL,
            ])
    }

    /// Whether the server has rolled back a transaction for its size. Smaller ones may succeed.
    pub fn is_transaction_too_large(&self) -> bool {
        let DbError::Server(error) = self else {
            return false;
        };
        // Galera reports its limits under numbers that have other uses.
        let is_over_galeras_limit = ["wsrep_max_ws_rows", "Maximum writeset size"]
            .iter()
            .any(|words| error.message.contains(words));
        self.is_any(codes::TRANSACTION_TOO_LARGE) || is_over_galeras_limit
    }

    pub fn class(&self) -> ErrorClass {
        let message = match self {
            DbError::Server(error) => &error.message,
            DbError::Network(_) => return ErrorClass::Unknown,
            DbError::Setup(_) => return ErrorClass::Permanent,
        };
        let is_stale_tidb_schema =
            self.is(codes::UNKNOWN_ERROR) && message.contains("Information schema is");
        // The same number also reports the hourly limits, which closing a connection does not lift.
        let is_account_full =
            self.is(codes::USER_LIMIT_REACHED) && message.contains("max_user_connections");
        // MariaDB has this number for a trigger that follows one which does not exist.
        let was_idle_too_long =
            self.is(codes::CLIENT_INTERACTION_TIMEOUT_MYSQL) && message.contains("inactivity");
        if self.is_any(CONFLICTS) || is_stale_tidb_schema {
            ErrorClass::Conflict
        } else if self.is_any(INTERRUPTIONS) || was_idle_too_long {
            ErrorClass::Unknown
        } else if self.is_any(TOO_MANY_CONNECTIONS) || is_account_full {
            ErrorClass::Full
        } else {
            ErrorClass::Permanent
        }
    }

    /// The report for the user. `what` says what failed, as in "could not lock the target".
    pub fn into_problem(self, exit: Exit, what: impl fmt::Display) -> Problem {
        match self {
            DbError::Server(error) => Problem {
                server: Some(Box::new(error)),
                ..Problem::new(exit, what.to_string())
            },
            DbError::Network(cause) | DbError::Setup(cause) => {
                Problem::new(exit, format!("{what}: {cause}"))
            }
        }
    }
}

/// Turns a refusal into `None`, for a statement that not every server or account can run. Galera and old
/// TiDB have no named locks, for example.
pub fn unless_refused<T>(result: Result<T, DbError>) -> Result<Option<T>, DbError> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.is_refusal() => Ok(None),
        Err(error) => Err(error),
    }
}

impl fmt::Display for DbError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            DbError::Server(error) => write!(f, "{} {}", error.code, error.message),
            DbError::Network(cause) | DbError::Setup(cause) => f.write_str(cause),
        }
    }
}

impl From<mysql::Error> for DbError {
    fn from(error: mysql::Error) -> DbError {
        use mysql::DriverError::{
            CleartextPluginDisabled, ConnectTimeout, CouldNotConnect, PacketOutOfSync,
            UnexpectedPacket,
        };
        use mysql::Error::{CodecError, DriverError, IoError, MySqlError, TlsError};
        match error {
            MySqlError(mysql::MySqlError { code, message, .. }) => {
                DbError::Server(ServerError { code, message })
            }
            TlsError(error) => DbError::Setup(format!("TLS failed: {error}")),
            DriverError(CouldNotConnect(Some((_, cause, _)))) => DbError::Network(cause),
            DriverError(CleartextPluginDisabled) => DbError::Setup(
                "the account wants its password sent as it is; allow that with --enable-cleartext-plugin"
                    .into(),
            ),
            DriverError(ConnectTimeout | CouldNotConnect(None) | PacketOutOfSync | UnexpectedPacket) => {
                DbError::Network(cause_of(&error))
            }
            IoError(_) | CodecError(_) => transport_error(&cause_of(&error)),
            other => DbError::Setup(cause_of(&other)),
        }
    }
}

/// The driver's message without the name of the Rust type that it wraps each cause in.
fn cause_of(error: &mysql::Error) -> String {
    let message = error.to_string();
    let cause = match message.split_once("{ ") {
        Some((_, inner)) => inner.trim_end_matches(" }"),
        None => &message,
    };
    cause
        .trim_start_matches("IO error: `")
        .trim_end_matches('\'')
        .to_owned()
}

/// The driver reports a failed TLS handshake and an oversized packet just as it does a lost connection.
/// Only the last is worth a retry, and only the message tells them apart.
fn transport_error(cause: &str) -> DbError {
    let tls_causes = [
        "certificate",
        "received fatal alert",
        "peer is incompatible",
    ];
    if tls_causes.iter().any(|words| cause.contains(words)) {
        DbError::Setup(format!("TLS failed: {cause}"))
    } else if cause.contains("too large") {
        DbError::Setup("the statement is larger than max_allowed_packet".into())
    } else {
        DbError::Network(format!("the connection was lost ({cause})"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_classed_by_what_may_have_happened() {
        let class = |code, message: &str| {
            DbError::Server(ServerError {
                code,
                message: message.into(),
            })
            .class()
        };
        for code in [1213, 1205, 8005, 9007, 8022, 8027, 8028, 9001, 9003, 9004] {
            assert_eq!(class(code, ""), ErrorClass::Conflict, "{code}");
        }
        for code in [9002, 9005, 1317, 1053] {
            assert_eq!(class(code, ""), ErrorClass::Unknown, "{code}");
        }
        assert_eq!(
            class(1105, "Information schema is out of date"),
            ErrorClass::Conflict
        );
        assert_eq!(class(1105, "runtime error"), ErrorClass::Permanent);
        assert_eq!(
            class(1226, "exceeded the 'max_user_connections' resource"),
            ErrorClass::Full
        );
        assert_eq!(
            class(1226, "exceeded the 'max_questions' resource"),
            ErrorClass::Permanent
        );
        assert_eq!(
            class(4031, "disconnected because of inactivity"),
            ErrorClass::Unknown
        );
        assert_eq!(
            class(4031, "Referenced trigger 'g' does not exist"),
            ErrorClass::Permanent
        );
        assert_eq!(class(1062, ""), ErrorClass::Permanent);
    }

    #[test]
    fn only_a_permanent_answer_from_the_server_is_a_refusal() {
        let answer = |code| {
            DbError::Server(ServerError {
                code,
                message: String::new(),
            })
        };
        assert!(answer(codes::PARSE_ERROR).is_refusal());
        assert!(!answer(codes::LOCK_DEADLOCK).is_refusal());
        assert!(!answer(codes::QUERY_INTERRUPTED).is_refusal());
        assert!(!DbError::Setup("TLS failed".into()).is_refusal());
    }
}
