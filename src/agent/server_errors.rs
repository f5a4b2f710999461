//! An agent's error messages, which often wrap the whole body of a server's reply.

use serde_json::Value;

/// The HTTP statuses by which a server refuses what a request holds.
pub const REFUSALS: [i64; 5] = [400, 403, 413, 415, 422];

const WRAPPERS: [&str; 3] = ["failed with message: ", "Execution failed: ", "host-rethrow: "];
const MAX_BYTES: usize = 600;

/// What it says to a person, with no full stop.
pub fn plain(message: &str) -> String {
    let text =
        WRAPPERS.iter().fold(message, |text, it| text.split_once(it).map_or(text, |it| it.1));
    // The CLI prints a whole structure here, whose last field has the server's words.
    let text = text
        .rsplit_once("last_api_error_message: Some(\"")
        .map_or(text, |it| it.1.trim_end_matches(['"', ')', ' ', '}']));
    let parse = |at: usize| {
        serde_json::Deserializer::from_str(&text[at..]).into_iter::<Value>().next()?.ok()
    };
    let text = match text.find('{').and_then(|at| Some((at, parse(at)?))) {
        Some((at, json)) => {
            text[..at].trim_start_matches("GenericFailure, ").to_owned() + &said(&json)
        }
        None => text.to_owned(),
    };
    // A proxy may answer with a page.
    let text =
        text.split("<!DOCTYPE").next().and_then(|it| it.split("<html").next()).unwrap_or_default();
    text[..text.floor_char_boundary(MAX_BYTES)].trim().trim_end_matches(['.', ':']).to_owned()
}

fn said(json: &Value) -> String {
    let Some(text) = json.as_str() else {
        let fields = ["error", "message", "body", "detail", "statusText", "code"];
        let inner = fields.iter().filter_map(|it| json.get(it)).map(said).find(|it| !it.is_empty());
        let status = json["status"].as_u64().map(|it| it.to_string());
        return status.into_iter().chain(inner).collect::<Vec<_>>().join(" ");
    };
    plain(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrappers_and_json_go() {
        for (message, expected) in [
            ("Request a.b failed with message: host-rethrow: 400 bad thing.", "400 bad thing"),
            (r#"{"error": {"message": "No quota.", "code": "quota"}}"#, "No quota"),
            (
                r#"GenericFailure, {"status":503,"body":"{\"message\": \"down\"}","headers":[]}"#,
                "503 down",
            ),
            (r#"Last error: 502 {"unknown": 1}"#, "Last error: 502"),
            ("Last error: 502 <html><body>Bad</body>", "Last error: 502"),
            (
                r#"RetriesExhausted { retries: 5, last_api_error_message: Some("413 Too big") }"#,
                "413 Too big",
            ),
            ("Expected { here", "Expected { here"),
        ] {
            assert_eq!(plain(message), expected);
        }
    }
}
