//! What a path selects.

use std::cmp::Ordering;

use serde_json::Value;

/// The first place where a path did not fit the data. A missing field is not one.
type Misfit = Option<String>;

#[derive(Clone, Debug)]
pub struct ValuePath(pub Vec<PathStep>);

#[derive(Clone, Debug)]
pub enum PathStep {
    Field(String),
    /// `.*`
    Children,
    /// `..`
    Descendants,
    Index(i64),
    Slice(Slice),
    Union(Vec<ValuePath>),
    Comparison(Comparison),
}

#[derive(Clone, Copy, Debug)]
pub struct Slice {
    pub start: Option<i64>,
    pub end: Option<i64>,
    /// Never zero.
    pub stride: usize,
}

#[derive(Clone, Debug)]
pub enum Comparison {
    Exists(ValuePath),
    Compare(Operand, Operator, Operand),
}

#[derive(Clone, Debug)]
pub enum Operand {
    ValuePath(ValuePath),
    Literal(Value),
}

pub type Operator = fn(Ordering) -> bool;

impl ValuePath {
    pub fn select_strictly<'a>(&self, root: &'a Value) -> Result<Vec<&'a Value>, String> {
        let mut misfit = None;
        let found = self.select(root, &mut misfit);
        misfit.map_or(Ok(found), Err)
    }

    pub fn select<'a>(&self, root: &'a Value, misfit: &mut Misfit) -> Vec<&'a Value> {
        self.0
            .iter()
            .fold(vec![root], |values, step| step.apply(&values, misfit))
    }
}

impl PathStep {
    fn apply<'a>(&self, values: &[&'a Value], misfit: &mut Misfit) -> Vec<&'a Value> {
        let each = values.iter().copied();
        match self {
            Self::Field(name) => each.filter_map(|value| value.get(name)).collect(),
            Self::Children => each.flat_map(children).collect(),
            Self::Descendants => each.flat_map(with_descendants).collect(),
            Self::Index(index) => each
                .filter_map(|value| element(list(value, misfit)?, *index, misfit))
                .collect(),
            Self::Slice(slice) => each
                .filter_map(|value| Some(slice.of(list(value, misfit)?, misfit)))
                .flatten()
                .collect(),
            Self::Union(paths) => {
                let pairs = paths
                    .iter()
                    .flat_map(|path| values.iter().map(move |value| (path, *value)));
                pairs
                    .flat_map(|(path, value)| path.select(value, misfit))
                    .collect()
            }
            Self::Comparison(filter) => {
                let items: Vec<_> = each
                    .filter_map(|value| list(value, misfit))
                    .flatten()
                    .collect();
                items
                    .into_iter()
                    .filter(|item| filter.passes(item, misfit))
                    .collect()
            }
        }
    }
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let fields = value
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.values());
    fields.chain(value.as_array().into_iter().flatten())
}

fn with_descendants(value: &Value) -> Vec<&Value> {
    std::iter::once(value)
        .chain(children(value).flat_map(with_descendants))
        .collect()
}

fn list<'a>(value: &'a Value, misfit: &mut Misfit) -> Option<&'a [Value]> {
    match value {
        Value::Array(items) => Some(items),
        Value::Null => None,
        _ => fail(
            misfit,
            format!(
                "an index, [*] or a filter needs a list, and found {}",
                kind(value)
            ),
        ),
    }
}

fn element<'a>(items: &'a [Value], index: i64, misfit: &mut Misfit) -> Option<&'a Value> {
    let found = usize::try_from(position(index, items))
        .ok()
        .and_then(|position| items.get(position));
    found.or_else(|| {
        fail(
            misfit,
            format!("index {index} is outside a list of {}", items.len()),
        )
    })
}

fn position(index: i64, items: &[Value]) -> i64 {
    if index < 0 {
        index + items.len() as i64
    } else {
        index
    }
}

impl Slice {
    fn of<'a>(self, items: &'a [Value], misfit: &mut Misfit) -> Vec<&'a Value> {
        let length = items.len() as i64;
        let start = self.start.map_or(0, |start| position(start, items));
        let end = self.end.map_or(length, |end| position(end, items));
        if start != end && (start < 0 || start > end || end > length) {
            misfit.get_or_insert(format!(
                "the slice [{start}:{end}] does not fit a list of {length}"
            ));
        }
        let within = |position: i64| position.clamp(0, length) as usize;
        items
            .iter()
            .take(within(end))
            .skip(within(start))
            .step_by(self.stride)
            .collect()
    }
}

impl Comparison {
    fn passes(&self, item: &Value, misfit: &mut Misfit) -> bool {
        match self {
            Self::Exists(path) => !path.select(item, &mut None).is_empty(),
            Self::Compare(left, operator, right) => {
                let sides = left.value(item, misfit).zip(right.value(item, misfit));
                sides
                    .and_then(|(left, right)| order(left, right, misfit))
                    .is_some_and(operator)
            }
        }
    }
}

impl Operand {
    fn value<'a>(&'a self, item: &'a Value, misfit: &mut Misfit) -> Option<&'a Value> {
        match self {
            Self::Literal(value) => Some(value),
            Self::ValuePath(path) => match path.select(item, misfit)[..] {
                [] => None,
                [value] => Some(value),
                _ => fail(
                    misfit,
                    "a filter compares one value, and its path found several".into(),
                ),
            },
        }
    }
}

fn order(left: &Value, right: &Value, misfit: &mut Misfit) -> Option<Ordering> {
    match (left, right) {
        (Value::String(left), Value::String(right)) => Some(left.cmp(right)),
        (Value::Number(left), Value::Number(right)) => left.as_f64().partial_cmp(&right.as_f64()),
        (Value::Bool(left), Value::Bool(right)) => Some(left.cmp(right)),
        _ => fail(
            misfit,
            format!(
                "a filter cannot compare {} with {}",
                kind(left),
                kind(right)
            ),
        ),
    }
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}

fn fail<T>(misfit: &mut Misfit, reason: String) -> Option<T> {
    misfit.get_or_insert(reason);
    None
}
