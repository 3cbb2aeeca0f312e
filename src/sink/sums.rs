//! Keeps the sums of a job's one frame, so that the next job need not wait while they are resolved.

use crossbeam_channel::{Receiver, Sender, unbounded};

use super::{FrameRef, FrameSink, SinkEvent, Snapshot};

pub(crate) struct SumsSink {
    /// Nothing until the frame is complete.
    pub snapshot: Option<Snapshot>,
    events: (Sender<SinkEvent>, Receiver<SinkEvent>),
}

impl SumsSink {
    pub fn new() -> Self {
        Self { snapshot: None, events: unbounded() }
    }
}

impl FrameSink for SumsSink {
    fn preview(&mut self, _: &FrameRef, _: Snapshot) {
        _ = self.events.0.send(SinkEvent::Previewed(Ok(())));
    }

    fn frame_done(&mut self, frame: &FrameRef, snapshot: Snapshot) {
        self.snapshot = Some(snapshot);
        _ = self.events.0.send(SinkEvent::Written(frame.index, Ok(Default::default())));
    }

    fn events(&self) -> Receiver<SinkEvent> {
        self.events.1.clone()
    }
}
