//! The syntax of one `key = value` line of an option file.

pub struct OptionLine {
    /// In lower case, with dashes, and without `loose-`.
    pub key: String,
    /// The key began with `loose-`, which tells a program that lacks the option to say nothing.
    pub is_loose: bool,
    /// Without quotes and escapes. `None` if the line has no equals sign.
    pub value: Option<String>,
}

impl OptionLine {
    pub fn parse(line: &str) -> OptionLine {
        let mut key = without_comment(line);
        let mut value = None;
        if let Some((before, after)) = key.split_once('=') {
            key = before;
            value = Some(unescape(without_quotes(after.trim())));
        }
        let key = key.trim().to_lowercase().replace('_', "-");
        OptionLine {
            key: key.strip_prefix("loose-").unwrap_or(&key).to_owned(),
            is_loose: key.starts_with("loose-"),
            value,
        }
    }
}

/// A `#` starts a comment unless it is inside quotes.
fn without_comment(line: &str) -> &str {
    let mut open_quote = None;
    let mut characters = line.char_indices();
    while let Some((offset, character)) = characters.next() {
        if open_quote.is_none() {
            match character {
                '#' => return &line[..offset],
                '\'' | '"' => open_quote = Some(character),
                _ => {}
            }
        } else if character == '\\' {
            characters.next();
        } else if open_quote == Some(character) {
            open_quote = None;
        }
    }
    line
}

fn without_quotes(value: &str) -> &str {
    for quote in ['\'', '"'] {
        if let Some(rest) = value.strip_prefix(quote)
            && let Some(inner) = rest.strip_suffix(quote)
        {
            return inner;
        }
    }
    value
}

/// A backslash that starts no known escape stays, as it does for the client.
fn unescape(value: &str) -> String {
    let mut text = String::new();
    let mut characters = value.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            text.push(character);
            continue;
        }
        match characters.next() {
            Some('n') => text.push('\n'),
            Some('t') => text.push('\t'),
            Some('r') => text.push('\r'),
            Some('b') => text.push('\x08'),
            Some('s') => text.push(' '),
            Some(escaped @ ('\\' | '\'' | '"')) => text.push(escaped),
            Some(other) => text.extend(['\\', other]),
            None => text.push('\\'),
        }
    }
    text
}
