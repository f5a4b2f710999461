//! `${NAME}` in an option.

pub fn expand_environment(text: &str) -> Result<String, String> {
    expand_variables(text, |name| std::env::var(name).ok())
}

/// Replaces each `${NAME}`. Fails with a reason that holds no value.
pub fn expand_variables(
    text: &str,
    mut value: impl FnMut(&str) -> Option<String>,
) -> Result<String, String> {
    let mut pieces = text.split("${");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let (name, rest) = piece
            .split_once('}')
            .filter(|it| is_name(it.0))
            .ok_or("a variable must be written as ${NAME}")?;
        expanded += &value(name).ok_or(format!("the variable {name} is not set"))?;
        expanded += rest;
    }
    Ok(expanded)
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_value_is_never_expanded_again_or_put_in_an_error(text in r"(\$\{A\}|\$\{B\}|[${}Aé]){0,6}") {
            match expand_variables(&text, |name| (name == "A").then(|| "${hush}".to_owned())) {
                Ok(expanded) => assert_eq!(expanded, text.replace("${A}", "${hush}")),
                Err(problem) => assert!(!problem.contains("hush")),
            }
        }
    }
}
