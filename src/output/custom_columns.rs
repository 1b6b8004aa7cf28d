//! `-o custom-columns=`.

use serde_json::Value;

use crate::output::jsonpath::FieldPath;
use crate::output::table::Table;

#[derive(Clone, Debug)]
pub struct Columns(Vec<CustomColumn>);

#[derive(Clone, Debug)]
struct CustomColumn {
    header: String,
    path: FieldPath,
}

impl Columns {
    pub fn parse(text: &str) -> Result<Self, String> {
        text.split(',')
            .map(CustomColumn::parse)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub fn table(&self, objects: impl Iterator<Item = Value>, headers: bool) -> Table {
        let mut table = Table::default();
        if headers {
            table.row(self.0.iter().map(|column| &column.header));
        }
        for object in objects {
            table.row(self.0.iter().map(|column| column.cell(&object)));
        }
        table
    }
}

impl CustomColumn {
    fn parse(text: &str) -> Result<Self, String> {
        let Some((header, path)) = text.split_once(':') else {
            return Err(format!(
                "expected HEADER:PATH, such as NAME:.metadata.name, and found `{text}`"
            ));
        };
        let path =
            FieldPath::parse(path).map_err(|reason| format!("in the column `{text}`: {reason}"))?;
        Ok(Self {
            header: header.into(),
            path,
        })
    }

    fn cell(&self, object: &Value) -> String {
        match &self.path.find(object)[..] {
            [] => "<none>".into(),
            values => joined(values.iter().copied().map(go_syntax), ","),
        }
    }
}

/// In a column kubectl prints a value with Go's `%v`, not as JSON.
fn go_syntax(value: &Value) -> String {
    match value {
        Value::Null => "<nil>".into(),
        Value::String(text) => text.clone(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::Array(items) => format!("[{}]", joined(items.iter().map(go_syntax), " ")),
        Value::Object(fields) => {
            let pairs = fields
                .iter()
                .map(|(key, value)| format!("{key}:{}", go_syntax(value)));
            format!("map[{}]", joined(pairs, " "))
        }
    }
}

fn joined(texts: impl Iterator<Item = String>, separator: &str) -> String {
    texts.collect::<Vec<_>>().join(separator)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(columns: &str, objects: &[Value], headers: bool) -> String {
        let mut out = Vec::new();
        Columns::parse(columns)
            .unwrap()
            .table(objects.iter().cloned(), headers)
            .write(&mut out)
            .unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn cells_read_as_in_kubectl() {
        let object = [json!({
            "spec": {"holder": "", "seconds": 2000000000}, "empty": {}, "null": null,
            "list": ["a", "b"], "owners": [{"name": "p", "controller": true}],
        })];
        for (path, cell) in [
            (".spec.seconds", "2000000000"),
            (".missing", "<none>"),
            (".null", "<nil>"),
            (".spec", "map[holder: seconds:2000000000]"),
            (".empty", "map[]"),
            (".list", "[a b]"),
            (".list[*]", "a,b"),
            (".spec.*", ",2000000000"),
            (".list[1:2]", "b"),
            (".owners", "[map[controller:true name:p]]"),
        ] {
            assert_eq!(
                shown(&format!("A:{path}"), &object, false),
                format!("{cell}\n"),
                "{path}"
            );
        }
    }

    #[test]
    fn a_short_list_does_not_fail_the_table() {
        assert_eq!(
            shown("A:.list[5],B:.list[0:5]", &[json!({"list": [1]})], false),
            "<none>   1\n"
        );
    }

    #[test]
    fn headers_are_printed_as_given_even_with_no_rows() {
        assert_eq!(shown("a b:.x,C:y", &[], true), "a b   C\n");
        assert_eq!(shown("a b:.x,C:y", &[], false), "");
        assert_eq!(shown(":.x", &[json!({"x": 1})], true), "\n1\n");
    }

    #[test]
    fn a_bad_column_is_named() {
        for (columns, reason) in [
            ("", "expected HEADER:PATH"),
            ("A:.a,B", "and found `B`"),
            ("A:", "in the column `A:`: expected a field path"),
            ("A:.a,B:.b[", "in the column `B:.b[`: expected an index"),
        ] {
            let error = Columns::parse(columns).unwrap_err();
            assert!(error.contains(reason), "{columns}: {error}");
        }
    }
}
