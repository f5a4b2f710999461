//! `ask_user`, the one tool that every mode allows.

use serde::Deserialize;
use serde_json::Value;

use super::Refusal;
use crate::approval::Attempt;
use crate::domain::Request;
use crate::policy::Access;

const MAX_CHOICES: usize = 50;
const MAX_BYTES: usize = 16 << 10;

#[derive(Deserialize)]
struct Arguments {
    question: String,
    choices: Option<Vec<String>>,
    #[serde(alias = "allowFreeform")]
    allow_freeform: Option<bool>,
}

pub async fn ask(attempt: Attempt, arguments: Value) -> Result<String, Refusal> {
    attempt.permit(Access::Question, &arguments).await?;
    let size = arguments.to_string().len();
    let Arguments { question, choices, allow_freeform } = serde_json::from_value(arguments)
        .map_err(|error| format!("the arguments are wrong: {error}."))?;
    let choices = choices.unwrap_or_default();
    if size > MAX_BYTES || choices.len() > MAX_CHOICES {
        return Err(format!(
            "a question can have {MAX_CHOICES} choices, and {MAX_BYTES} bytes in all."
        )
        .into());
    }
    let request = Request::question(question, choices.clone(), allow_freeform != Some(false));
    Ok(match attempt.ask(request).await {
        Ok(answer) if choices.contains(&answer) => format!("The user chose: {answer}"),
        Ok(answer) => format!("The user answered: {answer}"),
        Err(reason) => format!("There is no answer. The question was declined ({reason})."),
    })
}
