//! What the pages' threads and the thread that renders share. Of each kind of news only the latest is
//! kept, so a slow page misses some and holds nobody up.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded};
use serde_json::{Value, json};

use super::camera_path::CameraPath;
use super::request::Request;
use super::view::View;
use crate::error::{Error, Result, printable};
use crate::job::Shot;
use crate::sink::Snapshot;

pub(super) const MOST_PAGES: usize = 8;
const MOST_REQUESTS: usize = 64;
/// That wait for one page, and that a new page is told of.
const MOST_MESSAGES: usize = 16;
/// A page is sent nothing while it has not drawn so many pictures, or so many bytes of them.
const MOST_UNDRAWN: usize = 3;
const MOST_UNDRAWN_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PageId(u64);

/// Of each page, the last request that something takes into account.
pub(super) type Serials = BTreeMap<PageId, u64>;

/// A finished job, whose pixels all have the samples of its shot.
pub(super) struct Rendered {
    pub view: Arc<View>,
    pub shot: Arc<Shot>,
    pub snapshot: Arc<Snapshot>,
    pub is_draft: bool,
    pub samples_per_second: f64,
    pub serials: Serials,
}

pub(super) struct Picture {
    pub rendered: Rendered,
    pub header: Value,
    pub jpeg: Vec<u8>,
}

/// What is to be sent to a page.
#[derive(Default)]
pub(super) struct News {
    pub texts: Vec<String>,
    pub picture: Option<Arc<Picture>>,
}

#[derive(Default)]
struct Page {
    /// The topics that have changed since it was sent them.
    unsent: Vec<&'static str>,
    messages: VecDeque<Value>,
    lacks_picture: bool,
    /// The sizes of the pictures that it was sent and has not drawn.
    undrawn: VecDeque<usize>,
    /// Of its last request that was submitted, and that was dealt with.
    submitted: u64,
    answered: u64,
}

#[derive(Default)]
struct State {
    pages: BTreeMap<PageId, Page>,
    pages_made: u64,
    requests: VecDeque<(Vec<PageId>, Request)>,
    topics: BTreeMap<&'static str, Value>,
    warnings: VecDeque<Value>,
    picture: Option<Arc<Picture>>,
    path: Option<(Arc<View>, CameraPath)>,
}

pub(super) struct Hub {
    state: Mutex<State>,
    has_news: Condvar,
    wake: (Sender<()>, Receiver<()>),
}

fn push_bounded(queue: &mut VecDeque<Value>, message: Value) {
    if queue.len() == MOST_MESSAGES {
        queue.pop_front();
    }
    queue.push_back(message);
}

impl Page {
    fn refuse(&mut self, error: &Error) {
        push_bounded(&mut self.messages, json!({ "type": "error", "value": printable(error) }));
    }

    fn mark(&mut self, topic: &'static str) {
        if !self.unsent.contains(&topic) {
            self.unsent.push(topic);
        }
    }

    fn is_due(&self) -> bool {
        let has_room = self.undrawn.len() < MOST_UNDRAWN
            && self.undrawn.iter().sum::<usize>() < MOST_UNDRAWN_BYTES;
        has_room && (self.lacks_picture || !self.unsent.is_empty()) || !self.messages.is_empty()
    }
}

impl Hub {
    pub fn new() -> Self {
        Self { state: Default::default(), has_news: Condvar::new(), wake: bounded(1) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics with the lock")
    }

    fn update<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let result = change(&mut self.state());
        self.has_news.notify_all();
        result
    }

    /// Has a message whenever the thread that renders should look up from its job.
    pub fn wakes(&self) -> &Receiver<()> {
        &self.wake.1
    }

    pub fn wake(&self) {
        _ = self.wake.0.try_send(());
    }

    /// Nothing if there are too many.
    pub fn join(&self) -> Option<PageId> {
        let mut state = self.state();
        if state.pages.len() == MOST_PAGES {
            return None;
        }
        state.pages_made += 1;
        let (id, unsent) = (PageId(state.pages_made), state.topics.keys().copied().collect());
        let (messages, lacks_picture) = (state.warnings.clone(), state.picture.is_some());
        state.pages.insert(id, Page { unsent, messages, lacks_picture, ..Default::default() });
        Some(id)
    }

    pub fn leave(&self, page: PageId) {
        self.update(|state| state.pages.remove(&page));
    }

    pub fn has_pages(&self) -> bool {
        !self.state().pages.is_empty()
    }

