//! The servers' error numbers, named after their own symbols without the `ER_`.
//!
//! A suffix marks a number that has this meaning on one server only. Above 1900 the servers assign numbers
//! independently, so another server may use the same number for something else.

// Connecting and logging in.
pub const CON_COUNT_ERROR: u16 = 1040;
pub const ACCESS_DENIED_ERROR: u16 = 1045;
pub const HOST_NOT_PRIVILEGED: u16 = 1130;
pub const CANT_CREATE_THREAD: u16 = 1135;
pub const TOO_MANY_USER_CONNECTIONS: u16 = 1203;
pub const USER_LIMIT_REACHED: u16 = 1226;
pub const ACCESS_DENIED_NO_PASSWORD_ERROR: u16 = 1698;
pub const SECURE_TRANSPORT_REQUIRED_MYSQL: u16 = 3159;

// A session or a statement that was cut short.
pub const SERVER_SHUTDOWN: u16 = 1053;
pub const NET_READ_ERROR: u16 = 1158;
pub const NET_READ_INTERRUPTED: u16 = 1159;
pub const NET_ERROR_ON_WRITE: u16 = 1160;
pub const NET_WRITE_INTERRUPTED: u16 = 1161;
pub const NEW_ABORTING_CONNECTION: u16 = 1184;
pub const QUERY_INTERRUPTED: u16 = 1317;
pub const CONNECTION_KILLED_MARIADB: u16 = 1927;
pub const SESSION_WAS_KILLED_MYSQL: u16 = 3169;
pub const CLIENT_INTERACTION_TIMEOUT_MYSQL: u16 = 4031;
pub const TIKV_SERVER_TIMEOUT_TIDB: u16 = 9002;
pub const REGION_UNAVAILABLE_TIDB: u16 = 9005;

// Conflicts with other sessions, and a server that is not ready.
/// A Galera node answers with this while it is not ready.
pub const UNKNOWN_COM_ERROR: u16 = 1047;
/// TiDB uses this for many errors; only the message tells them apart.
pub const UNKNOWN_ERROR: u16 = 1105;
pub const LOCK_WAIT_TIMEOUT: u16 = 1205;
pub const LOCK_DEADLOCK: u16 = 1213;
pub const TABLE_DEF_CHANGED: u16 = 1412;
pub const TRANSACTION_ROLLBACK_DURING_COMMIT_MYSQL: u16 = 3101;
pub const WRITE_CONFLICT_IN_TIDB: u16 = 8005;
pub const TXN_RETRYABLE_TIDB: u16 = 8022;
pub const INFO_SCHEMA_EXPIRED_TIDB: u16 = 8027;
pub const INFO_SCHEMA_CHANGED_TIDB: u16 = 8028;
pub const PD_SERVER_TIMEOUT_TIDB: u16 = 9001;
pub const TIKV_SERVER_BUSY_TIDB: u16 = 9003;
pub const RESOLVE_LOCK_TIMEOUT_TIDB: u16 = 9004;
pub const WRITE_CONFLICT_TIDB: u16 = 9007;
pub const TIKV_STORE_LIMIT_TIDB: u16 = 9008;
pub const TIKV_STALE_COMMAND_TIDB: u16 = 9010;
pub const TIKV_MAX_TIMESTAMP_NOT_SYNCED_TIDB: u16 = 9011;

// Privileges, definers and accounts.
pub const DBACCESS_DENIED_ERROR: u16 = 1044;
pub const NONEXISTING_GRANT: u16 = 1141;
pub const TABLEACCESS_DENIED_ERROR: u16 = 1142;
pub const COLUMNACCESS_DENIED_ERROR: u16 = 1143;
pub const NONEXISTING_TABLE_GRANT: u16 = 1147;
pub const SPECIFIC_ACCESS_DENIED_ERROR: u16 = 1227;
/// The server is read-only, or one of its options forbids the statement.
pub const OPTION_PREVENTS_STATEMENT: u16 = 1290;
pub const UNSUPPORTED_PS: u16 = 1295;
pub const PROCACCESS_DENIED_ERROR: u16 = 1370;
pub const CANNOT_USER: u16 = 1396;
pub const NONEXISTING_PROC_GRANT: u16 = 1403;
pub const BINLOG_UNSAFE_ROUTINE: u16 = 1418;
pub const BINLOG_CREATE_ROUTINE_NEED_SUPER: u16 = 1419;
pub const NO_SUCH_USER: u16 = 1449;
pub const WRONG_STRING_LENGTH: u16 = 1470;
pub const CANNOT_USER_REFERENCED_AS_DEFINER_MYSQL: u16 = 4006;

