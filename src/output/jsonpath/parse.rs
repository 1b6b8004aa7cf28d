//! Reads templates and paths.

use std::cmp::Ordering;

use crate::output::jsonpath::path::{Comparison, Operand, Operator, PathStep, Slice, ValuePath};

/// One piece of a template.
#[derive(Clone, Debug)]
pub enum Part {
    Text(String),
    Values(ValuePath),
    Range(ValuePath, Vec<Part>),
}

type Result<T> = std::result::Result<T, String>;

/// Parsing and rendering recurse once for each `range`.
const DEEPEST_RANGE: usize = 32;

const OPERATORS: [(&str, Operator); 6] = [
    ("==", Ordering::is_eq),
    ("!=", Ordering::is_ne),
    ("<=", Ordering::is_le),
    (">=", Ordering::is_ge),
    ("<", Ordering::is_lt),
    (">", Ordering::is_gt),
];

pub fn template(text: &str) -> Result<Vec<Part>> {
    if text.is_empty() {
        return Err("expected a template, such as {.items[*].metadata.name}".into());
    }
    Parser::new(text).template(0)
}

pub fn whole_path(text: &str) -> Result<ValuePath> {
    let mut parser = Parser::new(text);
    let path = parser.path()?;
    if parser.rest.trim_start().is_empty() {
        Ok(path)
    } else {
        parser.expected("the end of the path")
    }
}

