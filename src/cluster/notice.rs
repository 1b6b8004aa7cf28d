//! What the client notices while it works. Its owner decides whether and how to show it.

use std::rc::Rc;
use std::time::Duration;

use http::{Method, StatusCode};

#[derive(Clone, Debug)]
pub enum Notice {
    /// A request has ended. It has no status if no reply came.
    Request {
        method: Method,
        url: String,
        status: Option<StatusCode>,
        took: Duration,
    },
    /// The server sent a `Warning` header.
    ServerWarning(String),
    /// A request has been waiting for a noticeable time.
    SlowServer { server: String },
    /// A credential plugin has been running for a noticeable time.
    SlowLogin { program: String },
    /// The `Date` of replies is this many seconds ahead of the times that the API server writes.
    DateIsWrong { seconds: i64 },
    /// `Date` could not be checked against a time that the API server wrote.
    DateUnchecked { cause: String },
    /// A long list has been read this far.
    ListProgress { leases: usize },
    /// That list has ended, or failed.
    ListEnded,
}

pub type Notify = Rc<dyn Fn(Notice)>;
