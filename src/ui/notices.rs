//! Shows what the API client notices.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use crate::cluster::notice::{Notice, Notify};
use crate::output::advice::offset;
use crate::ui::Ui;

/// Each warning is shown once. Requests are shown only if `logs_requests` is set.
pub fn show_notices(ui: &Ui, logs_requests: bool) -> Notify {
    let ui = ui.clone();
    let warned = RefCell::new(HashSet::new());
    let progress = RefCell::new(None);
    Rc::new(move |notice| {
        let warn_once = |text: String| {
            if warned.borrow_mut().insert(text.clone()) {
                ui.warn(&text);
            }
        };
        match notice {
            Notice::Request {
                method,
                url,
                status,
                took,
            } => {
                if logs_requests {
                    // kube's builders leave these separators where a query has no parameters before them.
                    let url = url.trim_end_matches('?').replace("?&", "?");
                    let status = status.map_or("no reply".to_owned(), |status| status.to_string());
                    ui.say_unwrapped(&format!(
                        "{method} {url} {status} in {} ms",
                        took.as_millis()
                    ));
                }
            }
            Notice::ServerWarning(text) => warn_once(text),
            Notice::SlowServer { server } => {
                warn_once(format!("{server} is slow to answer; still waiting"))
            }
            Notice::SlowLogin { program } => warn_once(format!(
                "the credential plugin {program} has not answered yet; still waiting"
            )),
            Notice::DateIsWrong { seconds } => warn_once(format!(
                "the Date header of replies is {}, as from a gateway with a wrong clock; the API server's own time is used",
                offset(seconds)
            )),
            Notice::DateUnchecked { cause } => warn_once(format!(
                "ages go by the Date header of replies, which could not be checked against the API server's own time: {cause}"
            )),
            Notice::ListProgress { leases } => {
                let mut progress = progress.borrow_mut();
                progress
                    .get_or_insert_with(|| ui.progress())
                    .set(&format!("read {leases} Leases"));
            }
            Notice::ListEnded => *progress.borrow_mut() = None,
        }
    })
}
