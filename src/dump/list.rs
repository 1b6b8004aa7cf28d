//! Takes a document's objects one at a time, so that a long list is never in memory whole.

use crate::dump::objects::{ReadProblem, SavedObject, TypeFields};

/// The most text that is held for one object, or for items that wait for their list's kind.
pub const LARGEST_PART: usize = 128 << 20;
pub const TABLE: &str = "it is a table, which lacks the renewal times";

/// Receives each object of a file, and each part that could not be read.
pub type Sink<'a> = dyn FnMut(Result<SavedObject, ReadProblem>) + 'a;

pub fn too_large() -> String {
    format!(
        "it has an object, or a part that is no list of objects, over the limit of {} MiB",
        LARGEST_PART >> 20
    )
}

pub struct SavedList<'a, 'sink> {
    sink: &'a mut Sink<'sink>,
    /// The document's own type, as far as it has been read.
    pub fields: TypeFields,
    /// The items of a typed list have no kind, and with sorted keys the list's kind comes after them.
    waiting: Vec<String>,
    waiting_bytes: usize,
    is_empty: bool,
}

impl<'a, 'sink> SavedList<'a, 'sink> {
    pub fn new(sink: &'a mut Sink<'sink>) -> Self {
        Self {
            sink,
            fields: TypeFields::default(),
            waiting: Vec::new(),
            waiting_bytes: 0,
            is_empty: true,
        }
    }

    pub fn add(&mut self, json: &str) -> Result<(), String> {
        self.is_empty = false;
        if !json.starts_with('{') {
            return Ok(());
        }
        let own: TypeFields = serde_json::from_str(json).unwrap_or_default();
        if own.kind.is_some() || self.fields.kind.is_some() {
            self.pass_on(json, own);
            return Ok(());
        }
        self.waiting.push(json.to_owned());
        self.waiting_bytes += json.len();
        if self.waiting_bytes > LARGEST_PART {
            Err(too_large())
        } else {
            Ok(())
        }
    }

    /// Ends a document that turned out to be one object, and no list.
    pub fn finish_as_object(mut self, json: &str) {
        if self.fields.kind.as_deref() == Some("Table") {
            return (self.sink)(Err(ReadProblem::with_leases(TABLE)));
        }
        let own = std::mem::take(&mut self.fields);
        self.pass_on(json, own);
    }

    pub fn finish(mut self) {
        // YAML that is cut short is often still valid, but kubectl prints a list's kind last.
        if self.fields.api_version.as_deref() == Some("v1") && self.fields.kind.is_none() {
            self.report(ReadProblem::with_leases(
                "its list has no kind, so it seems to be cut short",
            ));
        }
        self.pass_on_rest();
    }

    fn pass_on_rest(mut self) {
        if self.is_empty {
            let item_type = self.item_type();
            (self.sink)(Ok(SavedObject::EmptyList(item_type)));
        }
        for json in std::mem::take(&mut self.waiting) {
            self.pass_on(&json, serde_json::from_str(&json).unwrap_or_default());
        }
    }

    /// Keeps what was read before the list broke off. The rest may have had Leases, unless the list has another type.
    pub fn fail(mut self, cause: String) {
        let item_type = self.item_type();
        let may_hide_leases = item_type.is_lease() || (item_type.kind.is_none() && !self.is_empty);
        (self.sink)(Err(ReadProblem {
            cause,
            may_hide_leases,
        }));
        self.is_empty = false;
        self.pass_on_rest();
    }

    pub fn report(&mut self, problem: ReadProblem) {
        (self.sink)(Err(problem));
    }

    fn item_type(&self) -> TypeFields {
        match self
            .fields
            .kind
            .as_deref()
            .and_then(|kind| kind.strip_suffix("List"))
        {
            None | Some("") => TypeFields::default(),
            Some(kind) => TypeFields {
                api_version: self.fields.api_version.clone(),
                kind: Some(kind.to_owned()),
            },
        }
    }

    fn pass_on(&mut self, json: &str, own: TypeFields) {
        let implied = self.item_type();
        let fields = TypeFields {
            api_version: own.api_version.or(implied.api_version),
            kind: own.kind.or(implied.kind),
        };
        if let Some(result) = SavedObject::read(json, &fields).transpose() {
            (self.sink)(result);
        }
    }
}
