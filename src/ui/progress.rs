//! A line on stderr that shows what long work is doing. Off a terminal it shows nothing.

use std::sync::Arc;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::output::escape::escape;
use crate::ui::background::Background;

/// The line is invisible until it is first set, and goes when it is dropped.
pub struct Progress {
    line: ProgressBar,
    lines: MultiProgress,
    background: Arc<Background>,
}

impl Progress {
    pub(super) fn new(lines: MultiProgress, background: Arc<Background>) -> Self {
        let style = ProgressStyle::with_template("{wide_msg}").expect("the template is a constant");
        let progress = Self {
            line: ProgressBar::hidden().with_style(style),
            lines,
            background,
        };
        progress.draw(|line, lines| drop(lines.add(line)));
        progress
    }

    pub fn set(&self, text: &str) {
        let text = escape(text).into_owned();
        self.draw(move |line, _| line.set_message(text));
    }

    fn draw(&self, change: impl FnOnce(ProgressBar, MultiProgress) + Send + 'static) {
        let line = self.line.clone();
        let lines = self.lines.clone();
        self.background.run(move || change(line, lines));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.draw(|line, lines| {
            line.finish_and_clear();
            lines.remove(&line);
        });
    }
}
