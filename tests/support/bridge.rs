//! A running `copilot-ask bridge`, behind a proxy that can cut its connections.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicIsize, Ordering};
use std::sync::{Arc, Mutex};

use super::home::Home;
use super::processes::{Process, descendants};

pub struct Bridge {
    pub process: Child,
    /// The bridge's own, and the proxy's.
    pub direct_url: String,
    pub url: String,
    pub token: String,
    streams: Arc<Mutex<Vec<TcpStream>>>,
    /// The proxy cuts once it has passed this many more bytes to the client.
    budget: Arc<AtomicIsize>,
}

impl Bridge {
    pub fn start(home: &Home, arguments: &[&str]) -> Self {
        let mut command = home.command(env!("CARGO_BIN_EXE_copilot-ask"));
        command
            .args(["bridge", "--listen", "127.0.0.1:0"])
            .args(arguments)
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut last_word =
            || lines.next().unwrap().unwrap().rsplit(' ').next().unwrap().to_owned();
        let direct_url = last_word();
        let token = last_word();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("ws://{}/acp", listener.local_addr().unwrap());
        let bridge = Bridge {
            process,
            direct_url,
            url,
            token,
            streams: Arc::default(),
            budget: Arc::new(isize::MAX.into()),
        };
        let address = bridge.direct_url.split('/').nth(2).unwrap().to_owned();
        let streams = bridge.streams.clone();
        let budget = bridge.budget.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(&address) else { continue };
                let copy = |stream: &TcpStream| stream.try_clone().unwrap();
                streams.lock().unwrap().extend([copy(&client), copy(&server)]);
                pass(copy(&client), copy(&server), Arc::new(isize::MAX.into()));
                pass(server, client, budget.clone());
            }
        });
        bridge
    }

    pub fn cut(&self) {
        self.streams
            .lock()
            .unwrap()
            .drain(..)
            .for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }

    pub fn cut_after(&self, bytes: isize) {
        self.budget.store(bytes, Ordering::SeqCst);
    }

    pub fn agents(&self) -> Vec<Process> {
        descendants(self.process.id())
    }
}

fn pass(mut from: TcpStream, mut to: TcpStream, budget: Arc<AtomicIsize>) {
    to.set_nodelay(true).unwrap();
    std::thread::spawn(move || {
        let mut bytes = [0; 4096];
        while let Ok(count @ 1..) = from.read(&mut bytes) {
            let left = budget.fetch_sub(count as isize, Ordering::SeqCst).max(0) as usize;
            if to.write_all(&bytes[..count.min(left)]).is_err() || left <= count {
                budget.store(isize::MAX, Ordering::SeqCst);
                break;
            }
        }
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    });
}

impl Drop for Bridge {
    fn drop(&mut self) {
        self.agents().iter().for_each(Process::kill);
        let _ = (self.process.kill(), self.process.wait());
    }
}
