//! The prompt of every command that writes. The more that can go wrong, the more the user has to type.

use crate::commands::safeguards::Safeguards;
use crate::error::{Error, Exit, Result};
use crate::model::record::Key;
use crate::ui::{Ui, prompt};

#[derive(Clone, Copy)]
pub enum Question<'a> {
    YesNo(&'a Key),
    Name(&'a Key),
    Count(usize),
}

/// `verb` is in lower case, as in "release".
pub async fn confirm(
    ui: &Ui,
    safeguards: &Safeguards,
    verb: &str,
    question: Question<'_>,
) -> Result<()> {
    if safeguards.yes {
        return Ok(());
    }
    if !prompt::is_possible() {
        let error = Error::new(
            Exit::Refused,
            "nothing was changed: there is no terminal to confirm on",
        );
        return Err(error.hint("run it again with --yes"));
    }
    let is_confirmed = match question {
        Question::YesNo(key) => {
            let (first, rest) = verb.split_at(1);
            let answer =
                prompt::ask(ui, &format!("{}{rest} {key}? [y/N]", first.to_uppercase())).await?;
            matches!(answer.to_lowercase().as_str(), "y" | "yes")
        }
        Question::Name(key) => {
            let answer = prompt::ask(
                ui,
                &format!("Type the Lease's name ({}) to {verb} it", key.name),
            )
            .await?;
            answer == key.name || answer == key.to_string()
        }
        Question::Count(count) => {
            let answer = prompt::ask(
                ui,
                &format!("Type the number of Leases ({count}) to {verb} them"),
            )
            .await?;
            answer == count.to_string()
        }
    };
    if !is_confirmed {
        return Err(Error::new(
            Exit::Refused,
            "nothing was changed: not confirmed",
        ));
    }
    Ok(())
}
