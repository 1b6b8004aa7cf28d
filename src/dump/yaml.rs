//! Streams YAML documents. Parsed YAML takes ten times its size, so a long list is parsed a few items at a time.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::dump::json;
use crate::dump::list::{LARGEST_PART, SavedList, Sink, too_large};
use crate::dump::objects::{ReadProblem, SavedObject, TypeFields};
use crate::dump::related::RELATED_KINDS;
use crate::input::yaml::quote_strings;

const DEEPEST: usize = 64;
const BATCH_BYTES: usize = 1 << 20;

/// What the text of any object that is kept has in it.
static KEPT: LazyLock<Regex> = LazyLock::new(|| {
    let related = RELATED_KINDS.map(|kind| kind.name).join("|");
    let pattern = format!(
        r#"(?-u)holderIdentity|kind: +["']?(List|Table|(Lease|Pod|Node|{related})(List)?)\b"#
    );
    Regex::new(&pattern).expect("the pattern is made of constants")
});

/// Splits at `---` as kubectl does, so that one broken document hides no other.
/// Fails only if the text cannot be read. What is wrong with its content goes to `sink`.
pub fn read(text: &mut dyn Read, first_line: usize, sink: &mut Sink) -> io::Result<()> {
    let mut lines = Lines {
        text: BufReader::new(text),
        line: String::new(),
        number: first_line - 1,
    };
    lines.advance()?;
    while !lines.line.is_empty() {
        document(&mut lines, sink)?;
    }
    Ok(())
}

struct Lines<'a> {
    text: BufReader<&'a mut dyn Read>,
    /// The next line to use. It is empty at the end of the text.
    line: String,
    number: usize,
}

impl Lines<'_> {
    fn advance(&mut self) -> io::Result<()> {
        self.line.clear();
        self.number += 1;
        let mut limited = self.text.by_ref().take(LARGEST_PART as u64 + 1);
        limited.read_line(&mut self.line).map(drop)
    }

    fn move_to(&mut self, part: &mut YamlPart) -> io::Result<()> {
        part.text.push_str(&self.line);
        if part.text.len() > LARGEST_PART {
            return Err(io::Error::other(too_large()));
        }
        self.advance()
    }

    fn ends_document(&self) -> bool {
        self.line.is_empty() || self.line.starts_with("---")
    }

    /// `None` for a line with only spaces or a comment.
    fn indent(&self) -> Option<usize> {
        let content = self.line.trim_start();
        let is_blank = content.is_empty() || content.starts_with('#');
        (!is_blank).then(|| self.line.len() - content.len())
    }

    fn starts_item(&self) -> bool {
        let content = self.line.trim();
        content == "-" || content.starts_with("- ")
    }

    fn new_part(&self) -> YamlPart {
        YamlPart {
            text: String::new(),
            first_line: self.number,
        }
    }
}

/// Lines that are parsed together.
struct YamlPart {
    text: String,
    first_line: usize,
}

fn document(lines: &mut Lines, sink: &mut Sink) -> io::Result<()> {
    let mut head = lines.new_part();
    while !lines.line.is_empty() && (head.text.is_empty() || !lines.ends_document()) {
        let starts_items = lines.line.trim_end() == "items:";
        lines.move_to(&mut head)?;
        if starts_items {
            let (batch, more) = next_batch(lines, &mut None)?;
            if let Some(indent) = more {
                return long_list(lines, head, batch, indent, sink);
            }
            // A short list is parsed whole, so that its aliases work.
            head.text.push_str(&batch.text);
        }
    }
    if head.has_nothing_kept() {
        sink(Ok(SavedObject::Other));
        return Ok(());
    }
    match head.parse() {
        Ok(values) => {
            for value in values
                .iter()
                .filter(|value| value.is_object() || value.is_array())
            {
                json::read(&mut value.to_string().as_bytes(), sink)?;
            }
        }
        Err(problem) => sink(Err(problem)),
    }
    Ok(())
}