// An object exists already.
pub const DB_CREATE_EXISTS: u16 = 1007;
pub const TABLE_EXISTS_ERROR: u16 = 1050;
pub const UDF_EXISTS: u16 = 1125;
pub const SP_ALREADY_EXISTS: u16 = 1304;
pub const TRG_ALREADY_EXISTS: u16 = 1359;
pub const FOREIGN_SERVER_EXISTS: u16 = 1476;
pub const CREATE_FILEGROUP_FAILED: u16 = 1528;
pub const EVENT_ALREADY_EXISTS: u16 = 1537;
pub const TABLESPACE_EXISTS: u16 = 1813;
pub const PLUGIN_INSTALLED_MARIADB: u16 = 1968;
pub const PLACEMENT_POLICY_EXISTS_TIDB: u16 = 8238;

// An object does not exist, or is of another kind.
/// Despite its name: the database to drop does not exist.
pub const DB_DROP_EXISTS: u16 = 1008;
pub const NO_DB_ERROR: u16 = 1046;
pub const BAD_DB_ERROR: u16 = 1049;
pub const BAD_TABLE_ERROR: u16 = 1051;
pub const NO_SUCH_TABLE: u16 = 1146;
pub const SP_DOES_NOT_EXIST: u16 = 1305;
pub const WRONG_OBJECT: u16 = 1347;
pub const TRG_DOES_NOT_EXIST: u16 = 1360;
pub const FOREIGN_SERVER_DOESNT_EXIST: u16 = 1477;
pub const EVENT_DOES_NOT_EXIST: u16 = 1539;
pub const IT_IS_A_VIEW_MARIADB: u16 = 1965;
pub const TABLESPACE_MISSING_WITH_NAME_MYSQL: u16 = 3510;
pub const UNKNOWN_SEQUENCES_MARIADB: u16 = 4091;
pub const UNKNOWN_VIEW_MARIADB: u16 = 4092;
pub const PLACEMENT_POLICY_NOT_EXISTS_TIDB: u16 = 8239;

// Columns, keys and constraints.
pub const CANT_CREATE_TABLE: u16 = 1005;
pub const DUP_FIELDNAME: u16 = 1060;
pub const DUP_KEYNAME: u16 = 1061;
pub const INVALID_DEFAULT: u16 = 1067;
pub const MULTIPLE_PRI_KEY: u16 = 1068;
pub const TOO_LONG_KEY: u16 = 1071;
pub const KEY_COLUMN_DOES_NOT_EXIST: u16 = 1072;
pub const CANT_DROP_FIELD_OR_KEY: u16 = 1091;
pub const BLOB_CANT_HAVE_DEFAULT: u16 = 1101;
pub const REQUIRES_PRIMARY_KEY: u16 = 1173;
pub const ROW_IS_REFERENCED: u16 = 1217;
pub const ROW_IS_REFERENCED_2: u16 = 1451;
pub const INDEX_COLUMN_TOO_LONG: u16 = 1709;
/// MySQL calls this `ER_FK_DUP_NAME`. MariaDB uses it for checks too.
pub const DUP_CONSTRAINT_NAME: u16 = 1826;
pub const NON_DEFAULT_VALUE_FOR_GENERATED_COLUMN_MYSQL: u16 = 3105;
pub const FK_CANNOT_DROP_PARENT_MYSQL: u16 = 3730;
pub const TABLE_WITHOUT_PK_MYSQL: u16 = 3750;
pub const CHECK_CONSTRAINT_NOT_FOUND_MYSQL: u16 = 3821;
pub const CHECK_CONSTRAINT_DUP_NAME_MYSQL: u16 = 3822;
pub const CONSTRAINT_NOT_FOUND_MYSQL: u16 = 3940;
pub const FK_NO_UNIQUE_INDEX_PARENT_MYSQL: u16 = 6125;

// A table's files are missing or unreadable.
/// From the servers' file library; it has no `ER_` symbol.
pub const EE_FILENOTFOUND: u16 = 29;
/// The storage engine's "Incorrect file format"; it has no `ER_` symbol.
pub const HA_ERR_NOT_A_TABLE: u16 = 130;
pub const FILE_NOT_FOUND: u16 = 1017;
pub const NOT_FORM_FILE: u16 = 1033;
pub const NOT_KEYFILE: u16 = 1034;
pub const TABLESPACE_MISSING: u16 = 1812;
pub const NO_SUCH_TABLE_IN_ENGINE_MARIADB: u16 = 1932;

