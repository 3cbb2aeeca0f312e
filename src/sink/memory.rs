//! Keeps finished frames in memory.

use std::collections::BTreeMap;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender, unbounded};
use rayon::prelude::*;

use super::{FrameSink, SinkEvent, Snapshot, WrittenFrame};
use crate::film::{Picture, ResolvedFrame, Strip};
use crate::job::Job;

pub(crate) struct MemorySink<'a> {
    job: &'a Job,
    pub pictures: BTreeMap<u32, Picture>,
    events: (Sender<SinkEvent>, Receiver<SinkEvent>),
}

impl<'a> MemorySink<'a> {
    pub fn new(job: &'a Job) -> Self {
        Self { job, pictures: BTreeMap::new(), events: unbounded() }
    }

    fn keep(&mut self, frame: u32, snapshot: &Snapshot) -> WrittenFrame {
        let began = Instant::now();
        let resolve = |strip| self.job.resolve(frame, &snapshot.strip(strip));
        let strips = (0..snapshot.sums.grid().strip_count()).into_par_iter();
        let strips: Vec<_> = strips.map(|strip| Strip::new(resolve(strip), None)).collect();
        let (resolved, resolved_at) = (ResolvedFrame(strips.iter().collect()), Instant::now());
        self.pictures.insert(frame, resolved.picture());
        WrittenFrame::new(snapshot, &resolved, (resolved_at - began).as_secs_f64(), resolved_at)
    }
}

impl FrameSink for MemorySink<'_> {
    fn preview(&mut self, frame: u32, snapshot: Snapshot) {
        self.keep(frame, &snapshot);
        _ = self.events.0.send(SinkEvent::Previewed(Ok(())));
    }

    fn frame_done(&mut self, frame: u32, snapshot: Snapshot) {
        let written = self.keep(frame, &snapshot);
        _ = self.events.0.send(SinkEvent::Written(frame, Ok(written)));
    }

    fn events(&self) -> Receiver<SinkEvent> {
        self.events.1.clone()
    }
}
