//! Keeps finished frames in memory.

use std::collections::BTreeMap;
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::{FrameRef, FrameSink, SinkEvent, Snapshot};
use crate::film::{Picture, ResolvedFrame};
use crate::protocol::WrittenFrame;

pub(crate) struct MemorySink {
    pub pictures: BTreeMap<u32, Picture>,
    events: (Sender<SinkEvent>, Receiver<SinkEvent>),
}

impl MemorySink {
    pub fn new() -> Self {
        Self { pictures: BTreeMap::new(), events: unbounded() }
    }

    fn keep(&mut self, frame: &FrameRef, snapshot: &Snapshot) -> WrittenFrame {
        let began = Instant::now();
        let strips = snapshot.resolve_strips(&frame.shot, frame.place);
        let (resolved, resolved_at) = (ResolvedFrame(strips.iter().collect()), Instant::now());
        self.pictures.insert(frame.index, resolved.picture());
        snapshot.written(&resolved, (resolved_at - began).as_secs_f64(), resolved_at)
    }
}

impl FrameSink for MemorySink {
    fn preview(&mut self, frame: &FrameRef, snapshot: Snapshot) {
        self.keep(frame, &snapshot);
        _ = self.events.0.send(SinkEvent::Previewed(Ok(())));
    }

    fn frame_done(&mut self, frame: &FrameRef, snapshot: Snapshot) {
        let written = self.keep(frame, &snapshot);
        _ = self.events.0.send(SinkEvent::Written(frame.index, Ok(written)));
    }

    fn events(&self) -> Receiver<SinkEvent> {
        self.events.1.clone()
    }
}
