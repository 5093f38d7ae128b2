//! Quotes words for the commands that messages print, so that they can be pasted into a shell as they are.

pub fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:,+@=".contains(c);
    if !word.is_empty() && !word.starts_with('=') && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_shell_reads_back_each_word() {
        for word in ["a::b", "", "two words", "it's", "$HOME", "`id`", "a;b", "*", "~", "é\\\"\n!"] {
            let script = format!("printf %s {}", super::quote(word));
            let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), word);
        }
    }
}
