//! What released versions promised. A line here is added when a version is released, and is never changed or removed.

mod flags;
mod output;
mod stored;