// Statements and rows that the server does not accept.
pub const DUP_ENTRY: u16 = 1062;
pub const PARSE_ERROR: u16 = 1064;
pub const UNKNOWN_CHARACTER_SET: u16 = 1115;
pub const NOT_ALLOWED_COMMAND: u16 = 1148;
pub const SYNTAX_ERROR: u16 = 1149;
pub const UNKNOWN_SYSTEM_VARIABLE: u16 = 1193;
pub const WRONG_USAGE: u16 = 1221;
pub const INCORRECT_GLOBAL_LOCAL_VAR: u16 = 1238;
pub const COLLATION_CHARSET_MISMATCH: u16 = 1253;
pub const UNKNOWN_COLLATION: u16 = 1273;
pub const ILLEGAL_VALUE_FOR_TYPE: u16 = 1367;
pub const ILLEGAL_USER_VAR_MYSQL: u16 = 3061;
pub const INVALID_JSON_CHARSET_MYSQL: u16 = 3144;
pub const CLIENT_LOCAL_FILES_DISABLED_MYSQL: u16 = 3948;
pub const LOAD_INFILE_CAPABILITY_DISABLED_MARIADB: u16 = 4166;

// Limits on size and space.
pub const CANT_CREATE_FILE: u16 = 1004;
pub const DISK_FULL: u16 = 1021;
pub const GET_ERRNO: u16 = 1030;
pub const TOO_LONG_IDENT: u16 = 1059;
pub const WRONG_TABLE_NAME: u16 = 1103;
pub const RECORD_FILE_FULL: u16 = 1114;
pub const TOO_BIG_ROWSIZE: u16 = 1118;
pub const NET_PACKET_TOO_LARGE: u16 = 1153;
pub const TRANS_CACHE_FULL: u16 = 1197;
pub const WARN_ALLOWED_PACKET_OVERFLOWED: u16 = 1301;
pub const STATEMENT_TIMEOUT_MARIADB: u16 = 1969;
/// Group Replication gives this for a transaction over its size limit.
pub const RUN_HOOK_ERROR_MYSQL: u16 = 3100;
pub const TXN_TOO_LARGE_TIDB: u16 = 8004;
pub const ENTRY_TOO_LARGE_TIDB: u16 = 8025;

// Warnings and notes.
/// InnoDB is rebuilding a table to add a full-text index.
pub const HA_ERR_WRONG_INDEX: u16 = 124;
/// InnoDB has kept a definition whose longest rows would not fit.
pub const HA_ERR_TOO_BIG_ROW: u16 = 139;
pub const AUTO_CONVERT: u16 = 1246;
pub const WARN_DATA_OUT_OF_RANGE: u16 = 1264;
pub const WARN_DATA_TRUNCATED: u16 = 1265;
pub const WARN_DEPRECATED_SYNTAX: u16 = 1287;
pub const TRUNCATED_WRONG_VALUE: u16 = 1292;
/// A literal holds bytes that are no text, as a dump's BLOBs do.
pub const INVALID_CHARACTER_STRING: u16 = 1300;
pub const SP_FETCH_NO_DATA: u16 = 1329;
pub const VIEW_INVALID: u16 = 1356;
pub const NO_DEFAULT_FOR_FIELD: u16 = 1364;
pub const TRUNCATED_WRONG_VALUE_FOR_FIELD: u16 = 1366;
pub const EVENT_EXEC_TIME_IN_THE_PAST: u16 = 1544;
pub const EVENT_CANNOT_CREATE_IN_THE_PAST: u16 = 1588;
pub const EVENT_CANNOT_ALTER_IN_THE_PAST: u16 = 1589;
pub const BINLOG_UNSAFE_STATEMENT: u16 = 1592;
pub const SIGNAL_WARN: u16 = 1642;
pub const WARN_DEPRECATED_SYNTAX_NO_REPLACEMENT: u16 = 1681;
pub const DUP_INDEX: u16 = 1831;
/// mariadb-dump writes out the values of generated columns, which the server then works out again.
pub const WARNING_NON_DEFAULT_VALUE_FOR_GENERATED_COLUMN_MARIADB: u16 = 1906;
/// A spatial index on a column without an SRID is kept, and not used.
pub const WARN_USELESS_SPATIAL_INDEX_MYSQL: u16 = 3674;
/// Not an error: where the numbers begin that MySQL has added since 5.6.
pub const FIRST_SINCE_MYSQL_5_7: u16 = 3000;

