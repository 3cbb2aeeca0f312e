//! Gives each warning to the terminal and the pages once, though job after job repeats it.

use std::collections::HashSet;

use super::hub::Hub;
use crate::error::printable;

const MOST_REMEMBERED: usize = 1024;

pub(super) struct Warnings<'a> {
    hub: &'a Hub,
    print: &'a dyn Fn(&str),
    given: HashSet<String>,
}

impl<'a> Warnings<'a> {
    pub fn new(hub: &'a Hub, print: &'a dyn Fn(&str)) -> Self {
        Self { hub, print, given: HashSet::new() }
    }

    pub fn give(&mut self, warning: String) {
        if self.given.len() == MOST_REMEMBERED {
            self.given.clear();
        }
        if self.given.insert(warning.clone()) {
            (self.print)(&warning);
            self.hub.warn(&printable(warning));
        }
    }
}
