//! Finds kubectl's output in text that was copied from a terminal, a chat or a ticket.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// A shell's prompt, with or without a command, or a bare kubectl command.
static PROMPT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(sudo +)?(kubectl|oc|k) |^➜|[$#%>❯](\s|$)").expect("the pattern is a constant")
});
/// How a line of JSON or YAML begins. No prompt begins like this.
static DATA: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^([ \t{"'#-]|\[\s*[{"]|[A-Za-z0-9_./-]+:(\s|$))"#)
        .expect("the pattern is a constant")
});

/// What kubectl writes to stderr, which `2>&1` or a terminal mixes in.
static NOTICE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:Warning: |[IWE][0-9]{4} [0-9]{2}:)").expect("the pattern is a constant")
});

#[derive(Debug, PartialEq)]
pub struct Output<'a> {
    pub first_line: usize,
    pub text: &'a str,
}

/// Without a terminal's colours, and without the indent that a chat or a ticket gives to code.
pub fn plain(text: &str) -> Cow<'_, str> {
    let text = console::strip_ansi_codes(text);
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let starts_output = |line: &&str| {
        line.trim_start().starts_with(['$', '{'])
            || has_object(line)
            || line.trim_start().starts_with("kind:")
    };
    // In a dump that is not indented, the first such line may be deep in an object.
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    let is_data = |line: &&str| starts_output(line) || (indent(line) == 0 && DATA.is_match(line));
    let depth = lines.filter(is_data).map(indent).min().unwrap_or(0);
    if depth == 0 {
        return text;
    }
    // What is not indented is the prose around the code.
    let code = text.lines().map(|line| {
        if indent(line) >= depth {
            &line[depth..]
        } else {
            ""
        }
    });
    code.map(|line| format!("{line}\n"))
        .collect::<String>()
        .into()
}

/// The number of kubectl's notices that `text` starts with, and what follows them.
pub fn skip_notices(text: &[u8]) -> (usize, &[u8]) {
    let lines = text.split_inclusive(|byte| *byte == b'\n');
    let notices: Vec<&[u8]> = lines
        .take_while(|line| str::from_utf8(line).is_ok_and(|line| NOTICE.is_match(line)))
        .collect();
    (notices.len(), &text[notices.concat().len()..])
}

/// The text between prompts and notices. If there are Markdown fences, the prose around them is left out too.
pub fn outputs(text: &str) -> Vec<Output<'_>> {
    let mut outputs = Vec::new();
    let has_fences = text.lines().any(is_fence);
    let mut is_fenced = false;
    let mut keep = |first_line: usize, text, is_fenced: bool| {
        // Objects outside the fences are still read, so that a stray fence hides no Lease.
        if is_fenced || !has_fences || has_object(text) {
            outputs.push(Output { first_line, text });
        }
    };
    let mut first_line = 1;
    let mut start = 0;
    let mut end = 0;
    for (index, line) in text.split_inclusive('\n').enumerate() {
        let after = end + line.len();
        if is_fence(line) || NOTICE.is_match(line) || is_prompt(line, &text[after..]) {
            keep(first_line, &text[start..end], is_fenced);
            is_fenced ^= is_fence(line);
            first_line = index + 2;
            start = after;
        }
        end = after;
    }
    keep(first_line, &text[start..], is_fenced);
    outputs.retain(|output| !output.text.trim().is_empty());
    outputs
}

fn is_fence(line: &str) -> bool {
    line.starts_with("```") || line.starts_with("~~~")
}

fn is_prompt(line: &str, rest: &str) -> bool {
    match line.strip_prefix("# ") {
        // root's prompt looks like a YAML comment, so it counts only before the start of an object.
        Some(command) => {
            PROMPT.is_match(command) && (rest.starts_with('{') || rest.starts_with("apiVersion:"))
        }
        None => !DATA.is_match(line) && PROMPT.is_match(line),
    }
}

fn has_object(text: &str) -> bool {
    ["apiVersion:", "\"apiVersion\""]
        .iter()
        .any(|key| text.contains(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(text: &str) -> Vec<&str> {
        outputs(text).iter().map(|output| output.text).collect()
    }

    #[test]
    fn each_shells_prompt_is_left_out() {
        for prompt in [
            "$ kubectl get lease -o yaml",
            "[ops@host ~]# kubectl get lease -o yaml",
            "ana@laptop:~/work$ k get lease -oyaml | tee a",
            "(prod) laptop:~ ana% oc get lease -o yaml",
            r"PS C:\Users\ana> kubectl get lease -o yaml",
            "➜  ~ kubectl get lease -o yaml",
            "❯ kubectl get lease -o yaml",
            "# kubectl get lease -o yaml",
            "kubectl get lease -o yaml",
        ] {
            let text = format!("{prompt}\napiVersion: v1\n{prompt}\n{{}}\nana@laptop:~$ ");
            assert_eq!(texts(&text), ["apiVersion: v1\n", "{}\n"], "{prompt}");
        }
    }

    #[test]
    fn prose_around_fences_is_left_out_and_lines_keep_their_numbers() {
        let found = outputs("It's stuck: see\n```yaml\n$ kubectl get\na: b\n```\nAny idea?\n");
        assert_eq!(
            found,
            [Output {
                first_line: 4,
                text: "a: b\n"
            }]
        );
        assert_eq!(texts("apiVersion: v1\n```\n"), ["apiVersion: v1\n"]);
    }

    #[test]
    fn data_that_resembles_a_prompt_or_a_fence_is_kept() {
        for text in [
            "a: >\n  $ kubectl get\n  ```\n# kubectl apply -f this\nb: 5% # of it\n",
            "[{\"a\": \"$ kubectl\"}]",
            "Error from server (Forbidden): leases is forbidden\n",
        ] {
            assert_eq!(texts(text), [text]);
        }
    }
}
