//! Fork and join that cannot overflow a stack.
//!
//! A thread that waits in a join takes up other tasks on top of its own, any number deep, and each
//! level of a reduction holds several copies of its result, such as the SAH's bins. Rayon's own
//! reductions would take 65 KB a level for those, and check nothing.

/// A subtree with more references than this builds its two children in parallel.
pub(super) const PARALLEL_THRESHOLD: usize = 1024;

/// Runs `task` on a fresh stack if the thread's own is low.
pub(super) fn with_stack<T>(task: impl FnOnce() -> T) -> T {
    const RED_ZONE_BYTES: usize = 1 << 20;
    stacker::maybe_grow(RED_ZONE_BYTES, 8 * RED_ZONE_BYTES, task)
}

pub(super) fn join<T: Send>(
    left: impl FnOnce() -> T + Send,
    right: impl FnOnce() -> T + Send,
) -> (T, T) {
    rayon::join(|| with_stack(left), || with_stack(right))
}

/// The most items that one task of a reduction maps.
const CHUNK_ITEMS: usize = 8192;

/// Maps chunks of `items` and merges the results, in parallel if there are many.
pub(super) fn map_reduce<T: Sync, R: Send>(
    items: &[T],
    map: &(impl Fn(&[T]) -> R + Sync),
    merge: &(impl Fn(R, R) -> R + Sync),
) -> R {
    if items.len() <= CHUNK_ITEMS {
        return map(items);
    }
    let (left, right) = items.split_at(items.len() / 2);
    let (left, right) = join(|| map_reduce(left, map, merge), || map_reduce(right, map, merge));
    merge(left, right)
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn deep_reduction_of_large_results_has_stack_to_spare_in_every_task() {
        const ITEMS: usize = CHUNK_ITEMS << 14;
        let map = |items: &[()]| {
            assert!(stacker::remaining_stack().unwrap() > 1 << 19);
            black_box([items.len(); 1024])
        };
        let merge = |a: [usize; 1024], b: [usize; 1024]| black_box([a[0] + b[0]; 1024]);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(16).stack_size(1 << 18);
        let count = pool.build().unwrap().install(|| map_reduce(&[(); ITEMS], &map, &merge)[0]);
        assert_eq!(count, ITEMS);
    }
}
