//! Parses an env file. Where its writer could have meant either of two values, it is refused.

use std::collections::HashMap;

/// A few lines that each double a value would otherwise fill the memory.
const MAX_SUBSTITUTED_BYTES: usize = 16 << 20;

/// It holds none of the file's text, since any of that may be a secret.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {fault}")]
pub(crate) struct EnvFileError {
    /// Where the faulty entry starts, from 1.
    pub line: usize,
    pub fault: Fault,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("expected NAME=value")]
    NotAnEntry,
    #[error("the value has a space outside quotes")]
    Space,
    #[error("the value has a quote that may or may not be meant as a part of it")]
    StrayQuote,
    #[error("the value's quote is never closed")]
    UnclosedQuote,
    #[error("the value has a backslash that may or may not be meant as an escape")]
    Backslash,
    #[error("the value has a `$` before a name that is not defined")]
    Undefined,
    #[error("the value has a `$$`, or a `${{` that is not `${{NAME}}` or `${{NAME:-default}}`")]
    Dollar,
    #[error("substitutions add up to more than the limit of 16 MiB")]
    TooLarge,
}

impl Fault {
    /// What the operator can do about it.
    pub fn hint(self) -> &'static str {
        match self {
            Self::NotAnEntry => "a name has letters, digits and `_`; a comment starts with `#`",
            Self::Undefined => {
                "put the value in single quotes to keep it as it is, or define the variable first, \
                 or write ${NAME:-} if it may be empty"
            }
            Self::TooLarge => "look for a variable that is made from itself many times",
            _ => r"put the value in single quotes to keep it as it is; in them, write ' as '\''",
        }
    }
}

