//! An HTTP client for the API, with assertions on its responses.

use std::time::Duration;

use serde_json::{Value, json};
use ureq::{
    Agent,
    http::{HeaderMap, Request},
};

#[derive(Clone)]
pub struct Client {
    pub base: String,
    token: Option<String>,
    agent: Agent,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Vec<u8>,
}

impl Client {
    pub fn new(base: &str, token: Option<&str>) -> Self {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .timeout_global(Some(Duration::from_secs(120)));
        Self { base: base.to_owned(), token: token.map(str::to_owned), agent: config.build().into() }
    }

    pub fn with_token(&self, token: Option<&str>) -> Self {
        Self::new(&self.base, token)
    }

    /// Returns a client with a new token that has one scope.
    pub fn scoped(&self, scope: &str) -> Self {
        self.token(json!({"name": scope, "scopes": [scope]}))
    }

    /// Creates this token, and returns a client that uses it.
    pub fn token(&self, new: Value) -> Self {
        self.with_token(self.post("/v1/tokens", new).ok()["token"].as_str())
    }

    /// Sends a request, and returns `None` if no answer came.
    pub fn try_send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl AsRef<[u8]>,
    ) -> Option<Reply> {
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.base));
        if let Some(token) = &self.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response = match method {
            "GET" | "HEAD" | "DELETE" | "OPTIONS" => self.agent.run(request.body(()).unwrap()),
            _ => self.agent.run(request.body(body.as_ref()).unwrap()),
        };
        let (head, body) = response.ok()?.into_parts();
        let bytes = body.into_with_config().limit(u64::MAX).read_to_vec().ok()?;
        Some(Reply { status: head.status.as_u16(), headers: head.headers, bytes })
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Reply {
        self.try_send(method, path, headers, body).unwrap_or_else(|| panic!("{method} {path} got no answer"))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[], "")
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, &[], "")
    }

    /// The body is a JSON value, or text to send as it is.
    #[track_caller]
    pub fn post(&self, path: &str, body: impl ToString) -> Reply {
        self.send("POST", path, &[], body.to_string())
    }

    #[track_caller]
    pub fn put(&self, path: &str, body: impl ToString) -> Reply {
        self.send("PUT", path, &[], body.to_string())
    }

    #[track_caller]
    pub fn patch(&self, path: &str, body: impl ToString) -> Reply {
        self.send("PATCH", path, &[], body.to_string())
    }

    /// Returns the items of all pages of a list.
    #[track_caller]
    pub fn all(&self, path: &str) -> Value {
        let (separator, mut items, mut cursor) =
            (if path.contains('?') { '&' } else { '?' }, Vec::new(), String::new());
        loop {
            let page = self.get(&format!("{path}{separator}limit=1000{cursor}")).ok();
            items.extend(page["items"].as_array().unwrap().clone());
            match page["nextCursor"].as_str() {
                Some(next) => cursor = format!("&cursor={next}"),
                None => return items.into(),
            }
        }
    }
}

impl Reply {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// Asserts that the request succeeded, and returns the JSON body.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!((200..300).contains(&self.status), "{}: {}", self.status, self.text());
        if self.bytes.is_empty() { Value::Null } else { serde_json::from_slice(&self.bytes).unwrap() }
    }

    /// Asserts that the response is a well-formed problem with this status, and returns it.
    #[track_caller]
    pub fn problem(&self, status: u16) -> Value {
        assert_eq!((self.status, self.header("content-type")), (status, "application/problem+json"), "{}", self.text());
        let problem: Value = serde_json::from_slice(&self.bytes).unwrap();
        assert_eq!((&problem["status"], &problem["requestId"]), (&json!(status), &json!(self.header("x-request-id"))));
        problem
    }

    /// Asserts that the status is 422, and returns the pointers of the errors.
    #[track_caller]
    pub fn faults(&self) -> Value {
        super::column(&self.problem(422)["errors"], "pointer")
    }
}
