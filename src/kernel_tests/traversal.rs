//! Either builder's tree finds what brute force finds, on both builds of the kernels.

use glam::Vec3;

use super::{Inspector, Query, Random, inspector};
use crate::bvh::Builder;
use crate::compile::{CompiledScene, SharedScene};
use crate::layout::NONE;
use crate::scene::{Material, Mesh, Scene};

fn compile(triangles: &[[Vec3; 3]], builder: Builder) -> CompiledScene {
    let mesh = Mesh {
        positions: triangles.concat(),
        triangles: (0..triangles.len() as u32).map(|t| [3 * t, 3 * t + 1, 3 * t + 2]).collect(),
        ..Default::default()
    };
    let scene =
        Scene { meshes: vec![mesh], materials: vec![Material::default()], ..Default::default() };
    SharedScene::with_builder(scene, Some(builder)).unwrap().with_best_tree().0
}

/// Aims at corners, edges and insides of triangles, some rays along an axis. Returns the hits.
fn compare(triangles: &[[Vec3; 3]]) -> Vec<u32> {
    let [scene, quick] = [Builder::Sah, Builder::Quick].map(|it| compile(triangles, it));
    let mut random = Random(0);
    let ray = |index: usize| {
        let [a, b, c] = triangles[(random.number() * triangles.len() as f32) as usize];
        let aims =
            [a, a.lerp(b, random.number()), a.lerp(b, random.number()).lerp(c, random.number())];
        let target = aims[index % 3] / scene.layout().unit_length;
        let offset = if index.is_multiple_of(7) {
            Vec3::AXES[index / 7 % 3]
        } else {
            random.in_unit_cube() - 0.5
        };
        let query =
            Query { origin: target + offset, direction: -offset.normalize(), ..Default::default() };
        let expected = Inspector::fastest()
            .ask(&scene, Query { kind: inspector::BRUTE_FORCE_HIT, ..query })
            .id;
        for kernels in [Inspector::fastest(), Inspector::portable()] {
            assert_eq!(kernels.ask(&scene, query).id, expected, "ray {index}");
            assert_eq!(kernels.ask(&quick, query).id, expected, "ray {index}, quick tree");
        }
        expected
    };
    (0..3000).map(ray).collect()
}

fn assert_agrees(triangles: &[[Vec3; 3]]) {
    let hits = compare(triangles).into_iter().filter(|&id| id != NONE).count();
    assert!(hits > 600, "only {hits} rays hit anything");
}

fn on_circle(turns: f32) -> Vec3 {
    let (sine, cosine) = libm::sincosf(turns * std::f32::consts::TAU);
    Vec3::new(cosine, 0.0, sine)
}

#[test]
fn soup_of_all_sizes() {
    let mut random = Random(1 << 32);
    for count in [1, 2, 3, 9, 4000] {
        let triangle = |_| {
            let (center, size) = (random.in_unit_cube(), libm::exp2f(-9.0 * random.number()));
            [(); 3].map(|()| center + (random.in_unit_cube() - 0.5) * size)
        };
        assert_agrees(&(0..count).map(triangle).collect::<Vec<_>>());
    }
}

#[test]
fn flat_grid() {
    let cell = |index: u32| {
        let corner = Vec3::new((index % 40) as f32, 0.0, (index / 40) as f32);
        let far = corner + Vec3::X + Vec3::Z;
        [[corner, corner + Vec3::X, far], [corner, far, corner + Vec3::Z]]
    };
    assert_agrees(&(0..1600).flat_map(cell).collect::<Vec<_>>());
}

#[test]
fn of_duplicates_the_first_is_hit() {
    let hits = compare(&vec![[Vec3::X, Vec3::Y, Vec3::Z]; 20_000]);
    assert!(hits.contains(&0) && hits.iter().all(|&id| id == 0 || id == NONE));
}

#[test]
fn fan() {
    let rim = |index: u32| on_circle(index as f32 / 5000.0);
    assert_agrees(
        &(0..5000).map(|index| [Vec3::ZERO, rim(index), rim(index + 1)]).collect::<Vec<_>>(),
    );
}

#[test]
fn shrinking_triangles_do_not_make_the_tree_too_deep() {
    let triangle = |index: i32| {
        let size = libm::powf(0.9, index as f32);
        [Vec3::X, Vec3::new(1.05, 0.05, 0.0), Vec3::new(1.0, 0.02, 0.05)]
            .map(|corner| corner * size)
    };
    assert!(compare(&(0..160).map(triangle).collect::<Vec<_>>()).iter().any(|&id| id != NONE));
}

#[test]
fn concentric_triangles() {
    let triangle = |index: u32| {
        let [x, y, z] = [1, 7, 49].map(|step| (1 + index / step % 7) as f32);
        [Vec3::new(-x, -y, z), Vec3::new(x, -y, -z), Vec3::new(0.0, y, 0.0)]
    };
    assert_agrees(&(0..700).map(triangle).collect::<Vec<_>>());
}

#[test]
fn triangles_without_area_are_never_hit() {
    assert!(compare(&[[Vec3::ZERO, Vec3::X, Vec3::X * 2.0]; 3]).iter().all(|&id| id == NONE));
}

#[test]
fn no_ray_leaves_a_closed_mesh_through_a_corner_or_an_edge() {
    let rim = |index: u32| on_circle((index % 300) as f32 / 300.0) * 0.9;
    let sides = |index| [Vec3::Y, -Vec3::Y].map(|tip| [tip * 0.7, rim(index), rim(index + 1)]);
    let triangles: Vec<_> = (0..300).flat_map(sides).collect();
    let scenes = [Builder::Sah, Builder::Quick].map(|builder| compile(&triangles, builder));
    let mut random = Random(0);
    for [a, b, c] in triangles.repeat(10) {
        for target in [a, b, a.lerp(b, random.number()), b.lerp(c, random.number())] {
            let origin = (random.in_unit_cube() - 0.5) * 0.2;
            let direction = (target / scenes[0].layout().unit_length - origin).normalize();
            let query = Query { origin, direction, ..Default::default() };
            assert!(scenes.iter().all(|scene| Inspector::fastest().ask(scene, query).id != NONE));
        }
    }
}
