use std::collections::VecDeque;
use std::ops::Range;

use glam::Vec3;

use super::relay::{CHUNK_BYTES, WINDOW};
use super::*;
use crate::bvh::{Builder, GpuBuild, build_quick};
use crate::compile::tests::{heap, wait_until};
use crate::compile::{GpuOrders, PackedBvh, UncheckedBvh};

const SILENCE_SECONDS: f64 = 10.0;

/// Its tree can be mapped, and so can its textures, which take more than a window of chunks.
fn scene(base_color: Vec3) -> Arc<SharedScene> {
    let mut scene = heap(80_000);
    let image = image::RgbaImage::from_fn(2000, 1500, |x, y| (x * y).to_le_bytes().into());
    (scene.images[0], scene.materials[0].base_color) = (Arc::new(image.into()), base_color);
    let scene = SharedScene::with_builder(scene, None).unwrap();
    assert!(scene.manifest()[1].bytes > (WINDOW + 1) * CHUNK_BYTES as u64);
    Arc::new(scene)
}

fn bytes_of(segments: &[crate::compile::SegmentRef]) -> u64 {
    segments.iter().map(|segment| segment.bytes).sum()
}

struct Ranks {
    supplies: Vec<SceneSupply>,
    stopped: Option<u32>,
    /// Changes each offer on its way.
    tamper: fn(&mut Offer),
    /// What each rank was last handed, and the bytes that it has sent.
    supplied: Vec<Option<Supplied>>,
    sent: Vec<u64>,
}

impl Ranks {
    fn new(leader_of: impl IntoIterator<Item = u32>) -> Self {
        let topology = Topology::new(leader_of.into_iter().collect());
        let (ranks, count) = (0..topology.rank_count(), topology.rank_count() as usize);
        let supplies = ranks.map(|rank| {
            SceneSupply::new(Builders { rank, gpus: None }, topology.clone(), SILENCE_SECONDS)
        });
        let (supplied, sent) = (vec![None; count], vec![0; count]);
        Self { supplies: supplies.collect(), stopped: None, tamper: |_| (), supplied, sent }
    }

    fn assign(&mut self, scene: &Arc<SharedScene>, ranks: Range<usize>) {
        self.supplies[0].publish(scene);
        self.supplies[ranks.clone()].iter_mut().for_each(|it| it.want(scene.reference(), 0.0));
        self.supplied[ranks].fill(None);
        self.sent.fill(0);
    }

    /// Delivers messages until none is left. Trees may still be being built.
    fn settle(&mut self, now: f64) {
        let mut queue = VecDeque::new();
        loop {
            for (rank, supply) in (0..).zip(&mut self.supplies) {
                if self.stopped != Some(rank) {
                    let slot = &mut self.supplied[rank as usize];
                    *slot = supply.poll(now).or(slot.take());
                    queue.extend(supply.take_outbox().into_iter().map(|sent| (rank, sent)));
                }
            }
            let Some((from, (to, mut message))) = queue.pop_front() else { return };
            match &mut message {
                SupplyMessage::Relay(RelayMessage::Chunk { words, .. }) => {
                    self.sent[from as usize] += 8 * words.len() as u64
                }
                SupplyMessage::Host(HostMessage::Offer(offer)) => (self.tamper)(offer),
                _ => {}
            }
            if self.stopped != Some(to) {
                self.supplies[to as usize].on_message(from, message, now);
            }
        }
    }

    /// Waits for them to be handed a scene, which must render as `scene` does.
    #[track_caller]
    fn supply(&mut self, now: f64, ranks: Range<usize>, scene: &SharedScene) {
        wait_until(|| {
            self.settle(now);
            self.supplied[ranks.clone()].iter().all(Option::is_some)
        });
        let (expected, _) = scene.with_best_tree();
        for rank in ranks {
            let (copy, _) = self.scene(rank).with_best_tree();
            let mut pairs = copy.segments().iter().zip(expected.segments());
            assert!(pairs.all(|(a, b)| a.bytes()[..] == b.bytes()[..]), "rank {rank}");
        }
    }

    fn scene(&self, rank: usize) -> Arc<SharedScene> {
        self.supplied[rank].clone().unwrap().unwrap().0
    }

