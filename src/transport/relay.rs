//! Spreads segments down a binary tree of ranks, in chunks that each passes on as they come. It is
//! told the time and sends nothing itself.
//!
//! This is no MPI collective, because one stalled rank would hold up all. A rank whose source falls
//! silent turns to that one's source, and in the end to rank 0.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use serde::{Deserialize, Serialize};

use crate::compile::{
    CompiledScene, IDLE_SEGMENT_BYTES, Manifest, Segment, SegmentCache, SegmentId, SegmentRef,
    SharedBytesMut,
};
use crate::error::Result;

const CHUNK_BYTES: usize = 2 << 20;
/// How many chunks a rank asks for ahead.
const WINDOW: u64 = 4;
const STALL_SECONDS: f64 = 2.0;

#[derive(Serialize, Deserialize)]
pub(super) enum RelayMessage {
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

type Outbox = Vec<(u32, RelayMessage)>;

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

#[derive(Default)]
pub(super) struct Relay {
    rank: u32,
    /// On rank 0: the segments of scenes that a job still holds.
    published: BTreeMap<SegmentId, Weak<Segment>>,
    received: SegmentCache<Arc<Segment>>,
    downloads: BTreeMap<SegmentId, Download>,
    /// The segments of the scene that this rank's worker was last given.
    wanted: Vec<SegmentRef>,
    /// Messages to send, each with its receiver.
    pub outbox: Outbox,
}

fn parent(rank: u32) -> u32 {
    rank.saturating_sub(1) / 2
}

fn chunk_of(bytes: &[u8], chunk: u64) -> Option<&[u8]> {
    bytes.chunks(CHUNK_BYTES).nth(chunk as usize)
}

fn chunk_message(segment: SegmentId, bytes: &[u8], chunk: u64) -> Option<RelayMessage> {
    let words = bytemuck::cast_slice(chunk_of(bytes, chunk)?).to_vec();
    Some(RelayMessage::Chunk { segment, chunk, words })
}

impl Download {
    fn ask(&self, chunks: Range<u64>, outbox: &mut Outbox) {
        let chunks = chunks.filter(|&chunk| chunk_of(&self.bytes, chunk).is_some());
        let fetch = |chunk| RelayMessage::Fetch { segment: self.segment, chunk };
        outbox.extend(chunks.map(|chunk| (self.source, fetch(chunk))));
    }

    fn serve_waiting(&mut self, outbox: &mut Outbox) {
        for (rank, chunk) in self.waiting.extract_if(.., |waiter| waiter.1 < self.count) {
            outbox.extend(chunk_message(self.segment.id, &self.bytes, chunk).map(|it| (rank, it)));
        }
    }
}

impl Relay {
    pub fn new(rank: u32) -> Self {
        Self { rank, ..Default::default() }
    }

    /// On rank 0: lets other ranks fetch the scene for as long as it lives.
    pub fn publish(&mut self, scene: &CompiledScene) {
        self.published.retain(|_, segment| segment.strong_count() > 0);
        self.published.extend(scene.segments().iter().map(|it| (it.id(), Arc::downgrade(it))));
    }

    /// Fetches what this rank lacks of a scene.
    pub fn want(&mut self, scene: &Manifest, now: f64) -> Result<()> {
        self.wanted = scene.into();
        self.received.switch_to(scene, IDLE_SEGMENT_BYTES);
        let missing = Vec::from_iter(scene.iter().filter(|it| self.received.get(it.id).is_none()));
        missing.into_iter().try_for_each(|&segment| self.start_download(segment, now))
    }

