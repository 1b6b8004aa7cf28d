//! Request paths. Names and selectors are encoded here, so that they stay names and selectors.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Clone, Debug)]
pub struct Path(String);

impl Path {
    pub fn fixed(path: &'static str) -> Self {
        Self(path.to_owned())
    }

    /// The root of an API, such as `v1` or `apps/v1`.
    pub fn api(api_version: &str) -> Self {
        match api_version.split_once('/') {
            Some((group, version)) => Self::fixed("/apis").named(group).named(version),
            None => Self::fixed("/api").named(api_version),
        }
    }

    /// Without a namespace: those of all namespaces, or a resource that has none.
    pub fn to(api_version: &str, resource: &str, namespace: Option<&str>) -> Self {
        match namespace {
            Some(namespace) => Self::api(api_version)
                .named("namespaces")
                .named(namespace)
                .named(resource),
            None => Self::api(api_version).named(resource),
        }
    }

    pub fn named(self, name: &str) -> Self {
        Self(format!("{}/{}", self.0, utf8_percent_encode(name, ENCODED)))
    }

    /// An empty value is left out.
    pub fn with(self, parameter: &str, value: &str) -> Self {
        if value.is_empty() {
            return self;
        }
        let separator = if self.0.contains('?') { '&' } else { '?' };
        Self(format!(
            "{}{separator}{parameter}={}",
            self.0,
            utf8_percent_encode(value, ENCODED)
        ))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// One term of a field selector.
pub fn field_is(field: &str, value: &str) -> String {
    format!(
        "{field}={}",
        value
            .replace('\\', r"\\")
            .replace(',', r"\,")
            .replace('=', r"\=")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_cannot_leave_its_place() {
        let path = Path::to("v1", "pods", Some("a/b"))
            .named("c?d#e")
            .with("fieldSelector", &field_is("f", "g,h=i&j"));
        assert_eq!(
            path.as_str(),
            "/api/v1/namespaces/a%2Fb/pods/c%3Fd%23e?fieldSelector=f%3Dg%5C%2Ch%5C%3Di%26j"
        );
    }
}