struct Parser<'a> {
    rest: &'a str,
    in_filter: bool,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            rest: text,
            in_filter: false,
        }
    }

    fn template(&mut self, depth: usize) -> Result<Vec<Part>> {
        if depth > DEEPEST_RANGE {
            return Err(format!(
                "more than {DEEPEST_RANGE} nested ranges are not supported"
            ));
        }
        let mut parts = Vec::new();
        loop {
            parts.push(Part::Text(self.take_while(|c| c != '{').into()));
            if !self.take("{") {
                return if depth == 0 {
                    Ok(parts)
                } else {
                    Err("a {range} has no {end}".into())
                };
            }
            if self.take_spaced("end") {
                self.close("}")?;
                return if depth > 0 {
                    Ok(parts)
                } else {
                    Err("an {end} has no {range}".into())
                };
            }
            if self.take_spaced("range") {
                let path = self.path()?;
                self.close("}")?;
                parts.push(Part::Range(path, self.template(depth + 1)?));
            } else {
                parts.push(match self.quote() {
                    Some(quote) => Part::Text(self.string(quote)?),
                    None => Part::Values(self.path()?),
                });
                self.close("}")?;
            }
        }
    }

    fn path(&mut self) -> Result<ValuePath> {
        // Inside a range, kubectl takes `$` for the current item too.
        if !(self.take("$") || self.take("@") || self.rest.starts_with(['.', '[', '}'])) {
            return self.expected("a path such as .metadata.name, or text in quotes");
        }
        let mut steps = Vec::new();
        loop {
            if self.take("..") {
                match self.name() {
                    name if name.is_empty() || name == "*" => {
                        return Err("`..` needs a field's name".into());
                    }
                    name => steps.extend([PathStep::Descendants, PathStep::Field(name)]),
                }
            } else if self.take(".*") {
                steps.push(PathStep::Children);
            } else if self.take(".") {
                steps.push(PathStep::Field(self.name()));
            } else if self.take("[?(") {
                steps.push(PathStep::Comparison(self.filter()?));
            } else if self.take("[") {
                steps.push(self.subscripts()?);
            } else {
                return Ok(ValuePath(steps));
            }
        }
    }

    fn name(&mut self) -> String {
        let mut name = String::new();
        loop {
            name.push_str(
                self.take_while(|c| !c.is_whitespace() && !r#"\.,[]{}()$@=!<>&|'""#.contains(c)),
            );
            if !self.take("\\") {
                return name;
            }
            name.extend(self.next());
        }
    }

    fn subscripts(&mut self) -> Result<PathStep> {
        let mut paths = vec![self.subscript()?];
        while self.take_spaced(",") {
            paths.push(self.subscript()?);
        }
        self.close("]")?;
        Ok(PathStep::Union(paths))
    }

    fn subscript(&mut self) -> Result<ValuePath> {
        if self.take("'") {
            // kubectl reads the key as a path, so a dot in it needs its backslash here too.
            let key = self.take_while(|c| !matches!(c, '\'' | '[' | ']'));
            self.close("'")?;
            return whole_path(&format!(".{key}"));
        }
        if self.take("*") {
            return Ok(ValuePath(vec![PathStep::Slice(Slice {
                start: None,
                end: None,
                stride: 1,
            })]));
        }
        let start = self.integer()?;
        if !self.take(":") {
            return match start {
                Some(index) => Ok(ValuePath(vec![PathStep::Index(index)])),
                None => {
                    self.expected("an index, a slice, *, a 'key' in single quotes or ?(filter)")
                }
            };
        }
        let end = self.integer()?;
        let stride = if self.take(":") {
            self.integer()?
        } else {
            None
        };
        match usize::try_from(stride.unwrap_or(1)) {
            Ok(stride @ 1..) => Ok(ValuePath(vec![PathStep::Slice(Slice {
                start,
                end,
                stride,
            })])),
            _ => Err("a slice's step must be 1 or more".into()),
        }
    }

    fn filter(&mut self) -> Result<Comparison> {
        if std::mem::replace(&mut self.in_filter, true) {
            return Err("a filter inside a filter is not supported".into());
        }
        let left = self.operand()?;
        let operator = OPERATORS
            .into_iter()
            .find(|(symbol, _)| self.take_spaced(symbol));
        let filter = match (left, operator) {
            (left, Some((_, operator))) => Comparison::Compare(left, operator, self.operand()?),
            (Operand::ValuePath(path), None) if self.rest.starts_with([')', '&', '|']) => {
                Comparison::Exists(path)
            }
            (_, None) => return self.expected("one of == != < <= > >="),
        };
        if self.take_spaced("&&") || self.take_spaced("||") {
            return Err("a filter takes one condition: && and || are not supported".into());
        }
        self.in_filter = false;
        self.close(")]")?;
        Ok(filter)
    }

    fn operand(&mut self) -> Result<Operand> {
        self.rest = self.rest.trim_start();
        if self.rest.starts_with(['@', '$', '.']) {
            return self.path().map(Operand::ValuePath);
        }
        let literal = if let Some(quote) = self.quote() {
            self.string(quote)?.into()
        } else if let Some(number) = self.integer()? {
            number.into()
        } else if self.take("true") {
            true.into()
        } else if self.take("false") {
            false.into()
        } else {
            return self.expected(
                "a path such as @.metadata.name, text in quotes, a number, true or false",
            );
        };
        Ok(Operand::Literal(literal))
    }

    fn integer(&mut self) -> Result<Option<i64>> {
        match self.take_while(|c| c.is_ascii_digit() || matches!(c, '-' | '.')) {
            "" => Ok(None),
            digits => digits
                .parse()
                .map(Some)
                .map_err(|_| format!("expected a whole number at `{digits}`")),
        }
    }

    fn quote(&mut self) -> Option<char> {
        self.rest.starts_with(['"', '\'']).then(|| self.next())?
    }

    fn string(&mut self, quote: char) -> Result<String> {
        let mut text = String::new();
        loop {
            match self.next() {
                None => return self.expected(&format!("a closing {quote}")),
                Some('\\') => text.push(self.escape()?),
                Some(c) if c == quote => return Ok(text),
                Some(c) => text.push(c),
            }
        }
    }

    /// Go's escapes. Its `\x` and octal forms give a byte, which is a character only within ASCII.
    fn escape(&mut self) -> Result<char> {
        let start = self.rest;
        let escaped = match self.next() {
            Some('a') => Some('\x07'),
            Some('b') => Some('\x08'),
            Some('f') => Some('\x0c'),
            Some('n') => Some('\n'),
            Some('r') => Some('\r'),
            Some('t') => Some('\t'),
            Some('v') => Some('\x0b'),
            Some(c @ ('\\' | '"' | '\'')) => Some(c),
            Some('x') => self.code_point(2, 16).filter(char::is_ascii),
            Some('u') => self.code_point(4, 16),
            Some('U') => self.code_point(8, 16),
            _ => {
                self.rest = start;
                self.code_point(3, 8).filter(char::is_ascii)
            }
        };
        escaped.ok_or_else(|| format!("unsupported escape at `\\{}`", excerpt(start)))
    }

    fn code_point(&mut self, digits: usize, radix: u32) -> Option<char> {
        let code = (0..digits).try_fold(0, |code, _| {
            Some(code * radix + self.next()?.to_digit(radix)?)
        })?;
        char::from_u32(code)
    }

    fn close(&mut self, token: &str) -> Result<()> {
        self.rest = self.rest.trim_start();
        if self.take(token) {
            Ok(())
        } else {
            self.expected(&format!("`{token}`"))
        }
    }

    fn expected<T>(&self, wanted: &str) -> Result<T> {
        Err(match self.rest {
            "" => format!("expected {wanted} at the end"),
            rest => format!("expected {wanted} at `{}`", excerpt(rest)),
        })
    }

    fn next(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next();
        self.rest = chars.as_str();
        next
    }

    fn take(&mut self, token: &str) -> bool {
        self.rest
            .strip_prefix(token)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn take_spaced(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        let taken = self.take(token);
        self.rest = self.rest.trim_start();
        taken
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self
            .rest
            .split_at(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }
}

fn excerpt(text: &str) -> String {
    text.chars().take(30).collect()
}