    /// Nothing until all its segments are here.
    pub fn scene(&self, scene: &Manifest) -> Option<Result<CompiledScene>> {
        let segments: Vec<_> =
            scene.iter().map(|it| self.received.get(it.id).cloned()).collect::<Option<_>>()?;
        Some(CompiledScene::from_segments(segments.try_into().ok()?))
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
                (download.source, download.progressed_at) = (parent(download.source), now);
                download.ask(download.count..download.count + WINDOW, &mut self.outbox);
            }
            is_wanted
        });
    }

    fn start_download(&mut self, segment: SegmentRef, now: f64) -> Result<()> {
        if !self.downloads.contains_key(&segment.id) {
            let download = Download {
                segment,
                bytes: SharedBytesMut::zeroed(segment.bytes as usize)?,
                source: parent(self.rank),
                count: 0,
                progressed_at: now,
                waiting: Vec::new(),
            };
            download.ask(0..WINDOW, &mut self.outbox);
            self.downloads.insert(segment.id, download);
        }
        Ok(())
    }

    /// A rank fetches what it is asked for, also if its own worker has no use for it.
    fn on_fetch(&mut self, from: u32, segment: SegmentRef, chunk: u64, now: f64) -> Result<()> {
        let published = self.published.get(&segment.id).and_then(Weak::upgrade);
        if let Some(whole) = published.as_ref().or(self.received.get(segment.id)) {
            self.outbox
                .extend(chunk_message(segment.id, whole.bytes(), chunk).map(|it| (from, it)));
        } else if self.rank > 0 {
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
            self.received.insert(segment, Arc::new(Segment::received(segment, bytes.finish()?)?));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use glam::Vec3;

    use super::*;
    use crate::scene::{Material, Mesh, Scene, Slot, Texture};

    /// Its textures take more than a window of chunks.
    fn scene(base_color: Vec3) -> CompiledScene {
        let image = image::RgbaImage::from_fn(2000, 1500, |x, y| (x * y).to_le_bytes().into());
        let mesh =
            Mesh { positions: Vec3::AXES.into(), triangles: vec![[0, 1, 2]], ..Default::default() };
        let textures = [(Slot::BaseColor, Texture::new(0))].into();
        let materials = vec![Material { base_color, textures, ..Default::default() }];
        let scene = Scene {
            meshes: vec![mesh],
            materials,
            images: vec![Arc::new(image.into())],
            ..Default::default()
        };
        let scene = CompiledScene::new(scene).unwrap();
        assert!(scene.byte_count() > (WINDOW + 1) * CHUNK_BYTES as u64);
        scene
    }

    struct Ranks {
        relays: Vec<Relay>,
        stopped: Option<u32>,
    }

    impl Ranks {
        fn new(stopped: Option<u32>) -> Self {
            Self { relays: (0..9).map(Relay::new).collect(), stopped }
        }

        fn assign(&mut self, scene: &CompiledScene, ranks: Range<usize>) {
            self.relays[0].publish(scene);
            self.relays[ranks].iter_mut().for_each(|it| it.want(&scene.manifest(), 0.0).unwrap());
        }

        /// Delivers messages until none is left. Returns the bytes that each rank sent.
        fn settle(&mut self, now: f64) -> Vec<u64> {
            let (mut queue, mut sent) = (VecDeque::new(), vec![0; self.relays.len()]);
            for (from, relay) in (0..).zip(&mut self.relays) {
                relay.on_tick(now);
                queue.extend(relay.outbox.drain(..).map(|(to, message)| (from, to, message)));
            }
            while let Some((from, to, message)) = queue.pop_front() {
                if let RelayMessage::Chunk { words, .. } = &message {
                    sent[from as usize] += 8 * words.len() as u64;
                }
                let relay = &mut self.relays[to as usize];
                if self.stopped != Some(to) {
                    relay.on_message(from, message, now).unwrap();
                }
                queue.extend(relay.outbox.drain(..).map(|(next, message)| (to, next, message)));
            }
            sent
        }

        fn has(&self, rank: usize, scene: &CompiledScene) -> bool {
            let Some(copy) = self.relays[rank].scene(&scene.manifest()) else { return false };
            let copy = copy.unwrap();
            copy.segments()
                .iter()
                .zip(scene.segments())
                .all(|(a, b)| a.bytes()[..] == b.bytes()[..])
        }
    }

    #[test]
    fn scene_reaches_every_rank_past_a_stopped_one() {
        let (scene, mut ranks) = (scene(Vec3::X), Ranks::new(Some(1)));
        ranks.assign(&scene, 2..9);
        ranks.settle(0.0);
        assert!(ranks.has(2, &scene) && !ranks.has(3, &scene));
        ranks.settle(3.0);
        assert!((2..9).all(|rank| ranks.has(rank, &scene)));
    }

    #[test]
    fn rank_0_sends_two_copies_and_a_later_scene_costs_only_what_changed() {
        let ([red, green], mut ranks) = ([Vec3::X, Vec3::Y].map(scene), Ranks::new(None));
        ranks.assign(&red, 1..9);
        assert_eq!(ranks.settle(0.0)[0], 2 * red.byte_count());
        ranks.assign(&green, 1..9);
        let materials = green.manifest()[2].bytes;
        assert_eq!(ranks.settle(0.0).iter().sum::<u64>(), 8 * materials);
        assert!((1..9).all(|rank| ranks.has(rank, &green)));
        ranks.assign(&red, 1..9);
        assert_eq!(ranks.settle(0.0), [0; 9]);
    }

    #[test]
    fn ranks_pass_on_a_scene_that_they_were_not_given() {
        let (scene, mut ranks) = (scene(Vec3::X), Ranks::new(None));
        ranks.assign(&scene, 7..8);
        ranks.settle(0.0);
        assert!(ranks.has(7, &scene));
    }

    #[test]
    fn download_of_a_scene_that_is_gone_is_dropped_for_the_next() {
        let (mut ranks, next) = (Ranks::new(None), scene(Vec3::Y));
        ranks.assign(&scene(Vec3::X), 7..8);
        ranks.settle(0.0);
        assert!(ranks.relays[3].is_downloading());
        ranks.assign(&next, 7..8);
        ranks.settle(3.0);
        assert!(ranks.has(7, &next) && !ranks.relays.iter().any(Relay::is_downloading));
    }
}
