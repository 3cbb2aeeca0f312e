//! Spreads segments down the tree of ranks, in chunks that each passes on as they come. It is
//! told the time and sends nothing itself.
//!
//! This is no MPI collective, because one stalled rank would hold up all. A rank whose source falls
//! silent turns to that one's source, and in the end to rank 0.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use serde::{Deserialize, Serialize};

use super::{Outbox, Topology};
use crate::compile::{
    IDLE_SEGMENT_BYTES, Segment, SegmentCache, SegmentId, SegmentRef, SharedBytesMut,
};
use crate::error::Result;

pub(super) const CHUNK_BYTES: usize = 2 << 20;
/// How many chunks a rank asks for ahead.
pub(super) const WINDOW: u64 = 4;
const STALL_SECONDS: f64 = 2.0;

#[derive(Serialize, Deserialize)]
pub(in crate::transport) enum RelayMessage {
    Fetch {
        segment: SegmentRef,
        chunk: u64,
    },
    Chunk {
        segment: SegmentId,
        chunk: u64,
        #[serde(skip)]
        words: Vec<u64>,
    },
}

struct Download {
    segment: SegmentRef,
    bytes: SharedBytesMut,
    source: u32,
    /// Chunks that have arrived.
    count: u64,
    progressed_at: f64,
    /// Ranks, each with a chunk that it has asked for and that is not here yet.
    waiting: Vec<(u32, u64)>,
}

pub(super) struct Relay {
    rank: u32,
    pub topology: Topology,
    /// Those that were made here, for as long as a scene holds them.
    published: BTreeMap<SegmentId, Weak<Segment>>,
    received: SegmentCache<Arc<Segment>>,
    downloads: BTreeMap<SegmentId, Download>,
    wanted: Vec<SegmentRef>,
    /// Of the downloads that have ended.
    pub received_bytes: u64,
    pub outbox: Outbox<RelayMessage>,
}

fn chunk_of(bytes: &[u8], chunk: u64) -> Option<&[u8]> {
    bytes.chunks(CHUNK_BYTES).nth(chunk as usize)
}

fn chunk_message(segment: SegmentId, bytes: &[u8], chunk: u64) -> Option<RelayMessage> {
    let words = bytemuck::cast_slice(chunk_of(bytes, chunk)?).to_vec();
    Some(RelayMessage::Chunk { segment, chunk, words })
}

impl Download {
    fn ask(&self, chunks: Range<u64>, outbox: &mut Outbox<RelayMessage>) {
        let chunks = chunks.filter(|&chunk| chunk_of(&self.bytes, chunk).is_some());
        let fetch = |chunk| RelayMessage::Fetch { segment: self.segment, chunk };
        outbox.extend(chunks.map(|chunk| (self.source, fetch(chunk))));
    }

    fn serve_waiting(&mut self, outbox: &mut Outbox<RelayMessage>) {
        for (rank, chunk) in self.waiting.extract_if(.., |waiter| waiter.1 < self.count) {
            outbox.extend(chunk_message(self.segment.id, &self.bytes, chunk).map(|it| (rank, it)));
        }
    }
}

impl Relay {
    pub fn new(rank: u32, topology: Topology) -> Self {
        let (published, received, downloads, wanted, received_bytes, outbox) = Default::default();
        Self { rank, topology, published, received, downloads, wanted, received_bytes, outbox }
    }