    fn receipt(&self, rank: usize) -> Receipt {
        self.supplied[rank].clone().unwrap().unwrap().1
    }

    fn builders(&self, ranks: Range<usize>) -> Vec<(Builder, u32)> {
        let trees = ranks.map(|rank| self.scene(rank).trees().best().info);
        trees.map(|tree| (tree.builder, tree.rank)).collect()
    }
}

#[test]
fn scene_reaches_every_host_past_a_stopped_one() {
    let (scene, mut ranks) = (scene(Vec3::X), Ranks { stopped: Some(1), ..Ranks::new(0..9) });
    ranks.assign(&scene, 2..9);
    ranks.supply(0.0, 2..3, &scene);
    assert_eq!(ranks.sent[3], 0);
    ranks.supply(3.0, 2..9, &scene);
}

#[test]
fn rank_0_sends_two_copies_without_a_tree_and_a_later_scene_costs_only_what_changed() {
    let ([red, green], mut ranks) = ([Vec3::X, Vec3::Y].map(scene), Ranks::new(0..5));
    ranks.assign(&red, 1..5);
    ranks.supply(0.0, 1..5, &red);
    assert_eq!(ranks.sent[0], 2 * bytes_of(&red.manifest()));
    let first = ranks.scene(4);
    ranks.assign(&green, 1..5);
    ranks.supply(0.0, 1..5, &green);
    assert_eq!(ranks.sent.iter().sum::<u64>(), 4 * green.manifest()[2].bytes);
    assert!(Arc::ptr_eq(first.trees(), ranks.scene(4).trees()));
    ranks.assign(&red, 1..5);
    ranks.supply(0.0, 1..5, &red);
    assert_eq!(ranks.sent, [0; 5]);
}

#[test]
fn ranks_pass_on_a_scene_that_they_were_not_given() {
    let (scene, mut ranks) = (scene(Vec3::X), Ranks::new(0..9));
    ranks.assign(&scene, 7..8);
    ranks.supply(0.0, 7..8, &scene);
    assert!(ranks.supplied[3].is_none());
}

#[test]
fn download_of_a_scene_that_is_gone_is_dropped_for_the_next() {
    let (mut ranks, next) = (Ranks::new(0..9), scene(Vec3::Y));
    ranks.assign(&scene(Vec3::X), 7..8);
    ranks.settle(0.0);
    assert!(ranks.supplies[3].is_downloading());
    ranks.assign(&next, 7..8);
    ranks.supply(3.0, 7..8, &next);
    assert!(!ranks.supplies.iter().any(SceneSupply::is_downloading));
}

#[test]
fn each_host_gets_one_copy_and_builds_one_tree_whatever_the_order_of_its_ranks() {
    let (scene, mut ranks) = (scene(Vec3::X), Ranks::new([0, 1, 0, 1, 0, 1]));
    ranks.assign(&scene, 1..6);
    ranks.supply(0.0, 1..6, &scene);
    let (all, small) = (bytes_of(&scene.manifest()), bytes_of(&scene.manifest()[2..]));
    let expected = [all, small, small, small, small].map(|bytes| Receipt { bytes, unshared: None });
    assert_eq!([1, 2, 3, 4, 5].map(|rank| ranks.receipt(rank)), expected);
    assert_eq!(ranks.sent, [all + 2 * small, 2 * small, 0, 0, 0, 0]);
    assert_eq!(ranks.builders(1..6), [1, 0, 1, 0, 1].map(|rank| (Builder::Quick, rank)));
}

#[test]
fn better_tree_that_one_follower_asks_for_reaches_its_whole_host_and_no_other() {
    let (scene, mut ranks) = (scene(Vec3::X), Ranks::new([0, 1, 1, 1]));
    ranks.assign(&scene, 2..4);
    ranks.supply(0.0, 2..4, &scene);
    let quick = Arc::downgrade(&ranks.scene(2).trees().best().segment);
    ranks.scene(3).trees().request_sah(Cores::Shared);
    wait_until(|| {
        ranks.settle(0.0);
        ranks.builders(2..4) == [(Builder::Sah, 1); 2]
    });
    assert_eq!((scene.trees().sah_request(), quick.strong_count()), (None, 0));
}