// Replication.
pub const SLAVE_MUST_STOP: u16 = 1198;
pub const MASTER_INFO: u16 = 1201;
pub const CANT_SET_GTID_PURGED_WHEN_GTID_EXECUTED_IS_NOT_EMPTY: u16 = 1840;
pub const REPLICA_CHANNEL_IO_THREAD_MUST_STOP: u16 = 3021;
pub const REPLICA_CHANNEL_MUST_STOP_MYSQL: u16 = 3081;
pub const CANT_SET_GTID_PURGED_DUE_SETS_CONSTRAINTS_MYSQL: u16 = 3546;

/// The database, table, view, sequence, routine, trigger or event that a DROP names is not there. When a
/// DROP is repeated, these mean that the earlier attempt took effect.
pub const OBJECT_IS_GONE: &[u16] = &[
    DB_DROP_EXISTS,
    BAD_TABLE_ERROR,
    NO_SUCH_TABLE,
    SP_DOES_NOT_EXIST,
    WRONG_OBJECT,
    TRG_DOES_NOT_EXIST,
    EVENT_DOES_NOT_EXIST,
    IT_IS_A_VIEW_MARIADB,
    UNKNOWN_SEQUENCES_MARIADB,
    UNKNOWN_VIEW_MARIADB,
];

/// What an administrative statement meets when it runs for the second time: its account, grant, plugin,
/// tablespace or replication state has been made or removed already.
pub const DONE_ALREADY: &[u16] = &[
    UDF_EXISTS,
    NONEXISTING_GRANT,
    NONEXISTING_TABLE_GRANT,
    SLAVE_MUST_STOP,
    MASTER_INFO,
    SP_DOES_NOT_EXIST,
    CANNOT_USER,
    NONEXISTING_PROC_GRANT,
    FOREIGN_SERVER_EXISTS,
    FOREIGN_SERVER_DOESNT_EXIST,
    CREATE_FILEGROUP_FAILED,
    EVENT_DOES_NOT_EXIST,
    TABLESPACE_EXISTS,
    CANT_SET_GTID_PURGED_WHEN_GTID_EXECUTED_IS_NOT_EMPTY,
    PLUGIN_INSTALLED_MARIADB,
    REPLICA_CHANNEL_IO_THREAD_MUST_STOP,
    REPLICA_CHANNEL_MUST_STOP_MYSQL,
    TABLESPACE_MISSING_WITH_NAME_MYSQL,
    CANT_SET_GTID_PURGED_DUE_SETS_CONSTRAINTS_MYSQL,
    PLACEMENT_POLICY_EXISTS_TIDB,
    PLACEMENT_POLICY_NOT_EXISTS_TIDB,
];

/// A foreign key points to the table that is to be dropped.
pub const PARENT_IS_REFERENCED: &[u16] = &[
    ROW_IS_REFERENCED,
    ROW_IS_REFERENCED_2,
    FK_CANNOT_DROP_PARENT_MYSQL,
];

/// The account lacks a privilege on a database, or on something in it.
pub const LACK_OF_RIGHTS: &[u16] = &[
    DBACCESS_DENIED_ERROR,
    TABLEACCESS_DENIED_ERROR,
    COLUMNACCESS_DENIED_ERROR,
    PROCACCESS_DENIED_ERROR,
];

/// A table's files are missing or unreadable, as after a crash during a CREATE TABLE that is not atomic.
pub const HALF_MADE_TABLE: &[u16] = &[
    EE_FILENOTFOUND,
    HA_ERR_NOT_A_TABLE,
    FILE_NOT_FOUND,
    NOT_FORM_FILE,
    NOT_KEYFILE,
    TABLESPACE_MISSING,
    NO_SUCH_TABLE_IN_ENGINE_MARIADB,
];

/// The column, key, primary key, foreign key or check that an ALTER TABLE adds is there already, or the one
/// that it drops is gone.
pub const ALTERED_ALREADY: &[u16] = &[
    DUP_FIELDNAME,
    DUP_KEYNAME,
    MULTIPLE_PRI_KEY,
    CANT_DROP_FIELD_OR_KEY,
    DUP_CONSTRAINT_NAME,
    CHECK_CONSTRAINT_NOT_FOUND_MYSQL,
    CHECK_CONSTRAINT_DUP_NAME_MYSQL,
    CONSTRAINT_NOT_FOUND_MYSQL,
];

/// Beside a syntax error, `PREPARE` gives these only for a `SET` that the server would refuse to run too.
pub const INVALID_SET: &[u16] = &[
    UNKNOWN_SYSTEM_VARIABLE,
    INCORRECT_GLOBAL_LOCAL_VAR,
    COLLATION_CHARSET_MISMATCH,
    ILLEGAL_VALUE_FOR_TYPE,
    ILLEGAL_USER_VAR_MYSQL,
];

