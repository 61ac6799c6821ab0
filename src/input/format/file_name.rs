//! What the name of a file in a directory says about it.

/// What a file holds according to the dumpers' naming, in the order of loading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Tablespaces and placement policies.
    Server,
    Database,
    Sequence,
    Table,
    SqlRows,
    CsvRows,
    /// Routines come before views, which may call them.
    Routines,
    View,
    Triggers,
}

impl Role {
    pub fn holds_rows(self) -> bool {
        matches!(self, Role::SqlRows | Role::CsvRows)
    }
}

/// The first match counts, so the bare `.sql` comes after all that end in it.
const SUFFIXES: [(&str, Role); 10] = [
    ("-schema-create-tablespace.sql", Role::Server),
    ("-placement-policy-create.sql", Role::Server),
    ("-schema-create.sql", Role::Database),
    ("-schema-sequence.sql", Role::Sequence),
    ("-schema-post.sql", Role::Routines),
    ("-schema-view.sql", Role::View),
    ("-schema-triggers.sql", Role::Triggers),
    ("-schema.sql", Role::Table),
    (".sql", Role::SqlRows),
    (".csv", Role::CsvRows),
];

/// Splits a name into its stem and the role that its suffix gives. Other files have no role.
pub fn split_suffix(name: &str) -> Option<(&str, Role)> {
    let lowercase_name = name.to_ascii_lowercase();
    for (suffix, role) in SUFFIXES {
        if lowercase_name.ends_with(suffix) {
            return Some((&name[..name.len() - suffix.len()], role));
        }
    }
    None
}

/// Undoes the `%XX` with which Dumpling writes special characters in file names.
pub fn unescape(name: &str) -> String {
    match percent_encoding::percent_decode_str(name).decode_utf8() {
        Ok(decoded) => decoded.into_owned(),
        Err(_) => name.to_owned(),
    }
}

/// A key that sorts `2.sql` before `10.sql`. Each number loses its leading zeros and gets its length in
/// front. The name itself follows, to order names that differ only in such zeros.
pub fn natural_sort_key(name: &str) -> Vec<u8> {
    let mut key = Vec::new();
    let runs = name
        .as_bytes()
        .chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit());
    for run in runs {
        let leading_zeros = run.iter().take_while(|&&byte| byte == b'0').count();
        let significant = &run[leading_zeros..];
        if run[0].is_ascii_digit() {
            key.extend([b'0', significant.len() as u8]);
        }
        key.extend(significant);
    }
    key.push(0);
    key.extend(name.as_bytes());
    key
}

#[cfg(test)]
mod tests {
    use super::natural_sort_key;

    #[test]
    fn numbers_in_names_sort_by_value() {
        let mut names = [
            "10_b.sql",
            "V1.10.sql",
            "2_a.sql",
            "V1.9.sql",
            "002_b.sql",
            "a.sql",
        ];
        names.sort_by_key(|name| natural_sort_key(name));
        assert_eq!(
            names,
            [
                "2_a.sql",
                "002_b.sql",
                "10_b.sql",
                "V1.9.sql",
                "V1.10.sql",
                "a.sql"
            ]
        );
    }
}
