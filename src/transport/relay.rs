//! Spreads the scene down a binary tree of ranks, in chunks that each passes on as they come.
//!
//! This is no MPI collective, because one stalled rank would hold up all. A rank whose source falls
//! silent turns to that one's source, and in the end to rank 0.

use std::sync::Arc;

use super::{Post, Wire};
use crate::compile::{CompiledScene, SharedBytesMut};
use crate::error::Result;

const CHUNK_BYTES: usize = 2 << 20;
/// How many chunks a rank asks for ahead.
const WINDOW: u64 = 4;
const STALL_SECONDS: f64 = 2.0;

struct Download {
    bytes: SharedBytesMut,
    source: u32,
    /// Chunks that have arrived.
    count: u64,
    progressed_at: f64,
}

#[derive(Default)]
pub(super) struct Relay {
    download: Option<Download>,
    /// Ranks, each with a chunk that it has asked for and that is not here yet.
    waiting: Vec<(u32, u64)>,
    /// Messages to send.
    pub outbox: Vec<(u32, Wire)>,
}

fn parent(rank: u32) -> u32 {
    rank.saturating_sub(1) / 2
}

fn chunk_of(bytes: &[u8], chunk: u64) -> Option<&[u8]> {
    bytes.chunks(CHUNK_BYTES).nth(chunk as usize)
}

impl Download {
    fn ask(&self, chunks: std::ops::Range<u64>, outbox: &mut Vec<(u32, Wire)>) {
        let chunks = chunks.filter(|&chunk| chunk_of(&self.bytes, chunk).is_some());
        outbox.extend(chunks.map(|chunk| (self.source, Wire::Fetch { chunk })));
    }
}

impl Relay {
    pub fn on_offer(&mut self, rank: u32, bytes: u64, now: f64) -> Result<()> {
        let bytes = SharedBytesMut::zeroed(bytes as usize)?;
        let download = self.download.insert(Download {
            bytes,
            source: parent(rank),
            count: 0,
            progressed_at: now,
        });
        download.ask(0..WINDOW, &mut self.outbox);
        Ok(())
    }

    pub fn on_fetch(&mut self, rank: u32, chunk: u64, post: &Post) {
        let partial = self
            .download
            .as_ref()
            .filter(|download| chunk < download.count)
            .map(|download| &download.bytes[..]);
        match post
            .scene
            .get()
            .map(|scene| &scene.bytes()[..])
            .or(partial)
            .and_then(|bytes| chunk_of(bytes, chunk))
        {
            Some(bytes) => self
                .outbox
                .push((rank, Wire::Chunk { chunk, words: bytemuck::cast_slice(bytes).to_vec() })),
            None => self.waiting.push((rank, chunk)),
        }
    }

    /// The last chunk puts the scene in the post.
    pub fn on_chunk(
        &mut self,
        from: u32,
        chunk: u64,
        words: &[u64],
        now: f64,
        post: &Post,
    ) -> Result<()> {
        let Some(download) = self.download.as_mut().filter(|download| download.count == chunk)
        else {
            return Ok(());
        };
        download.bytes.write_at(chunk as usize * CHUNK_BYTES, bytemuck::cast_slice(words))?;
        (download.count, download.progressed_at) = (chunk + 1, now);
        // A source that was given up too early has been asked for a whole window too.
        download.source = from;
        download.ask(chunk + WINDOW..chunk + WINDOW + 1, &mut self.outbox);
        if let Some(whole) =
            self.download.take_if(|download| chunk_of(&download.bytes, download.count).is_none())
        {
            _ = post.scene.set(Arc::new(CompiledScene::from_bytes(whole.bytes.finish()?)?));
        }
        for (rank, chunk) in std::mem::take(&mut self.waiting) {
            self.on_fetch(rank, chunk, post);
        }
        Ok(())
    }

    pub fn on_tick(&mut self, now: f64) {
        if let Some(download) =
            self.download.as_mut().filter(|download| now - download.progressed_at > STALL_SECONDS)
        {
            (download.source, download.progressed_at) = (parent(download.source), now);
            download.ask(download.count..download.count + WINDOW, &mut self.outbox);
        }
    }

    pub fn is_downloading(&self) -> bool {
        self.download.is_some()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use glam::Vec3;

    use super::*;
    use crate::scene::{Material, Mesh, Scene, Slot, Texture};

    #[test]
    fn scene_reaches_every_rank_past_a_stopped_one() {
        let image = image::RgbaImage::from_fn(2000, 1500, |x, y| (x * y).to_le_bytes().into());
        let scene = Scene {
            meshes: vec![Mesh {
                positions: Vec3::AXES.into(),
                triangles: vec![[0, 1, 2]],
                ..Default::default()
            }],
            materials: vec![Material {
                textures: [(Slot::BaseColor, Texture::new(0))].into(),
                ..Default::default()
            }],
            images: vec![image.into()],
            ..Default::default()
        };
        let scene = Arc::new(CompiledScene::new(&scene).unwrap());
        assert!(scene.bytes().len() > (WINDOW as usize + 1) * CHUNK_BYTES);
        let (stopped, mut ranks) =
            (1, Vec::from_iter((0..9).map(|_| (Relay::default(), Post::alone()))));
        ranks[0].1.broadcast(scene.clone());
        for (rank, (relay, _)) in (0..).zip(&mut ranks).skip(2) {
            relay.on_offer(rank, scene.bytes().len() as u64, 0.0).unwrap();
        }
        let mut wires = VecDeque::new();
        for now in [0.0, 3.0] {
            for (from, (relay, _)) in (0..).zip(&mut ranks) {
                relay.on_tick(now);
                wires.extend(relay.outbox.drain(..).map(|(to, wire)| (from, to, wire)));
            }
            while let Some((from, to, wire)) = wires.pop_front() {
                let (relay, post) = &mut ranks[to as usize];
                match wire {
                    _ if to == stopped => {}
                    Wire::Fetch { chunk } => relay.on_fetch(from, chunk, post),
                    Wire::Chunk { chunk, words } => {
                        relay.on_chunk(from, chunk, &words, now, post).unwrap()
                    }
                    _ => unreachable!(),
                }
                wires.extend(relay.outbox.drain(..).map(|(next, wire)| (to, next, wire)));
            }
            assert_eq!(ranks[3].1.scene.get().is_some(), now > 0.0);
        }
        assert!(ranks[2..].iter().all(|(_, post)| post.scene().bytes()[..] == scene.bytes()[..]));
    }
}