/// A transaction has outgrown the binary log's cache, or a cluster's limit.
pub const TRANSACTION_TOO_LARGE: &[u16] =
    &[TRANS_CACHE_FULL, RUN_HOOK_ERROR_MYSQL, TXN_TOO_LARGE_TIDB];

/// These are about the account, the server's state or the names in a statement. So they do not show that the
/// server would refuse the same definition under another name, or at another time.
pub const NOT_ABOUT_DEFINITION: &[u16] = &[
    CANT_CREATE_FILE,
    DISK_FULL,
    GET_ERRNO,
    DBACCESS_DENIED_ERROR,
    ACCESS_DENIED_ERROR,
    NO_DB_ERROR,
    BAD_DB_ERROR,
    TABLE_EXISTS_ERROR,
    TOO_LONG_IDENT,
    RECORD_FILE_FULL,
    TABLEACCESS_DENIED_ERROR,
    COLUMNACCESS_DENIED_ERROR,
    NO_SUCH_TABLE,
    USER_LIMIT_REACHED,
    SPECIFIC_ACCESS_DENIED_ERROR,
    OPTION_PREVENTS_STATEMENT,
    SP_DOES_NOT_EXIST,
    DUP_CONSTRAINT_NAME,
    STATEMENT_TIMEOUT_MARIADB,
    CHECK_CONSTRAINT_NOT_FOUND_MYSQL,
    CHECK_CONSTRAINT_DUP_NAME_MYSQL,
    CONSTRAINT_NOT_FOUND_MYSQL,
];

/// After these warnings the server holds just what the statement says.
pub const HARMLESS_WARNINGS: &[u16] = &[
    HA_ERR_WRONG_INDEX,
    HA_ERR_TOO_BIG_ROW,
    DB_CREATE_EXISTS,
    TABLE_EXISTS_ERROR,
    WARN_DEPRECATED_SYNTAX,
    SP_ALREADY_EXISTS,
    SP_FETCH_NO_DATA,
    VIEW_INVALID,
    NO_SUCH_USER,
    BINLOG_UNSAFE_STATEMENT,
    SIGNAL_WARN,
    WARN_DEPRECATED_SYNTAX_NO_REPLACEMENT,
    DUP_INDEX,
    WARNING_NON_DEFAULT_VALUE_FOR_GENERATED_COLUMN_MARIADB,
    WARN_USELESS_SPATIAL_INDEX_MYSQL,
];

/// With only a note, the server rounds or cuts a value, shortens a key, gives a column another type, or
/// disables or drops an event whose time has passed.
pub const NOTES_OF_CHANGE: &[u16] = &[
    TOO_LONG_KEY,
    AUTO_CONVERT,
    WARN_DATA_OUT_OF_RANGE,
    WARN_DATA_TRUNCATED,
    TRUNCATED_WRONG_VALUE,
    TRUNCATED_WRONG_VALUE_FOR_FIELD,
    EVENT_EXEC_TIME_IN_THE_PAST,
    EVENT_CANNOT_CREATE_IN_THE_PAST,
    EVENT_CANNOT_ALTER_IN_THE_PAST,
];

/// The server lacks space, or one of its settings stands in the way. Nothing is wrong with the dump.
pub const CURED_ON_SERVER: &[u16] = &[
    CANT_CREATE_FILE,
    DISK_FULL,
    RECORD_FILE_FULL,
    NOT_ALLOWED_COMMAND,
    NET_PACKET_TOO_LARGE,
    TRANS_CACHE_FULL,
    USER_LIMIT_REACHED,
    OPTION_PREVENTS_STATEMENT,
    BINLOG_CREATE_ROUTINE_NEED_SUPER,
    STATEMENT_TIMEOUT_MARIADB,
    CLIENT_LOCAL_FILES_DISABLED_MYSQL,
    LOAD_INFILE_CAPABILITY_DISABLED_MARIADB,
    TXN_TOO_LARGE_TIDB,
    ENTRY_TOO_LARGE_TIDB,
];

/// TiDB can give these before any statement of a packet has run.
pub const FROM_PARSER: &[u16] = &[
    PARSE_ERROR,
    UNKNOWN_CHARACTER_SET,
    SYNTAX_ERROR,
    WRONG_USAGE,
    COLLATION_CHARSET_MISMATCH,
    UNKNOWN_COLLATION,
    ILLEGAL_VALUE_FOR_TYPE,
];
