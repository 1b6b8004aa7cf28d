//! What each command prints, word for word, so that a change of wording is a readable diff.
//!
//! `INSTA_UPDATE=always cargo test snapshots` rewrites the files in `expected/`.

mod completion;
mod describe;
mod doctor;
mod failover;
mod history;
mod holder;
mod list;
mod prune;
mod release;
mod risks;
mod stale;
mod timeline;
mod transcript;
mod usage;
mod watch;
