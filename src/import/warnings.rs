//! Helps to give one warning for each kind of problem.

/// The count and first location of one kind of problem, so that it gives a single warning.
#[derive(Clone, Copy, Default)]
pub(super) struct Occurrences {
    pub count: usize,
    /// A byte offset or an element's index.
    pub first: Option<usize>,
}

impl Occurrences {
    pub fn add(&mut self, location: usize) {
        self.count += 1;
        self.first.get_or_insert(location);
    }

    pub fn merge(self, later: Self) -> Self {
        Self { count: self.count + later.count, first: self.first.or(later.first) }
    }
}

/// "1 face" or "3 faces".
pub(super) fn pluralize(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
