//! Errors from the server or the network, and what each means for the work that met it.

use std::fmt;

use crate::error::{Exit, Problem, ServerError};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DbError {
    Server(ServerError),
    /// The connection broke, or could not be made.
    Network(String),
    /// TLS, a login method or a packet's size: trying again will not help.
    Setup(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorClass {
    Permanent,
    /// Nothing was applied, and it may work next time.
    Conflict,
    /// It may or may not have been applied, and the session may still be at it.
    Unknown,
    /// The server takes no more connections.
    Full,
}

impl DbError {
    pub fn code(&self) -> Option<u16> {
        match self {
            DbError::Server(error) => Some(error.code),
            _ => None,
        }
    }

    pub fn class(&self) -> ErrorClass {
        let DbError::Server(ServerError { code, message }) = self else {
            return if matches!(self, DbError::Network(_)) {
                ErrorClass::Unknown
            } else {
                ErrorClass::Permanent
            };
        };
        match code {
            // Deadlock, lock timeout, a changed definition, Galera not ready; then TiDB's.
            1213 | 1205 | 1412 | 1047 | 3101 | 8005 | 9007 | 8022 | 8027 | 8028 | 9001 | 9003
            | 9004 => ErrorClass::Conflict,
            1105 if message.contains("Information schema is") => ErrorClass::Conflict,
            // Shutdown, network errors seen by the server, KILL, idle timeout; TiKV timeouts.
            1053 | 1158..=1161 | 1184 | 1317 | 1927 | 3169 | 4031 | 9002 | 9005 => {
                ErrorClass::Unknown
            }
            1040 | 1135 | 1203 => ErrorClass::Full,
            1226 if message.contains("max_user_connections") => ErrorClass::Full,
            _ => ErrorClass::Permanent,
        }
    }

    pub fn is_denied_login(&self) -> bool {
        matches!(self.code(), Some(1044 | 1045 | 1130 | 1698))
    }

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
        // The driver's own wording wraps each cause in the name of a Rust type.
        let inner = |error: &dyn fmt::Display| {
            let text = error.to_string();
            let text = text
                .split_once("{ ")
                .map_or(text.as_str(), |(_, rest)| rest.trim_end_matches(" }"));
            text.trim_start_matches("IO error: `")
                .trim_end_matches('\'')
                .to_owned()
        };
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
                DbError::Network(inner(&error))
            }
            IoError(_) | CodecError(_) => match inner(&error) {
                cause if cause.contains("certificate") || cause.contains("received fatal alert") => {
                    DbError::Setup(format!("TLS failed: {cause}"))
                }
                cause if cause.contains("too large") => {
                    DbError::Setup("the statement is larger than max_allowed_packet".into())
                }
                cause => DbError::Network(format!("the connection was lost ({cause})")),
            },
            other => DbError::Setup(inner(&other)),
        }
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
        assert_eq!(class(1062, ""), ErrorClass::Permanent);
    }
}
