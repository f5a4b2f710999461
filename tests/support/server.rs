//! An HTTP server on loopback, which records what it gets.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    pub head: String,
    pub body: Value,
    /// The body as it came, but unpacked.
    pub text: String,
    pub time: Instant,
}

#[derive(Clone)]
pub struct Server {
    pub url: String,
    requests: Arc<(Mutex<Vec<Request>>, Condvar)>,
}

impl Request {
    pub fn read(stream: impl Read) -> io::Result<Self> {
        let mut reader = BufReader::new(stream);
        let mut head = String::new();
        while reader.read_line(&mut head)? > 2 {}
        let length = head.to_lowercase().lines().find_map(|line| {
            line.strip_prefix("content-length:").and_then(|length| length.trim().parse().ok())
        });
        let mut body = vec![0; length.unwrap_or(0)];
        reader.read_exact(&mut body)?;
        let (time, mut text) = (Instant::now(), String::new());
        if flate2::read::GzDecoder::new(&body[..]).read_to_string(&mut text).is_err() {
            text = String::from_utf8_lossy(&body).into_owned();
        }
        Ok(Request { head, body: serde_json::from_str(&text).unwrap_or_default(), text, time })
    }

    pub fn path(&self) -> &str {
        self.head.split(' ').nth(1).unwrap_or_default()
    }
}

impl Server {
    /// `respond` returns the whole response. Each request has a thread, so it may wait.
    pub fn start(respond: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Server { url, requests: Arc::default() };
        let respond = Arc::new(respond);
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let requests = requests.clone();
                let respond = respond.clone();
                std::thread::spawn(move || {
                    let request = Request::read(&stream)?;
                    requests.0.lock().unwrap().push(request.clone());
                    requests.1.notify_all();
                    stream.write_all(&respond(&request))
                });
            }
        });
        server
    }

    /// The requests whose first line starts so.
    pub fn all(&self, start: &str) -> Vec<Request> {
        self.requests
            .0
            .lock()
            .unwrap()
            .iter()
            .filter(|it| it.head.starts_with(start))
            .cloned()
            .collect()
    }

    /// Waits for the `count`th such request.
    #[track_caller]
    pub fn nth(&self, start: &str, count: usize) -> Request {
        let is_early = |all: &mut Vec<Request>| {
            all.iter().filter(|it| it.head.starts_with(start)).count() < count
        };
        drop(self.requests.1.wait_timeout_while(
            self.requests.0.lock().unwrap(),
            Duration::from_secs(60),
            is_early,
        ));
        self.all(start)
            .get(count - 1)
            .unwrap_or_else(|| panic!("no {start} in {:?}", self.all("")))
            .clone()
    }
}

/// `head` is the status, and any more headers on lines of their own.
pub fn response(head: &str, body: impl ToString) -> Vec<u8> {
    let body = body.to_string();
    let headers = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
    format!("HTTP/1.0 {}\r\n{headers}\r\n\r\n{body}", head.replace('\n', "\r\n")).into_bytes()
}
