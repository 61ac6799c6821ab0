//! The session variables that can be carried from one connection to another.

/// The part of `SET NAMES` that chooses the connection's collation. It is not the same as setting
/// `character_set_connection`, which on MariaDB 11 passes over `character_set_collations`. No variable can have
/// this name, since theirs are read in lower case.
pub const NAMES: &str = "NAMES";

/// Session variables that are plain values: setting one on another connection has the same effect there.
/// Any other pins the rest of the script to one connection.
pub const SETTINGS: &[&str] = &[
    "character_set_client",
    "character_set_results",
    "character_set_connection",
    "collation_connection",
    NAMES,
    "autocommit",
    "sql_mode",
    "time_zone",
    "foreign_key_checks",
    "unique_checks",
    "sql_log_bin",
    "allow_auto_random_explicit_insert",
    "alter_algorithm",
    "binlog_row_image",
    "bulk_insert_buffer_size",
    "check_constraint_checks",
    "default_storage_engine",
    "default_tmp_storage_engine",
    "div_precision_increment",
    "explicit_defaults_for_timestamp",
    "group_concat_max_len",
    "innodb_lock_wait_timeout",
    "innodb_strict_mode",
    "interactive_timeout",
    "lc_messages",
    "lc_time_names",
    "lock_wait_timeout",
    "max_execution_time",
    "max_heap_table_size",
    "max_statement_time",
    "myisam_sort_buffer_size",
    "net_read_timeout",
    "net_write_timeout",
    "note_verbosity",
    "sort_buffer_size",
    "sql_big_selects",
    "sql_notes",
    "sql_quote_show_create",
    "sql_require_primary_key",
    "sql_safe_updates",
    "sql_warnings",
    "storage_engine",
    "system_versioning_insert_history",
    "tmp_table_size",
    "wait_timeout",
    "wsrep_on",
];

/// Whether a bare name that a stored program assigns is likely to be the server's, not a local one.
pub fn is_setting(name: &str) -> bool {
    SETTINGS.contains(&name)
        || name.starts_with("auto_increment_")
        || name.starts_with("sql_")
        || name == "insert_id"
}