    /// A request that is refused is answered like any other.
    pub fn submit(&self, page: PageId, serial: u64, request: Result<Request>) {
        self.update(|state| {
            let queued = request.and_then(|request| state.queue(page, request));
            let Some(page) = state.pages.get_mut(&page) else { return };
            page.submitted = serial;
            _ = queued.inspect_err(|error| page.refuse(error));
        });
        self.wake();
    }

    /// Each with the pages that made it.
    pub fn take_requests(&self) -> (VecDeque<(Vec<PageId>, Request)>, Serials) {
        let mut state = self.state();
        _ = self.wake.1.try_recv();
        let serials = state.pages.iter().map(|(&id, page)| (id, page.submitted)).collect();
        (std::mem::take(&mut state.requests), serials)
    }

    pub fn refuse(&self, pages: &[PageId], error: &Error) {
        self.update(|state| {
            let named = state.pages.iter_mut().filter(|(id, _)| pages.contains(id));
            named.for_each(|(_, page)| page.refuse(error));
        })
    }

    /// For all pages, and for later ones.
    pub fn warn(&self, warning: &str) {
        let message = json!({ "type": "warning", "value": warning });
        self.update(|State { pages, warnings, .. }| {
            let queues = pages.values_mut().map(|page| &mut page.messages).chain([warnings]);
            queues.for_each(|queue| push_bounded(queue, message.clone()));
        })
    }

    pub fn publish(&self, topic: &'static str, value: Value) {
        self.update(|state| state.publish(topic, value))
    }

    /// `values` describes the view. Each page is also told which of its requests have been dealt with.
    pub fn publish_view(&self, path: (Arc<View>, CameraPath), values: Value, serials: &Serials) {
        self.update(|state| {
            state.path = Some(path);
            state.publish("view", values);
            for (id, page) in &mut state.pages {
                if let Some(&serial) = serials.get(id).filter(|&&it| it != page.answered) {
                    page.answered = serial;
                    page.mark("view");
                }
            }
        })
    }

    pub fn show(&self, picture: Picture) {
        self.update(|state| {
            state.picture = Some(picture.into());
            state.pages.values_mut().for_each(|page| page.lacks_picture = true);
        })
    }

    pub fn picture(&self) -> Option<Arc<Picture>> {
        self.state().picture.clone()
    }

    pub fn path(&self) -> Option<(Arc<View>, CameraPath)> {
        self.state().path.clone()
    }

    pub fn on_drawn(&self, page: PageId) {
        self.update(|state| _ = state.pages.entry(page).and_modify(|it| _ = it.undrawn.pop_front()))
    }

    /// Empty after `timeout`, and nothing once the page has left.
    pub fn wait_for_news(&self, id: PageId, timeout: Duration) -> Option<News> {
        let is_quiet = |state: &mut State| state.pages.get(&id).is_some_and(|page| !page.is_due());
        let waited = self.has_news.wait_timeout_while(self.state(), timeout, is_quiet);
        let State { pages, topics, picture, .. } =
            &mut *waited.expect("nothing panics with the lock").0;
        let (page, mut news) = (pages.get_mut(&id)?, News::default());
        news.texts.extend(page.messages.drain(..).map(|message| message.to_string()));
        if page.is_due() {
            let serial = page.answered;
            let text = |topic| json!({ "type": topic, "serial": serial, "value": topics[topic] });
            news.texts.extend(page.unsent.drain(..).map(|topic| text(topic).to_string()));
            news.picture = picture.clone().filter(|_| std::mem::take(&mut page.lacks_picture));
            page.undrawn.extend(news.picture.as_ref().map(|picture| picture.jpeg.len()));
        }
        Some(news)
    }
}

impl State {
    /// A change joins one that is waiting.
    fn queue(&mut self, page: PageId, request: Request) -> Result<()> {
        let is_full = self.requests.len() == MOST_REQUESTS;
        match (self.requests.back_mut(), request) {
            (Some((pages, Request::Set(waiting))), Request::Set(change)) => {
                waiting.merge(change);
                pages.extend((!pages.contains(&page)).then_some(page));
            }
            _ if is_full => return Err(Error::Input("the viewer is busy; try again".into())),
            (_, request) => self.requests.push_back((vec![page], request)),
        }
        Ok(())
    }

    fn publish(&mut self, topic: &'static str, value: Value) {
        if self.topics.get(topic) != Some(&value) {
            self.topics.insert(topic, value);
            self.pages.values_mut().for_each(|page| page.mark(topic));
        }
    }
}
