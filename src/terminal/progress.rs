//! A line on stderr that shows what long work is doing. Off a terminal it shows nothing.

use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::escape;

static LINES: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Invisible until it is first set, and gone when it is dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{wide_msg}").expect("the template is a constant");
        Self(LINES.add(ProgressBar::new_spinner().with_style(style)))
    }

    pub fn set(&self, text: &str) {
        self.0.set_message(escape(text).into_owned());
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
        LINES.remove(&self.0);
    }
}

/// Takes the progress lines off the screen while `write` prints.
pub fn hidden<T>(write: impl FnOnce() -> T) -> T {
    LINES.suspend(write)
}
