//! Finding workers that had to share hardware, whose times say little about scaling.

use std::collections::{BTreeMap, BTreeSet};

use crate::report::{Report, WorkerReport};

/// One remark for each GPU or set of cores that had more workers than it can serve at once.
pub(super) fn find(report: &Report) -> BTreeSet<String> {
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    for worker in &report.workers {
        hosts.entry(&worker.host).or_default().push(worker);
    }
    let mut remarks = BTreeSet::new();
    for (host, workers) in hosts {
        for worker in &workers {
            let same_gpu = workers.iter().filter(|other| other.uuid == worker.uuid).count();
            if worker.uuid.is_some() && same_gpu > 1 {
                remarks.insert(format!("{same_gpu} ranks shared one GPU on {host}"));
            }
            let cores = worker.cores.len();
            let confined =
                |other: &&&WorkerReport| other.cores.iter().all(|c| worker.cores.contains(c));
            let ranks: BTreeMap<_, _> =
                workers.iter().filter(confined).map(|it| (it.rank, it.threads.max(1))).collect();
            let threads: u32 = ranks.values().sum();
            if cores > 0 && ranks.len() > 1 && threads as usize > cores {
                let (ranks, plural) = (ranks.len(), if cores == 1 { "" } else { "s" });
                remarks.insert(format!(
                    "{ranks} ranks with {threads} threads shared {cores} core{plural} on {host}"
                ));
            }
        }
    }
    remarks
}