#[test]
fn leaders_gpu_builds_its_hosts_tree_and_the_follower_gets_the_geometry_to_build_it_again() {
    let (scene, mut ranks, gpus) = (scene(Vec3::X), Ranks::new([0, 1, 1]), GpuOrders::new());
    let orders = gpus.receiver.clone();
    ranks.supplies[1].leader.builders.gpus = Some(gpus);
    std::thread::spawn(move || {
        let order = orders.recv().unwrap();
        let bvh = PackedBvh::copy_of(&build_quick(&order.prototypes.geometry()).unwrap()).unwrap();
        let (build, started) = (GpuBuild { seconds: 0.0, chunks: 1 }, std::time::Instant::now());
        order.deliver(UncheckedBvh {
            bvh,
            build,
            started,
            faults: crossbeam_channel::unbounded().0,
        })
    });
    ranks.assign(&scene, 1..3);
    ranks.supply(0.0, 1..3, &scene);
    assert_eq!(ranks.builders(1..3), [(Builder::Gpu, 1); 2]);
    let source = ranks.scene(2).trees().best().source.unwrap();
    assert_eq!(source.reference(), scene.manifest()[0]);
    assert_eq!(ranks.sent[0], bytes_of(&scene.manifest()));
}

#[test]
fn follower_that_finds_another_file_copies_from_its_leader_and_says_so() {
    let tamper = |offer: &mut Offer| {
        let [mut tree, other] = [0, 1].map(|at| serde_json::to_value(&offer.files[at].1).unwrap());
        tree["path"] = other["path"].clone();
        offer.files[0].1 = serde_json::from_value(tree).unwrap();
    };
    let (scene, mut ranks) = (scene(Vec3::X), Ranks { tamper, ..Ranks::new([0, 1, 1]) });
    ranks.assign(&scene, 2..3);
    ranks.supply(0.0, 2..3, &scene);
    assert!(ranks.receipt(2).unshared.unwrap().contains("cannot map rank 1's scene"));
    assert_eq!(ranks.sent[0], bytes_of(&scene.manifest()));
}

#[test]
fn follower_waits_for_a_leader_that_answers_and_leaves_one_that_is_silent() {
    let (scene, mut ranks) = (scene(Vec3::X), Ranks { stopped: Some(0), ..Ranks::new([0, 1, 1]) });
    ranks.assign(&scene, 2..3);
    (0..100).for_each(|second| ranks.settle(second.into()));
    ranks.stopped = None;
    ranks.supply(103.0, 2..3, &scene);
    assert_eq!(ranks.builders(2..3), [(Builder::Quick, 1)]);

    let mut ranks = Ranks { stopped: Some(1), ..Ranks::new([0, 1, 1]) };
    ranks.assign(&scene, 2..3);
    [0.0, 9.0, 11.0].into_iter().for_each(|now| ranks.settle(now));
    ranks.supply(14.0, 2..3, &scene);
    assert_eq!(ranks.builders(2..3), [(Builder::Quick, 2)]);
    assert!(ranks.receipt(2).unshared.unwrap().contains("rank 1"));
}

#[test]
fn leader_without_room_for_the_scene_tells_its_followers_which_then_give_up() {
    let mut ranks = Ranks::new([0, 1, 1]);
    let mut scene = SharedScene::with_builder(heap(1), None).unwrap().reference();
    scene.manifest[0].bytes = 1 << 50;
    ranks.supplies[2].want(scene, 0.0);
    ranks.settle(0.0);
    let error = ranks.supplied[2].take().unwrap().err().unwrap();
    assert!(error.to_string().contains("GiB of memory"), "{error}");
    // A follower that went on alone would be refused once more.
    ranks.settle(2.0 * SILENCE_SECONDS);
    assert!(ranks.supplied[2].is_none());
}

#[test]
fn builder_that_rank_0_was_told_to_use_is_every_hosts() {
    let scene = Arc::new(SharedScene::with_builder(heap(20_000), Some(Builder::Sah)).unwrap());
    let mut ranks = Ranks::new([0, 1, 1]);
    ranks.assign(&scene, 2..3);
    ranks.supply(0.0, 2..3, &scene);
    assert_eq!(ranks.builders(2..3), [(Builder::Sah, 1)]);
}