/// Takes whole items. If more follow, it also returns the indent of their dashes.
fn next_batch(
    lines: &mut Lines,
    item_indent: &mut Option<usize>,
) -> io::Result<(YamlPart, Option<usize>)> {
    let mut batch = lines.new_part();
    while !lines.ends_document() {
        if let Some(indent) = lines.indent() {
            if indent == 0 && !lines.starts_item() {
                break;
            }
            let is_boundary = indent == *item_indent.get_or_insert(indent) && lines.starts_item();
            if is_boundary && batch.text.len() > BATCH_BYTES {
                return Ok((batch, Some(indent)));
            }
        }
        lines.move_to(&mut batch)?;
    }
    Ok((batch, None))
}

fn long_list(
    lines: &mut Lines,
    mut head: YamlPart,
    first: YamlPart,
    indent: usize,
    sink: &mut Sink,
) -> io::Result<()> {
    let mut list = SavedList::new(sink);
    list.fields = head.type_fields().unwrap_or_default();
    first.add_items_to(&mut list)?;
    loop {
        let (batch, more) = next_batch(lines, &mut Some(indent))?;
        batch.add_items_to(&mut list)?;
        if more.is_none() {
            break;
        }
    }
    while !lines.ends_document() {
        lines.move_to(&mut head)?;
    }
    match head.type_fields() {
        Ok(fields) => list.fields = fields,
        Err(problem) => list.report(problem),
    }
    list.finish();
    Ok(())
}

impl YamlPart {
    /// Most of a bundle is kubectl's output for other kinds, which is far quicker to search than to parse.
    fn has_nothing_kept(&self) -> bool {
        let start = self.text.trim_start_matches(['-', ' ', '\r', '\n']);
        start.starts_with("apiVersion:")
            && self.text.contains("kind: ")
            && !KEPT.is_match(&self.text)
    }

    fn add_items_to(&self, list: &mut SavedList) -> io::Result<()> {
        if self.has_nothing_kept() {
            return Ok(());
        }
        match self.parse() {
            Ok(values) => {
                for item in values.iter().filter_map(Value::as_array).flatten() {
                    list.add(&item.to_string()).map_err(io::Error::other)?;
                }
            }
            Err(problem) => list.report(problem),
        }
        Ok(())
    }

    fn type_fields(&self) -> Result<TypeFields, ReadProblem> {
        let values = self.parse()?;
        let fields = values
            .first()
            .and_then(|value| TypeFields::deserialize(value).ok());
        Ok(fields.unwrap_or_default())
    }

    fn parse(&self) -> Result<Vec<Value>, ReadProblem> {
        // The text's size is limited already. What remains to limit is what aliases and nesting make of it.
        let most = 2 * self.text.len() + 100_000;
        let parse = |text: &str| {
            let budget = serde_saphyr::budget! { max_depth: DEEPEST, max_events: most, max_nodes: most, max_total_scalar_bytes: most };
            let options = serde_saphyr::options! { budget: budget, with_snippet: false, strict_booleans: true };
            serde_saphyr::from_multiple_with_options(text, options)
        };
        // Quoting takes a pass of its own, and few texts need it.
        let parsed = parse(&self.text).or_else(|_| parse(&quote_strings(&self.text)));
        parsed.map_err(|error| {
            // Inside an alias, a breach comes wrapped in another kind of error.
            let mut cause = if error.to_string().contains("budget breached") {
                format!("it nests deeper than {DEEPEST} levels, or its aliases expand beyond its own size")
            } else {
                format!("it is not valid YAML: {}", error.render_with_formatter(&serde_saphyr::UserMessageFormatter))
            };
            if self.first_line > 1 {
                cause += &format!(", counting from line {}", self.first_line);
            }
            let may_hide_leases = ["holderIdentity", "kind: Lease"].iter().any(|sign| self.text.contains(sign));
            ReadProblem { cause, may_hide_leases }
        })
    }
}
