//! A client of the HTTP API.

use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::{HeaderMap, Request, Response};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use serde_json::Value;

use crate::{Daemon, within};

/// Sends requests to one service, with the same headers each time.
#[derive(Clone)]
pub struct Http {
    client: Client<HttpConnector, Full<Bytes>>,
    url: String,
    headers: Vec<(&'static str, String)>,
}

/// A whole response.
#[derive(Debug)]
pub struct Answer {
    /// The response's status.
    pub status: u16,
    /// The response's headers.
    pub headers: HeaderMap,
    /// The response's body.
    pub body: Bytes,
}

/// A stream of server-sent events.
pub struct Events {
    body: Incoming,
    unread: String,
}

impl Daemon {
    /// Returns a client that speaks HTTP/1.1.
    pub fn http(&self) -> Http {
        Http::new(self.url(), false)
    }
}

impl Http {
    /// Creates a client of the service at `url`.
    pub fn new(url: String, speaks_http2: bool) -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        let client =
            Client::builder(TokioExecutor::new()).http2_only(speaks_http2).build(connector);
        Self { client, url, headers: Vec::new() }
    }

    /// Returns a client that also sends this header.
    pub fn with(&self, name: &'static str, value: &str) -> Self {
        Self { headers: [&self.headers[..], &[(name, value.into())]].concat(), ..self.clone() }
    }

    async fn start(&self, route: &str, body: Bytes) -> Response<Incoming> {
        let (method, path) = route.split_once(' ').unwrap();
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        within(route, self.client.request(request.body(body.into()).unwrap())).await.unwrap()
    }

    /// Sends a body to a route such as `PUT /v1/circuits/gate`.
    pub async fn send(&self, route: &str, body: impl Into<Bytes>) -> Answer {
        let (head, body) = self.start(route, body.into()).await.into_parts();
        let body = within(route, body.collect()).await.unwrap().to_bytes();
        Answer { status: head.status.as_u16(), headers: head.headers, body }
    }

    /// Gets a path.
    pub async fn get(&self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), "").await
    }

    /// Posts JSON to a path.
    pub async fn post(&self, path: &str, json: impl ToString) -> Answer {
        self.with("content-type", "application/json")
            .send(&format!("POST {path}"), json.to_string())
            .await
    }

    /// Opens a stream of events.
    pub async fn events(&self, path: &str) -> Events {
        let response = self.start(&format!("GET {path}"), Bytes::new()).await;
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Events { body: response.into_body(), unread: String::new() }
    }
}

impl Answer {
    /// Asserts the status, and parses the body.
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:?}");
        serde_json::from_slice(&self.body).unwrap()
    }

    /// Asserts success, and parses each line of the body.
    #[track_caller]
    pub fn lines(&self) -> Vec<Value> {
        assert_eq!(self.status, 200, "{self:?}");
        str::from_utf8(&self.body).unwrap().lines().map(|line| line.parse().unwrap()).collect()
    }

    /// Asserts that the response is a problem with this status and stable code, and returns the problem.
    #[track_caller]
    pub fn problem(&self, status: u16, code: &str) -> Value {
        let problem = self.json(status);
        assert_eq!(self.headers["content-type"], "application/problem+json");
        assert!(problem["code"] == code && problem["status"] == status, "{problem}");
        problem
    }
}

impl Events {
    /// Returns the next event as an object of its fields, with its data parsed. `None` at the stream's end.
    pub async fn next(&mut self) -> Option<Value> {
        while !self.unread.contains("\n\n") {
            let frame = within("an event", self.body.frame()).await?.unwrap();
            self.unread += str::from_utf8(frame.data_ref().unwrap()).unwrap();
        }
        let event: String = self.unread.drain(..self.unread.find("\n\n")? + 2).collect();
        let fields = event.lines().filter_map(|line| line.split_once(": "));
        let parsed = |(name, text): (_, &str)| {
            (name, if name == "data" { text.parse().unwrap() } else { Value::from(text) })
        };
        Some(fields.map(parsed).collect())
    }
}
