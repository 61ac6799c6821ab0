//! Escapes control characters. A name from a dump could otherwise send commands to the user's terminal.

/// For text that must stay on one line. Line feeds are escaped too.
pub fn one_line(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// For text of several lines. Line feeds are kept.
pub fn lines(text: &str) -> String {
    let lines: Vec<String> = text.split('\n').map(one_line).collect();
    lines.join("\n")
}