    /// Lets other ranks fetch them.
    pub fn publish<'a>(&mut self, segments: impl IntoIterator<Item = &'a Arc<Segment>>) {
        self.published.retain(|_, segment| segment.strong_count() > 0);
        self.published.extend(segments.into_iter().map(|it| (it.id(), Arc::downgrade(it))));
    }

    /// Fetches those that this rank lacks, and keeps at most `idle_bytes` of others.
    pub fn want(&mut self, segments: Vec<SegmentRef>, idle_bytes: u64, now: f64) -> Result<()> {
        self.received.switch_to(&segments, idle_bytes);
        let missing = segments.iter().filter(|it| self.received.get(it.id).is_none());
        let missing = Vec::from_iter(missing.copied());
        self.wanted = segments;
        missing.into_iter().try_for_each(|segment| self.start_download(segment, now))
    }

    /// One that came by another way.
    pub fn insert(&mut self, segment: Segment) {
        self.received.insert(segment.reference(), Arc::new(segment));
    }

    pub fn segment(&self, id: SegmentId) -> Option<Arc<Segment>> {
        self.received.get(id).cloned().or_else(|| self.published.get(&id)?.upgrade())
    }

    /// Nothing until all are here.
    pub fn segments<const N: usize>(&self, all: &[SegmentRef; N]) -> Option<[Arc<Segment>; N]> {
        all.iter().map(|it| self.segment(it.id)).collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    pub fn is_downloading(&self) -> bool {
        !self.downloads.is_empty()
    }

    pub fn on_message(&mut self, from: u32, message: RelayMessage, now: f64) -> Result<()> {
        match message {
            RelayMessage::Fetch { segment, chunk } => self.on_fetch(from, segment, chunk, now),
            RelayMessage::Chunk { segment, chunk, words } => {
                self.on_chunk(from, segment, chunk, &words, now)
            }
        }
    }

    pub fn on_tick(&mut self, now: f64) {
        self.downloads.retain(|_, download| {
            if now - download.progressed_at <= STALL_SECONDS {
                return true;
            }
            // Ranks that wait for it have stalled as long, and turn to another source themselves.
            let is_wanted = self.wanted.contains(&download.segment);
            if is_wanted {
                (download.source, download.progressed_at) =
                    (self.topology.parent(download.source), now);
                download.ask(download.count..download.count + WINDOW, &mut self.outbox);
            }
            is_wanted
        });
    }

    fn start_download(&mut self, segment: SegmentRef, now: f64) -> Result<()> {
        if !self.downloads.contains_key(&segment.id) {
            let download = Download {
                segment,
                bytes: SharedBytesMut::without_pages(segment.bytes as usize)?,
                source: self.topology.parent(self.rank),
                count: 0,
                progressed_at: now,
                waiting: Vec::new(),
            };
            download.ask(0..WINDOW, &mut self.outbox);
            self.downloads.insert(segment.id, download);
        }
        Ok(())
    }

    /// A rank fetches what it is asked for, also if its own worker has no use for it. Trees stay
    /// within their host.
    fn on_fetch(&mut self, from: u32, segment: SegmentRef, chunk: u64, now: f64) -> Result<()> {
        if let Some(whole) = self.segment(segment.id) {
            self.outbox
                .extend(chunk_message(segment.id, whole.bytes(), chunk).map(|it| (from, it)));
        } else if self.rank > 0 && !segment.id.is_tree() {
            if !self.downloads.contains_key(&segment.id) {
                self.received.switch_to(&self.wanted, IDLE_SEGMENT_BYTES);
            }
            self.start_download(segment, now)?;
            let download = self.downloads.get_mut(&segment.id).expect("it has been started");
            download.waiting.push((from, chunk));
            download.serve_waiting(&mut self.outbox);
        }
        Ok(())
    }

    fn on_chunk(
        &mut self,
        from: u32,
        id: SegmentId,
        chunk: u64,
        words: &[u64],
        now: f64,
    ) -> Result<()> {
        let Some(download) = self.downloads.get_mut(&id).filter(|it| it.count == chunk) else {
            return Ok(());
        };
        download.bytes.write_at(chunk as usize * CHUNK_BYTES, bytemuck::cast_slice(words))?;
        (download.count, download.progressed_at) = (chunk + 1, now);
        // A source that was given up too early has been asked for a whole window too.
        download.source = from;
        download.ask(chunk + WINDOW..chunk + WINDOW + 1, &mut self.outbox);
        download.serve_waiting(&mut self.outbox);
        if chunk_of(&download.bytes, download.count).is_none() {
            let Download { segment, bytes, .. } = self.downloads.remove(&id).expect("it is there");
            self.received_bytes += segment.bytes;
            self.insert(Segment::received(segment, bytes.finish()?)?);
        }
        Ok(())
    }
}
