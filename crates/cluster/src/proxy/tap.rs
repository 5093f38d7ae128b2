//! Reads one exchange's bodies as they pass, and records what they say.

use std::io::{BufRead, Write};

use flate2::write::MultiGzDecoder;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use hyper::body::Bytes;
use kubetrial_model::traffic::{Exchange, Verb};

use super::traffic::Traffic;
use super::wire;

/// Of one answer or watch event, unzipped.
const MOST_BYTES: usize = 128 << 20;

/// The exchange ends when this is dropped, however that comes about.
pub struct Tap {
    traffic: Traffic,
    exchange: Exchange,
    /// No write that began after this one can store under this resource version or a lower one.
    known_revision: u64,
    pub request: Bytes,
    is_protobuf: bool,
    is_reading: bool,
    gzip: Option<MultiGzDecoder<Vec<u8>>>,
    answer: Vec<u8>,
}

impl Tap {
    /// `None` if the program has too many requests open.
    pub fn begin(traffic: &Traffic, mut exchange: Exchange) -> Option<Self> {
        Some(Self {
            known_revision: traffic.begin(&mut exchange)?,
            traffic: traffic.clone(),
            exchange,
            request: Bytes::new(),
            is_protobuf: false,
            is_reading: false,
            gzip: None,
            answer: Vec::new(),
        })
    }

    pub fn head<B>(&mut self, response: &http::Response<B>) {
        let has = |name, word| {
            response.headers().get(name).and_then(|value| value.to_str().ok()).is_some_and(|it| it.contains(word))
        };
        let exchange = &mut self.exchange;
        exchange.code = Some(response.status().as_u16());
        self.is_protobuf = has(CONTENT_TYPE, "protobuf");
        self.gzip = has(CONTENT_ENCODING, "gzip").then(|| MultiGzDecoder::new(Vec::new()));
        let has_objects = !exchange.resource.is_empty() && (self.is_protobuf || has(CONTENT_TYPE, "json"));
        self.is_reading = !exchange.succeeded() || has_objects && (!exchange.is_stream || exchange.verb == Verb::Watch);
        self.traffic.answer(exchange);
    }

    pub fn data(&mut self, chunk: &[u8]) {
        if !self.is_reading {
            return;
        }
        let scanned = self.answer.len();
        match &mut self.gzip {
            Some(gzip) => {
                self.is_reading = gzip.write_all(chunk).and_then(|()| gzip.flush()).is_ok();
                self.answer.append(gzip.get_mut());
            }
            None => self.answer.extend_from_slice(chunk),
        }
        if self.exchange.verb == Verb::Watch && self.exchange.succeeded() {
            self.read_events(scanned);
        }
        if self.answer.len() > MOST_BYTES {
            (self.is_reading, self.answer) = (false, Vec::new());
            self.traffic.fault(format!("got an answer to {} that is too large to be read", self.exchange.path));
        }
    }

    /// In JSON an event is a line, and the first `scanned` bytes end none. In protobuf its length precedes it.
    fn read_events(&mut self, mut scanned: usize) {
        let (mut rest, mut events) = (self.answer.as_slice(), Vec::new());
        loop {
            let split = if self.is_protobuf {
                rest.split_first_chunk()
                    .and_then(|(size, rest)| rest.split_at_checked(u32::from_be_bytes(*size) as usize))
            } else {
                let length = scanned + (&rest[scanned..]).skip_until(b'\n').unwrap_or_default();
                Some(rest.split_at(length)).filter(|(line, _)| line.ends_with(b"\n"))
            };
            let Some((frame, after)) = split else { break };
            events.extend(wire::watch_event(frame, self.is_protobuf));
            (rest, scanned) = (after, 0);
        }
        let used = self.answer.len() - rest.len();
        self.answer.drain(..used);
        self.traffic.send(self.exchange.run, events);
    }

    fn read_write(&mut self, answer: &Bytes) {
        let exchange = &mut self.exchange;
        let deletes = matches!(exchange.verb, Verb::Delete | Verb::DeleteCollection);
        exchange.dry_run |= deletes && wire::is_dry_delete(&self.request);
        let is_done = exchange.succeeded();
        let has_object = exchange.verb != Verb::DeleteCollection;
        let answered = (is_done && has_object).then(|| wire::object(answer, exchange)).flatten();
        let has_changed = answered.as_ref().is_none_or(|object| {
            object.revision > self.known_revision || object.kind.is_empty() || deletes && !object.is_terminating
        });
        exchange.stored = is_done && has_changed && !exchange.dry_run && !exchange.is_stream;
        exchange.object = answered.or_else(|| wire::object(&self.request, exchange));
        if let Some(object) = exchange.object.as_ref().filter(|_| exchange.name.is_empty()) {
            exchange.name = object.name.clone();
        }
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        let answer = Bytes::from(std::mem::take(&mut self.answer));
        if self.exchange.code.is_some_and(|code| code >= 400) {
            self.exchange.refusal = Some(wire::refusal(&answer, &self.exchange));
        }
        let objects = match self.exchange.verb {
            Verb::List if self.exchange.succeeded() => wire::items(&answer),
            // Another subresource, such as `scale`, has the object's UID and not its content.
            Verb::Get if self.exchange.succeeded() && matches!(self.exchange.subresource.as_str(), "" | "status") => {
                Vec::from_iter(wire::item(&answer))
            }
            _ => Vec::new(),
        };
        self.traffic.send(self.exchange.run, objects.into_iter().map(|object| (object, false)).collect());
        if self.exchange.verb.is_write() {
            self.read_write(&answer);
        }
        let Exchange { stored, verb, subresource, .. } = &self.exchange;
        let is_whole =
            matches!(verb, Verb::Create | Verb::Update | Verb::Patch) && matches!(subresource.as_str(), "" | "status");
        let fields = (*stored && is_whole).then(|| wire::fields(&answer)).flatten();
        self.traffic.end(self.exchange.clone(), fields);
    }
}

#[cfg(test)]
mod tests {
    use flate2::write::GzEncoder;

    use super::*;

    #[test]
    fn watch_events_are_read_wherever_the_chunks_end() {
        let event = |kind, uid| {
            format!(r#"{{"type":"{kind}","object":{{"metadata":{{"uid":"{uid}","resourceVersion":"7"}}}}}}"#)
        };
        let plain = format!("{}\n{}\n", event("ADDED", "a"), event("DELETED", "b")).into_bytes();
        let mut zipped = GzEncoder::new(Vec::new(), Default::default());
        zipped.write_all(&plain).unwrap();
        for (encoding, body) in [("identity", plain), ("gzip", zipped.finish().unwrap())] {
            for size in 1..body.len() {
                let traffic = Traffic::default();
                let watch = Exchange::of(&http::Method::GET, &"/api/v1/pods?watch=1".parse().unwrap());
                let mut tap = Tap::begin(&traffic, watch).unwrap();
                let head = http::Response::builder().header(CONTENT_TYPE, "application/json");
                tap.head(&head.header(CONTENT_ENCODING, encoding).body(()).unwrap());
                body.chunks(size).for_each(|chunk| tap.data(chunk));
                let seen = [traffic.was_sent("a", 7), traffic.was_sent_deletion("a"), traffic.was_sent_deletion("b")];
                assert_eq!(seen.map(|at| at.is_some()), [true, false, true], "{encoding} in chunks of {size}");
            }
        }
    }
}
