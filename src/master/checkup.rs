//! In place of a render: starts every device, as often as asked, and times it on a built-in scene.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use glam::{DVec3, Vec3};

use crate::clock::AwakeClock;
use crate::compile::{CompiledScene, Space};
use crate::error::Result;
use crate::layout::View;
use crate::protocol::{Batch, Cause, DeviceInfo, Failure, LeaseId, Note, Order, WorkerId};
use crate::scene::{Camera, Material, Mesh, Scene};
use crate::settings::ImageSettings;
use crate::tile::Tile;
use crate::transport::Post;

const SIDE: u32 = 128;
/// Samples are doubled until a lease takes this long.
const TIMED_SECONDS: f64 = 0.1;
const MOST_SPP: u32 = 1 << 13;

/// What has been learnt of one worker.
#[derive(Default)]
pub(crate) struct Patient {
    pub host: String,
    pub mpi_library: Option<String>,
    pub device: Option<DeviceInfo>,
    /// How long each start took that worked, failed tries included.
    pub start_seconds: Vec<f64>,
    /// Of tries at starting, and of the device once started.
    pub start_failures: Vec<Failure>,
    pub later_failures: Vec<Failure>,
    pub samples_per_second: Option<f64>,
    pub is_silent: bool,
    is_done: bool,
    heard_at: f64,
}

impl Patient {
    pub fn failures(&self) -> impl DoubleEndedIterator<Item = &Failure> {
        self.start_failures.iter().chain(&self.later_failures)
    }

    pub fn is_wrong(&self) -> bool {
        self.failures().any(|failure| failure.cause == Cause::WrongAnswer)
    }
}

/// A heap of small triangles under a lamp.
fn specimen() -> (Scene, Camera) {
    let mut random = fastrand::Rng::with_seed(0);
    let mut point = || Vec3::new(random.f32(), random.f32(), random.f32()) - 0.5;
    let mut triangle = |_| {
        let center = point();
        [(); 3].map(|()| center + 0.08 * point())
    };
    let mesh = |positions: Vec<Vec3>, material| Mesh {
        triangles: (0..positions.len() as u32 / 3)
            .map(|index| [0, 1, 2].map(|corner| 3 * index + corner))
            .collect(),
        positions,
        material,
        ..Default::default()
    };
    let lamp =
        [Vec3::NEG_X - Vec3::Z, Vec3::X - Vec3::Z, 2.0 * Vec3::Z].map(|corner| corner + Vec3::Y);
    let scene = Scene {
        meshes: vec![mesh((0..10_000).flat_map(&mut triangle).collect(), 0), mesh(lamp.into(), 1)],
        materials: vec![
            Material::default(),
            Material { emission: Vec3::ONE, ..Default::default() },
        ],
        ..Default::default()
    };
    (scene, Camera::perspective(DVec3::new(0.0, 0.6, 1.4), DVec3::ZERO, DVec3::Y, 40.0))
}

fn batch(settings: &ImageSettings, view: View, area: Tile, spp: u32) -> Batch {
    let mut batch = Batch::new(settings.sampling());
    batch.push(view, area, 0..spp);
    batch
}

/// Has each device start `starts` times. Under MPI, `ranks` are awaited until they have been silent
/// for so many seconds.
pub(crate) fn run(
    post: &Post,
    ranks: Option<(Range<u32>, f64)>,
    starts: u32,
) -> Result<BTreeMap<WorkerId, Patient>> {
    let ((scene, camera), settings) =
        (specimen(), ImageSettings { size: [SIDE; 2], ..Default::default() });
    let view = Space::of(&scene).view(&camera, settings.size);
    post.broadcast(Arc::new(CompiledScene::new(&scene)?));
    // A lease goes by its samples per pixel.
    let lease = |spp: u32| Order::Lease {
        id: LeaseId(spp.into()),
        batch: batch(&settings, view, settings.area(), spp),
    };
    let (expected, silence_seconds) = ranks.unwrap_or((0..1, f64::MAX));
    let mut patients: BTreeMap<_, _> =
        expected.map(|rank| (WorkerId(rank), Patient::default())).collect();
    let mut clock = AwakeClock::start();
    while !patients.values().all(|patient| patient.is_done || patient.is_silent) {
        let (letter, now) = (post.letters().recv_timeout(Duration::from_millis(100)), clock.now());
        patients
            .values_mut()
            .for_each(|patient| patient.is_silent = now - patient.heard_at > silence_seconds);
        let Ok(letter) = letter else { continue };
        let (patient, tell) = (patients.entry(letter.from).or_default(), |order| {
            post.tell_worker(letter.from, order)
        });
        patient.heard_at = now;
        match letter.note {
            _ if patient.is_done => {}
            Note::Hello { host, mpi_library, .. } => {
                (patient.host, patient.mpi_library) = (host, mpi_library);
                tell(Order::Start {
                    probe: batch(
                        &settings,
                        view,
                        Tile { y: SIDE / 2, height: 1, ..settings.area() },
                        2,
                    ),
                });
            }
            Note::Opened(device) => patient.device = Some(device),
            Note::Ready { seconds } => {
                patient.start_seconds.push(seconds);
                tell(if patient.start_seconds.len() < starts as usize {
                    Order::Restart
                } else {
                    lease(1)
                });
            }
            Note::Result { lease: LeaseId(spp), device_seconds, .. } => {
                patient.samples_per_second =
                    Some((spp * settings.area().pixel_count()) as f64 / device_seconds);
                patient.is_done = device_seconds >= TIMED_SECONDS || spp >= MOST_SPP.into();
                if !patient.is_done {
                    tell(lease(2 * spp as u32));
                }
            }
            Note::StartFailed { failure, is_last } => {
                patient.start_failures.push(failure);
                patient.is_done = is_last;
            }
            Note::DeviceLost { failure, .. } => {
                patient.later_failures.push(failure);
                (patient.is_done, patient.samples_per_second) = (true, None);
            }
            Note::HasScene | Note::Heartbeat | Note::Interrupted => {}
        }
    }
    Ok(patients)
}
