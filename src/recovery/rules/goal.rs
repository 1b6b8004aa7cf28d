//! What the last write does, once the old holder has stopped.

use std::rc::Rc;

use crate::model::record::Labels;
use crate::model::time::Time;

#[derive(Clone)]
pub enum Goal {
    Clear,
    Delete,
    /// The function is given the server's time when the write is made.
    HandOver(Rc<dyn Fn(Time) -> HandOver>),
}

/// A write that frees a Lease and chooses who takes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HandOver {
    /// Without one, the holder is cleared.
    pub holder: Option<String>,
    pub preferred_holder: Option<String>,
    pub labels: Labels,
    pub annotations: Labels,
}

impl Goal {
    pub fn is_delete(&self) -> bool {
        matches!(self, Self::Delete)
    }
}
