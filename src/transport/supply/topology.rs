//! Which rank gets a scene from which. The lowest rank of a host is its leader. The leaders form a
//! binary tree, and each has the other ranks of its host, its followers, below it.

#[derive(Clone)]
pub(crate) struct Topology {
    /// For each rank.
    leader_of: Vec<u32>,
    /// In rising order.
    leaders: Vec<u32>,
}

impl Topology {
    pub fn new(leader_of: Vec<u32>) -> Self {
        let ranks = 0..leader_of.len() as u32;
        let leaders = ranks.filter(|&rank| leader_of[rank as usize] == rank).collect();
        Self { leader_of, leaders }
    }

    pub fn rank_count(&self) -> u32 {
        self.leader_of.len() as u32
    }

    pub(super) fn leader(&self, rank: u32) -> u32 {
        self.leader_of[rank as usize]
    }

    /// Rank 0 is its own.
    pub(super) fn parent(&self, rank: u32) -> u32 {
        match self.leaders.binary_search(&rank) {
            Ok(index) => self.leaders[index.saturating_sub(1) / 2],
            Err(_) => self.leader(rank),
        }
    }
}
