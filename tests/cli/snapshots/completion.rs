//! `completion`.

use crate::snapshots::transcript::Transcript;

#[test]
fn the_helper_and_errors() {
    Transcript::new()
        .run("completion")
        .run("completion tcsh")
        .check("completion");
}