/// The file's variables. `$NAME` is looked up in `environment`, and then in the lines above.
pub(crate) fn parse(
    text: &str,
    environment: &dyn Fn(&str) -> Option<String>,
) -> Result<HashMap<String, String>, EnvFileError> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let mut parser =
        Parser { rest: &text, environment, variables: HashMap::new(), substituted_bytes: 0 };
    loop {
        parser.rest = parser.rest.trim_start();
        let start = text.len() - parser.rest.len();
        if parser.rest.is_empty() {
            return Ok(parser.variables);
        } else if parser.rest.starts_with('#') {
            parser.take_while(|c| c != '\n');
        } else if let Err(fault) = parser.entry() {
            return Err(EnvFileError { line: text[..start].matches('\n').count() + 1, fault });
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
    environment: &'a dyn Fn(&str) -> Option<String>,
    variables: HashMap<String, String>,
    substituted_bytes: usize,
}

/// A stretch of a value, as it is written.
enum Part<'a> {
    /// With its quotes.
    Quoted(&'a str),
    Plain(&'a str),
    /// An escape or a substitution, outside quotes.
    Replaced,
}

impl<'a> Parser<'a> {
    fn entry(&mut self) -> Result<(), Fault> {
        let mut name = self.name();
        self.take_while(is_blank);
        if name == "export" && !self.rest.starts_with('=') {
            name = self.name();
            self.take_while(is_blank);
        }
        if !name.starts_with(starts_name) || !self.take("=") {
            return Err(Fault::NotAnEntry);
        }
        let mut value = String::new();
        if !self.is_at_end_of_entry() && !self.is_at_remark() {
            self.take_while(is_blank);
            value = self.value()?;
        }
        self.take_while(|c| c != '\n');
        self.variables.insert(name.into(), value);
        Ok(())
    }

    fn name(&mut self) -> &'a str {
        self.take_while(|c| continues_name(c) || c == '.')
    }

    fn is_at_end_of_entry(&self) -> bool {
        ends_entry(self.rest)
    }

    /// Whether a `#` straight after the `=` starts a comment. One word, such as `#fff`, is a value.
    fn is_at_remark(&self) -> bool {
        let mut words = self.rest.lines().next().unwrap_or_default().split_whitespace();
        match (words.next(), words.next()) {
            (Some("#"), _) => true,
            (Some(first), Some(second)) => first.starts_with('#') && !second.starts_with('#'),
            _ => false,
        }
    }

    /// Its parts are joined, as in a shell.
    fn value(&mut self) -> Result<String, Fault> {
        let (mut value, mut parts) = (String::new(), Vec::new());
        while !self.is_at_end_of_entry() {
            let start = self.rest;
            if self.take("'") || self.take("\"") {
                let is_single = start.starts_with('\'');
                value += &if is_single {
                    self.single_quoted()?
                } else {
                    self.double_quoted(parts.is_empty())?
                };
                parts.push(Part::Quoted(&start[..start.len() - self.rest.len()]));
            } else if self.take("$") {
                // A line that only passes a variable on loses nothing while that is unset.
                let only_passes_on = parts.is_empty() && self.is_last_reference("");
                value += &self.after_dollar(only_passes_on)?;
                parts.push(Part::Replaced);
            } else if self.take("\\") {
                // `\n` is no escape here, since `C:\new` is as likely.
                value.push(self.escaped()?);
                parts.push(Part::Replaced);
            } else if self.rest.starts_with([' ', '\t']) {
                return Err(Fault::Space);
            } else {
                let mut text = self.take_while(|c| !"'\"$\\ \t\n".contains(c));
                if self.is_at_end_of_entry() {
                    text = text.trim_end();
                }
                value += text;
                parts.push(Part::Plain(text));
            }
        }
        if has_stray_quote(&parts) { Err(Fault::StrayQuote) } else { Ok(value) }
    }

    /// Whether the entry ends with the `{NAME}` that comes next, and then `closing`.
    fn is_last_reference(&self, closing: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix('{') else { return false };
        let rest = rest.trim_start_matches(continues_name).strip_prefix('}');
        rest.and_then(|rest| rest.strip_prefix(closing)).is_some_and(ends_entry)
    }

    fn single_quoted(&mut self) -> Result<String, Fault> {
        let text = self.take_while(|c| c != '\'');
        if self.take("'") { Ok(text.into()) } else { Err(Fault::UnclosedQuote) }
    }

    fn double_quoted(&mut self, is_first: bool) -> Result<String, Fault> {
        let mut value = String::new();
        loop {
            match self.take_char().ok_or(Fault::UnclosedQuote)? {
                '"' => return Ok(value),
                '$' => {
                    let only_passes_on =
                        is_first && value.is_empty() && self.is_last_reference("\"");
                    value += &self.after_dollar(only_passes_on)?;
                }
                '\\' if self.take("n") => value.push('\n'),
                '\\' => value.push(self.escaped()?),
                other => value.push(other),
            }
        }
    }

    fn escaped(&mut self) -> Result<char, Fault> {
        self.take_char().filter(|c| r#"$"'\ "#.contains(*c)).ok_or(Fault::Backslash)
    }

    /// What a `$` and the name after it stand for. With no name, it is a dollar sign.
    fn after_dollar(&mut self, may_be_unset: bool) -> Result<String, Fault> {
        let value = if self.take("{") {
            self.braced(may_be_unset)?
        } else if self.rest.starts_with('$') {
            return Err(Fault::Dollar);
        } else {
            let name = self.take_while(continues_name);
            // Shells export `_`, as the path of the program that they run.
            if !name.starts_with(starts_name) || name == "_" {
                return Ok(format!("${name}"));
            }
            self.look_up(name).ok_or(Fault::Undefined)? + self.take_end_of_name()
        };
        self.substituted_bytes += value.len();
        if self.substituted_bytes > MAX_SUBSTITUTED_BYTES {
            return Err(Fault::TooLarge);
        }
        Ok(value)
    }

    /// A space or a backslash that ends a `$NAME` is text, as in `$USER here` or `$HOME\tools`.
    fn take_end_of_name(&mut self) -> &'a str {
        let is_text = match self.rest.as_bytes() {
            [b' ', ..] => !self.is_at_end_of_entry(),
            [b'\\', next, ..] => next.is_ascii_alphanumeric() && *next != b'n',
            _ => false,
        };
        let taken;
        (taken, self.rest) = self.rest.split_at(is_text.into());
        taken
    }

    fn braced(&mut self, may_be_unset: bool) -> Result<String, Fault> {
        let (name, mut default) = (self.name(), None);
        if self.take(":-") {
            default = Some(self.take_while(|c| !"}$\\'\"\n".contains(c)));
        }
        if !name.starts_with(starts_name) || !self.take("}") {
            return Err(Fault::Dollar);
        }
        match (self.look_up(name), default) {
            (Some(value), Some(default)) if value.is_empty() => Ok(default.into()),
            (Some(value), _) => Ok(value),
            (None, Some(default)) => Ok(default.into()),
            (None, None) if may_be_unset => Ok(String::new()),
            (None, None) => Err(Fault::Undefined),
        }
    }

    /// As for a policy's variables, an empty one in the environment gives way to the file's.
    fn look_up(&self, name: &str) -> Option<String> {
        match (self.environment)(name) {
            Some(value) if !value.is_empty() => Some(value),
            empty_or_unset => self.variables.get(name).cloned().or(empty_or_unset),
        }
    }

    /// Moves past `text`, if it comes next.
    fn take(&mut self, text: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(text) else { return false };
        self.rest = rest;
        true
    }

    fn take_char(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn take_while(&mut self, accepts: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|c| !accepts(c)).unwrap_or(self.rest.len());
        let taken;
        (taken, self.rest) = self.rest.split_at(end);
        taken
    }
}

/// Whether only blanks are left on the line, or blanks and then a comment.
fn ends_entry(rest: &str) -> bool {
    let next = rest.trim_start_matches(is_blank);
    let is_comment = next.starts_with('#') && next.len() < rest.len();
    next.is_empty() || next.starts_with('\n') || is_comment
}

/// Whether joining the parts would drop quotes that look like content: `'it''s'`, `pa"ss"word`,
/// `{"a b":1}` or `"say "hi" now"`.
fn has_stray_quote(parts: &[Part<'_>]) -> bool {
    let has_plain = parts.iter().any(|part| matches!(part, Part::Plain(_)));
    let has_quoted = parts.iter().any(|part| matches!(part, Part::Quoted(_)));
    let needs_quotes = |c: char| c.is_whitespace() || r#"$"'\#&;|<>()*"#.contains(c);
    (0..parts.len()).any(|index| match parts[index..] {
        [Part::Quoted(one), Part::Quoted(next), ..] if one[..1] == next[..1] => true,
        [Part::Quoted(_), Part::Plain(word), Part::Quoted(_), ..]
            if word.starts_with(char::is_alphanumeric) =>
        {
            true
        }
        [Part::Quoted(_), Part::Plain(path), ..] if path.starts_with('/') => false,
        [Part::Quoted(text), ..] => has_plain && !text[1..text.len() - 1].contains(needs_quotes),
        [Part::Plain(text), ..] => has_quoted && text.contains(['{', '[', '#']),
        _ => false,
    })
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() && c != '\n'
}

fn starts_name(c: char) -> bool {
    c.is_ascii_alphabetic() || c == '_'
}

fn continues_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The value of `V`, where `entry` is the third line of a file.
    fn value_of(entry: &str) -> Result<String, EnvFileError> {
        let environment = |name: &str| match name {
            "HOST" => Some("shell".into()),
            "BLANK" | "API_KEY" => Some(String::new()),
            "_" => Some("/bin/toolcell".into()),
            _ => None,
        };
        let text = format!("\u{feff}HOST=file\r\nAPI_KEY=key\r{entry}\n# It's over.");
        Ok(parse(&text, &environment)?["V"].clone())
    }

    #[test]
    fn values_arrive_whole() {
        for (entry, value) in [
            ("V=", ""),
            ("V= # none", ""),
            ("  export\tV = a=b== \u{a0}", "a=b=="),
            ("export=1\nV=$export", "1"),
            ("V=1\nV=${V}2", "12"),
            ("V=#fff", "#fff"),
            ("V=#fff # white", "#fff"),
            ("V=# none", ""),
            ("V=$HOST here", "shell here"),
            ("V=$HOST # here", "shell"),
            ("V=\"$HOST #1 \"", "shell #1 "),
            (r"V=$HOST\tools", r"shell\tools"),
            ("V=#fill this in", ""),
            ("V=山田\u{3000}太郎\u{3000}", "山田\u{3000}太郎"),
            (r"V=C:\\new\\dir", r"C:\new\dir"),
            ("V=${NONE} # passed on", ""),
            ("V=\"${NONE}\"", ""),
            (r#"V="${HOST}"/a/"${HOST}""#, "shell/a/shell"),
            (r#"V="https://a.test"/v1"#, "https://a.test/v1"),
            (r#"V=--name="a b""#, "--name=a b"),
            (r#"V='a'"b"${HOST}"#, "abshell"),
            ("V=a#b  # it's a comment", "a#b"),
            ("V=abc$", "abc$"),
            ("V=$5$!$_", "$5$!$_"),
            ("V=$HOST/$API_KEY.${HOST}_x$BLANK", "shell/key.shell_x"),
            ("V=\"$HOST\"", "shell"),
            ("V=${NONE:-a b}${BLANK:-c}${HOST:-d}", "a bcshell"),
            (r"V=abc\$def\ g", "abc$def g"),
            (r#"V="a\nb \\ \" \$x ' # 茶""#, "a\nb \\ \" $x ' # 茶"),
            (r#"V='abc$def \n " # C:\'"#, r#"abc$def \n " # C:\"#),
            (r#"V='it'\''s'"'"''"#, "it's'"),
            ("V='one\r\n# two'", "one\n# two"),
        ] {
            assert_eq!(value_of(entry).as_deref(), Ok(value), "{entry}");
        }
    }

    #[test]
    fn what_could_be_misread_is_refused_with_its_line() {
        for (entry, fault) in [
            ("V", Fault::NotAnEntry),
            ("1V=a", Fault::NotAnEntry),
            ("V=two words", Fault::Space),
            ("V=abc$def1234", Fault::Undefined),
            ("V=\"abc${def}\"", Fault::Undefined),
            ("V=$def1234", Fault::Undefined),
            ("V=${NONE}/bin", Fault::Undefined),
            ("V=$HOST_NAME", Fault::Undefined),
            ("V=$LATER\nLATER=1", Fault::Undefined),
            ("V=pa$$HOST", Fault::Dollar),
            ("V=${HOST", Fault::Dollar),
            ("V=${}", Fault::Dollar),
            ("V=${NONE:-$HOST}", Fault::Dollar),
            (r#"V={"a":1}"#, Fault::StrayQuote),
            (r#"V="{"a":1}""#, Fault::StrayQuote),
            ("V='it''s'", Fault::StrayQuote),
            (r#"V=pa"ss"word"#, Fault::StrayQuote),
            (r#"V=["a b"]"#, Fault::StrayQuote),
            (r#"V="say "hi" now""#, Fault::StrayQuote),
            ("V='a b'#remark", Fault::StrayQuote),
            ("V=\"open", Fault::UnclosedQuote),
            (r"V=C:\new", Fault::Backslash),
            (r"V=\\server\share", Fault::Backslash),
            (r"V=end\", Fault::Backslash),
            (r#"V="C:\temp""#, Fault::Backslash),
        ] {
            assert_eq!(value_of(entry), Err(EnvFileError { line: 3, fault }), "{entry}");
        }
    }

    #[test]
    fn substitution_is_bounded() {
        let doubling = format!("V=ab\n{}", "V=$V$V\n".repeat(64));
        assert_eq!(value_of(&doubling).unwrap_err().fault, Fault::TooLarge);
    }
}
