//! A program's output, followed as it comes. It is kept in bounded memory, so a flood fills no disk.

use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use kubetrial_model::lock;
use kubetrial_model::traffic::Line;
use tokio::net::unix::pipe;
use tokio::sync::watch;

use crate::ring::{Ring, Window};

const MOST_BYTES: usize = 16 << 20;
/// A JSON line with two stack traces fits.
const MOST_LINE_BYTES: usize = 32 << 10;
/// What a pipe holds, so one read empties it.
const PIPE_BYTES: usize = 64 << 10;

/// Standard output and standard error together. A handle: its clones share one log.
#[derive(Clone)]
pub struct Log {
    state: Arc<Mutex<State>>,
    changes: watch::Sender<()>,
}

struct State {
    lines: Ring<Line>,
    count: u64,
    unfinished: Vec<u8>,
    run_began: Instant,
    pipe: Option<Arc<pipe::Receiver>>,
}

impl Default for Log {
    fn default() -> Self {
        let (lines, run_began) = (Ring::new(MOST_BYTES), Instant::now());
        let state = State { lines, count: 0, unfinished: Vec::new(), run_began, pipe: None };
        Self { state: Arc::new(Mutex::new(state)), changes: watch::Sender::default() }
    }
}

impl Log {
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// The lines that arrived at or after `from`. It has all that a process has written by now.
    pub fn since(&self, from: Instant) -> Window<Line> {
        self.drain();
        lock(&self.state).lines.since(from)
    }

    /// The last lines of the present run, with one that has no end yet.
    pub(crate) fn end(&self) -> String {
        self.drain();
        let state = lock(&self.state);
        let lines = state.lines.since(state.run_began).items;
        let last = lines[lines.len().saturating_sub(10_000)..].iter().flat_map(|line| [line.text.as_str(), "\n"]);
        last.collect::<String>() + &String::from_utf8_lossy(&state.unfinished)
    }

    pub(crate) fn begin_run(&self) {
        self.drain();
        let mut state = lock(&self.state);
        if !state.unfinished.is_empty() {
            state.append(b"\n");
        }
        (state.run_began, state.pipe) = (Instant::now(), None);
    }

    pub(crate) fn append(&self, bytes: &[u8]) {
        lock(&self.state).append(bytes);
        self.changes.send_replace(());
    }

    /// The end that a process writes to. The other is followed until every writer has gone.
    pub(crate) fn pipe(&self) -> std::io::Result<OwnedFd> {
        let (writer, reader) = pipe::pipe()?;
        let (log, reader) = (self.clone(), Arc::new(reader));
        lock(&self.state).pipe = Some(reader.clone());
        tokio::spawn(async move {
            let has_ended = |read: std::io::Result<usize>| {
                read.map_or_else(|error| error.kind() != ErrorKind::WouldBlock, |count| count == 0)
            };
            while reader.readable().await.is_ok() && !has_ended(reader.try_io(|| log.read(&reader))) {
                tokio::task::yield_now().await;
            }
        });
        writer.into_blocking_fd()
    }

    fn drain(&self) {
        let pipe = lock(&self.state).pipe.clone();
        let _may_be_empty = pipe.map(|pipe| self.read(&pipe));
    }

    /// Under the lock, so that two readers keep the order.
    fn read(&self, pipe: &pipe::Receiver) -> std::io::Result<usize> {
        let (mut state, mut buffer) = (lock(&self.state), [0; PIPE_BYTES]);
        let count = rustix::io::read(pipe, &mut buffer[..])?;
        state.append(&buffer[..count]);
        if count > 0 {
            self.changes.send_replace(());
        }
        Ok(count)
    }
}

impl State {
    fn append(&mut self, bytes: &[u8]) {
        let at = Instant::now();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let room = MOST_LINE_BYTES - self.unfinished.len();
            self.unfinished.extend_from_slice(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                let text = String::from_utf8_lossy(&self.unfinished).trim_end_matches(['\r', '\n']).to_owned();
                self.unfinished.clear();
                self.count += 1;
                self.lines.push(at, text.len(), Arc::new(Line { number: self.count, at, text }));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[tokio::test]
    async fn what_was_written_is_there_without_a_wait() {
        let (log, start) = (Log::default(), Instant::now());
        let mut pipe = std::fs::File::from(log.pipe().unwrap());
        pipe.write_all(b"one\r\ntw\xff").unwrap();
        assert_eq!(log.since(start).items.iter().map(|line| &line.text).collect::<Vec<_>>(), ["one"]);
        assert_eq!(log.end(), "one\ntw\u{fffd}");
        log.begin_run();
        assert_eq!((log.end().as_str(), log.since(start).items.len()), ("", 2));
    }

    #[test]
    fn a_line_without_an_end_is_cut() {
        let log = Log::default();
        (0..100).for_each(|_| log.append(&[b'x'; 5000]));
        log.append(b"\nnext");
        assert_eq!(log.end(), "x".repeat(MOST_LINE_BYTES) + "\nnext");
    }
}
