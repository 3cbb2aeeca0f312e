//! Turns sums into pictures for the pages, beside the next job.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender, bounded};
use jpeg_encoder::{ColorType, SamplingFactor};
use serde_json::json;

use super::hub::{Hub, Picture, Rendered};

/// The quality of a JPEG, and the resolution of its colours.
const DRAFT: (u8, SamplingFactor) = (70, SamplingFactor::R_4_2_0);
const AT_REST: (u8, SamplingFactor) = (92, SamplingFactor::R_4_4_4);

pub(super) struct Encoder {
    queue: (Sender<Rendered>, Receiver<Rendered>),
    /// The bits of [`Self::seconds_per_pixel`].
    cost: Arc<AtomicU64>,
}

impl Encoder {
    pub fn start(hub: Arc<Hub>) -> Self {
        let encoder = Self { queue: bounded(1), cost: Arc::default() };
        let (queue, cost) = (encoder.queue.1.clone(), encoder.cost.clone());
        std::thread::spawn(move || {
            for rendered in queue {
                let (began, picture) = (Instant::now(), encode(rendered));
                if picture.rendered.is_draft {
                    let pixels = picture.rendered.shot.settings.area().pixel_count();
                    let seconds = began.elapsed().as_secs_f64() / pixels as f64;
                    cost.store(seconds.to_bits(), Ordering::Relaxed);
                }
                hub.show(picture);
            }
        });
        encoder
    }

    /// It takes the place of one that is still waiting.
    pub fn submit(&self, rendered: Rendered) {
        _ = self.queue.1.try_recv();
        _ = self.queue.0.send(rendered);
    }

    /// Of the last draft, and 0 before it.
    pub fn seconds_per_pixel(&self) -> f64 {
        f64::from_bits(self.cost.load(Ordering::Relaxed))
    }
}

fn encode(rendered: Rendered) -> Picture {
    let Rendered { view, shot, snapshot, is_draft, samples_per_second, .. } = &rendered;
    let (linear, spp, mut jpeg) = (snapshot.picture(shot), shot.settings.spp, Vec::new());
    let (quality, sampling) = if *is_draft { DRAFT } else { AT_REST };
    let mut encoder = jpeg_encoder::Encoder::new(&mut jpeg, quality);
    encoder.set_sampling_factor(sampling);
    let [width, height] = shot.settings.size.map(|side| side as u16);
    encoder
        .encode(&shot.outputs.opaque_pixels(&linear), width, height, ColorType::Rgb)
        .expect("a frame's sides fit a JPEG");
    let header = json!({
        "size": shot.settings.size,
        "full_size": view.size(),
        "spp": spp,
        "is_draft": is_draft,
        "is_finished": !is_draft && spp == view.spp,
        "samples_per_second": samples_per_second,
        "command": view.command(if *is_draft { view.spp } else { spp }),
        "hint": (!is_draft && linear.is_black()).then_some(&shot.black_image_hint),
    });
    Picture { rendered, header, jpeg }
}
