//! Which collations a server lacks, and the closest that it has. Where there is a choice, the padding is kept, since it
//! decides whether `'a'` and `'a '` are one key.

use super::rule::Fidelity;
use crate::sql::dialect::{Dialect, Flavour};

/// The first releases of MariaDB with the `uca1400` collations, with them as its defaults, and with MySQL's names.
const HAS_UCA1400: u32 = 101000;
const DEFAULTS_TO_UCA1400: u32 = 110500;
const HAS_0900: u32 = 110405;
const TIDB_HAS_0900: u32 = 70400;

/// The character sets whose default collation depends on the server.
const UNICODE_SETS: [&str; 6] = ["utf8mb4", "utf8mb3", "utf8", "ucs2", "utf16", "utf32"];

/// Each language as MySQL 8 and as MariaDB spell it.
#[rustfmt::skip]
const LANGUAGES: [(&str, &str); 21] = [
    ("", ""), ("cs_", "czech_"), ("da_", "danish_"), ("de_pb_", "german2_"), ("eo_", "esperanto_"),
    ("es_", "spanish_"), ("es_trad_", "spanish2_"), ("et_", "estonian_"), ("hr_", "croatian_"), ("hu_", "hungarian_"),
    ("is_", "icelandic_"), ("la_", "roman_"), ("lt_", "lithuanian_"), ("lv_", "latvian_"), ("pl_", "polish_"),
    ("ro_", "romanian_"), ("sk_", "slovak_"), ("sl_", "slovenian_"), ("sv_", "swedish_"), ("tr_", "turkish_"),
    ("vi_", "vietnamese_"),
];

#[derive(Debug, PartialEq, Eq)]
pub struct Mapping {
    pub collation: String,
    pub fidelity: Fidelity,
}

fn mapping(charset: &str, rest: &str, fidelity: Fidelity) -> Option<Mapping> {
    Some(Mapping {
        collation: format!("{charset}_{rest}"),
        fidelity,
    })
}

/// What follows the character set in the name of one of the newer Unicode collations.
#[derive(Clone, Copy)]
struct Uca<'a> {
    /// In MariaDB's spelling, with its underscore. It is empty for no language.
    language: &'a str,
    pads: bool,
    /// Such as `ai_ci`.
    sensitivity: &'a str,
}

impl Uca<'_> {
    fn of_mariadb(rest: &str) -> Option<Uca<'_>> {
        // Its order is its own, and what it holds equal is that of the root collation.
        let rest = match rest {
            "general1400_as_ci" => "as_ci",
            _ => rest.strip_prefix("uca1400_")?,
        };
        let (front, sensitivity) = rest.split_at_checked(rest.len().checked_sub("ai_ci".len())?)?;
        let language = front.strip_suffix("nopad_");
        Some(Uca {
            language: language.unwrap_or(front),
            pads: language.is_none(),
            sensitivity,
        })
    }

    fn padding(self) -> &'static str {
        if self.pads { "" } else { "nopad_" }
    }

    /// For a server that has only the collations of MySQL 5.7, which all pad.
    fn older(self, charset: &str, nopad: &str) -> Option<Mapping> {
        match (self.sensitivity, self.language) {
            ("ai_ci", "") => mapping(charset, &format!("unicode_520_{nopad}ci"), Fidelity::Near),
            ("ai_ci", language) => mapping(charset, &format!("{language}ci"), Fidelity::Near),
            ("as_cs", _) => mapping(charset, &format!("{nopad}bin"), Fidelity::Near),
            _ => mapping(charset, &format!("{nopad}bin"), Fidelity::Unsupported),
        }
    }
}

/// Whether MariaDB has this collation of MySQL's only as a name for one of its own, which holds more strings equal.
pub fn is_alias(collation: &str, target: Dialect) -> bool {
    target.flavour == Flavour::MariaDb
        && collation.contains("_0900_a")
        && closest(collation, target).is_none()
}

pub fn charset_of(collation: &str) -> &str {
    collation.split('_').next().unwrap_or_default()
}

/// What a server gives a character set that comes without a collation. `None` where it has no choice.
pub fn default_collation(server: Dialect, charset: &str) -> Option<String> {
    let is_unicode = UNICODE_SETS.contains(&charset);
    let rest = match (server.flavour, server.version) {
        _ if charset == "binary" || charset == "default" => return None,
        (Flavour::TiDb, _) if charset != "gbk" => "bin",
        (Flavour::MySql, 80000..) if charset == "utf8mb4" => "0900_ai_ci",
        (Flavour::MariaDb, DEFAULTS_TO_UCA1400..) if is_unicode => "uca1400_ai_ci",
        _ => match charset {
            "latin1" | "dec8" | "swe7" => "swedish_ci",
            "big5" | "gb2312" | "gbk" | "gb18030" => "chinese_ci",
            "ujis" | "sjis" | "cp932" | "eucjpms" => "japanese_ci",
            "euckr" => "korean_ci",
            "latin5" => "turkish_ci",
            "tis620" => "thai_ci",
            "hp8" => "english_ci",
            _ => "general_ci",
        },
    };
    Some(format!("{charset}_{rest}"))
}

