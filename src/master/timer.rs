//! When to repeat a task of which only one may run at a time: a checkpoint or a preview.

pub(super) struct Timer {
    interval: f64,
    due: f64,
    is_running: bool,
}

impl Timer {
    pub fn new(due: f64, interval: f64) -> Self {
        Self { interval, due, is_running: false }
    }

    /// Returns whether the task is to start now.
    pub fn start_if_due(&mut self, now: f64) -> bool {
        let is_due = !self.is_running && now >= self.due;
        if is_due {
            (self.is_running, self.due) = (true, f64::INFINITY);
        }
        is_due
    }

    pub fn on_finished(&mut self, now: f64) {
        (self.is_running, self.due) = (false, self.due.min(now + self.interval));
    }

    /// The task's last result is out of date, and so is that of one that is running.
    pub fn expire(&mut self) {
        self.due = 0.0;
    }
}
