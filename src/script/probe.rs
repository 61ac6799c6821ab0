//! Percona's mysqldump opens and closes every dump with a test for RocksDB. It only switches a speed
//! option of the session, but it does so with prepared statements, which would pin the whole dump to
//! one connection.
//!
//! So it is left out, if that is proved harmless: its statements are Percona's to the byte, whole
//! and in order, and nothing else in the script uses their variables. That is known only at the end
//! of the scan. If it turns out false, the input is scanned again with the probe kept.

/// The probe of Percona Server 5.6, that of 5.7 and later, and the trailer of both.
const PROBES: [&[&[u8]]; 3] = [
    &[
        b"/*!50112 SELECT COUNT(*) INTO @is_rocksdb_supported FROM INFORMATION_SCHEMA.SESSION_VARIABLES WHERE VARIABLE_NAME='rocksdb_bulk_load' */",
        b"/*!50112 SET @save_old_rocksdb_bulk_load = IF (@is_rocksdb_supported, 'SET @old_rocksdb_bulk_load = @@rocksdb_bulk_load', 'SET @dummy_old_rocksdb_bulk_load = 0') */",
        b"/*!50112 PREPARE s FROM @save_old_rocksdb_bulk_load */",
        b"/*!50112 EXECUTE s */",
        b"/*!50112 SET @enable_bulk_load = IF (@is_rocksdb_supported, 'SET SESSION rocksdb_bulk_load = 1', 'SET @dummy_rocksdb_bulk_load = 0') */",
        b"/*!50112 PREPARE s FROM @enable_bulk_load */",
        b"/*!50112 EXECUTE s */",
        b"/*!50112 DEALLOCATE PREPARE s */",
    ],
    &[
        b"/*!50717 SELECT COUNT(*) INTO @rocksdb_has_p_s_session_variables FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = 'performance_schema' AND TABLE_NAME = 'session_variables' */",
        br"/*!50717 SET @rocksdb_get_is_supported = IF (@rocksdb_has_p_s_session_variables, 'SELECT COUNT(*) INTO @rocksdb_is_supported FROM performance_schema.session_variables WHERE VARIABLE_NAME=\'rocksdb_bulk_load\'', 'SELECT 0') */",
        b"/*!50717 PREPARE s FROM @rocksdb_get_is_supported */",
        b"/*!50717 EXECUTE s */",
        b"/*!50717 DEALLOCATE PREPARE s */",
        b"/*!50717 SET @rocksdb_enable_bulk_load = IF (@rocksdb_is_supported, 'SET SESSION rocksdb_bulk_load = 1', 'SET @rocksdb_dummy_bulk_load = 0') */",
        b"/*!50717 PREPARE s FROM @rocksdb_enable_bulk_load */",
        b"/*!50717 EXECUTE s */",
        b"/*!50717 DEALLOCATE PREPARE s */",
    ],
    &[
        b"/*!50112 SET @disable_bulk_load = IF (@is_rocksdb_supported, 'SET SESSION rocksdb_bulk_load = @old_rocksdb_bulk_load', 'SET @dummy_rocksdb_bulk_load = 0') */",
        b"/*!50112 PREPARE s FROM @disable_bulk_load */",
        b"/*!50112 EXECUTE s */",
        b"/*!50112 DEALLOCATE PREPARE s */",
    ],
];

/// Every user variable that the probes read or write.
pub const VARIABLES: [&str; 12] = [
    "disable_bulk_load",
    "dummy_old_rocksdb_bulk_load",
    "dummy_rocksdb_bulk_load",
    "enable_bulk_load",
    "is_rocksdb_supported",
    "old_rocksdb_bulk_load",
    "rocksdb_dummy_bulk_load",
    "rocksdb_enable_bulk_load",
    "rocksdb_get_is_supported",
    "rocksdb_has_p_s_session_variables",
    "rocksdb_is_supported",
    "save_old_rocksdb_bulk_load",
];

#[derive(Default)]
pub struct ProbeMatcher {
    /// What must come next, inside a probe.
    due: &'static [&'static [u8]],
    has_matched: bool,
    was_interrupted: bool,
}

impl ProbeMatcher {
    /// Takes every statement of the script, and says whether it belongs to a probe.
    pub fn matches(&mut self, text: &[u8]) -> bool {
        if let Some((next, rest)) = self.due.split_first() {
            if *next == text {
                self.due = rest;
                return true;
            }
            self.was_interrupted = true;
            self.due = &[];
        }
        let Some(probe) = PROBES.iter().find(|probe| probe[0] == text) else {
            return false;
        };
        self.due = &probe[1..];
        self.has_matched = true;
        true
    }

    pub fn has_matched(&self) -> bool {
        self.has_matched
    }

    /// Whether every probe that began went on to its end.
    pub fn all_were_whole(&self) -> bool {
        self.due.is_empty() && !self.was_interrupted
    }
}