/// `None` if the target has the collation, or if nothing is known of it.
pub fn closest(collation: &str, target: Dialect) -> Option<Mapping> {
    let (charset, rest) = collation.split_once('_')?;
    match target.flavour {
        Flavour::MariaDb => for_mariadb(charset, rest, target.version),
        Flavour::MySql => for_mysql(charset, rest),
        Flavour::TiDb => for_tidb(charset, rest, target.version),
    }
}

fn for_mariadb(charset: &str, rest: &str, version: u32) -> Option<Mapping> {
    let newest = |uca: Uca| {
        if version < HAS_UCA1400 {
            return uca.older(charset, uca.padding());
        }
        let rest = format!(
            "uca1400_{}{}{}",
            uca.language,
            uca.padding(),
            uca.sensitivity
        );
        mapping(charset, &rest, Fidelity::Near)
    };
    match (charset, rest) {
        ("gb18030", "bin") => return mapping("utf8mb4", "bin", Fidelity::Unsupported),
        ("gb18030", _) => return mapping("utf8mb4", "unicode_520_ci", Fidelity::Unsupported),
        (_, "tolower_ci") => return mapping(charset, "general_ci", Fidelity::Near),
        (_, "0900_bin") if version < HAS_0900 => {
            return mapping(charset, "nopad_bin", Fidelity::Exact);
        }
        _ => {}
    }
    let Some((code, sensitivity)) = rest.split_once("0900_") else {
        let first_version = match rest {
            "general1400_as_ci" => DEFAULTS_TO_UCA1400,
            _ => HAS_UCA1400,
        };
        if version >= first_version {
            return None;
        }
        return newest(Uca::of_mariadb(rest)?);
    };
    let language = LANGUAGES.iter().find(|(known, _)| *known == code);
    if language.is_some() && version >= HAS_0900 {
        return None;
    }
    let mut found = newest(Uca {
        language: language.map_or("", |(_, name)| name),
        pads: false,
        sensitivity: sensitivity.trim_end_matches("_ks"),
    })?;
    if language.is_none() {
        found.fidelity = Fidelity::Unsupported;
    }
    Some(found)
}

fn for_mysql(charset: &str, rest: &str) -> Option<Mapping> {
    // Only utf8mb4 has collations that do not pad, or that tell accents apart and not case.
    let is_utf8mb4 = charset == "utf8mb4";
    if let Some(uca) = Uca::of_mariadb(rest) {
        let code = LANGUAGES.iter().find(|(_, name)| *name == uca.language);
        return match (code, uca.sensitivity) {
            (Some((code, _)), "ai_ci" | "as_cs") if is_utf8mb4 && !uca.pads => mapping(
                charset,
                &format!("{code}0900_{}", uca.sensitivity),
                Fidelity::Near,
            ),
            (Some(("", _)), "as_ci") if is_utf8mb4 => {
                mapping(charset, "0900_as_ci", Fidelity::Near)
            }
            _ => uca.older(charset, ""),
        };
    }
    match rest {
        "nopad_bin" if is_utf8mb4 => mapping(charset, "0900_bin", Fidelity::Exact),
        "croatian_mysql561_ci" => mapping(charset, "croatian_ci", Fidelity::Exact),
        "myanmar_ci" | "thai_520_w2" => mapping(charset, "unicode_520_ci", Fidelity::Unsupported),
        _ if !rest.contains("nopad_") => None,
        _ if is_utf8mb4 => mapping(charset, "0900_ai_ci", Fidelity::Near),
        _ => mapping(charset, &rest.replace("nopad_", ""), Fidelity::Near),
    }
}

fn for_tidb(charset: &str, rest: &str, version: u32) -> Option<Mapping> {
    let has_0900 = version >= TIDB_HAS_0900;
    match (charset, rest) {
        ("utf8" | "utf8mb4", "bin" | "general_ci" | "unicode_ci")
        | ("ascii" | "gbk", "bin")
        | ("gbk", "chinese_ci") => return None,
        ("utf8mb4", "0900_ai_ci" | "0900_bin") if has_0900 => return None,
        ("utf8mb3", "bin" | "general_ci" | "unicode_ci") => {
            return mapping("utf8", rest, Fidelity::Exact);
        }
        ("utf8mb4", "nopad_bin") if has_0900 => {
            return mapping(charset, "0900_bin", Fidelity::Exact);
        }
        _ => {}
    }
    let does_not_pad = has_0900 && (rest.contains("nopad_") || rest.contains("0900_"));
    let ignores_case = rest.ends_with("_ci");
    let rest = match (ignores_case, does_not_pad) {
        (true, true) => "0900_ai_ci",
        (true, false) if rest.starts_with("unicode") || rest.contains("00_") => "unicode_ci",
        (true, false) => "general_ci",
        (false, true) => "0900_bin",
        (false, false) => "bin",
    };
    mapping("utf8mb4", rest, Fidelity::Near)
}
