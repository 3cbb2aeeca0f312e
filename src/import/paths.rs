//! Finds the side files that a model names, after it has moved from the machine that saved it.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::text;

/// Where archives keep images, beside the model or one level up.
const IMAGE_FOLDERS: [&str; 6] = ["textures", "texture", "tex", "maps", "images", "materials"];
/// Images get converted without the model being told.
const IMAGE_EXTENSIONS: [&str; 8] = ["png", "jpg", "jpeg", "tga", "bmp", "tif", "tiff", "webp"];
/// Only this many of a path's last parts are tried on their own.
const DEEPEST_TAIL: usize = 16;

/// Remembers the folders it has listed.
#[derive(Default)]
pub(super) struct Finder {
    folders: HashMap<PathBuf, HashMap<String, Vec<OsString>>>,
}

impl Finder {
    /// The file that `written`, found in the file at `referrer`, most plausibly means.
    pub fn find(&mut self, referrer: &Path, written: &[u8]) -> Option<PathBuf> {
        let folder = referrer.parent().unwrap_or(Path::new(""));
        let exact = folder.join(OsStr::from_bytes(written));
        if exact.is_file() {
            return Some(exact);
        }
        let unescaped: Vec<u8> = percent_encoding::percent_decode(written).collect();
        let mut spellings = vec![written, &unescaped, text::before_hash(written)];
        spellings.dedup();
        spellings.into_iter().find_map(|spelling| self.search(folder, spelling))
    }

    /// Like [`Self::find`], but settles for the same image in another format.
    pub fn find_image(&mut self, referrer: &Path, written: &[u8]) -> Option<PathBuf> {
        self.find(referrer, written).or_else(|| {
            let dot = written.iter().rposition(|&byte| byte == b'.').unwrap_or(written.len());
            IMAGE_EXTENSIONS.iter().find_map(|extension| {
                self.find(referrer, &[&written[..dot], b".", extension.as_bytes()].concat())
            })
        })
    }

    fn search(&mut self, folder: &Path, written: &[u8]) -> Option<PathBuf> {
        let written = written.strip_prefix(b"file://").unwrap_or(written);
        let parts = written.split(|byte| b"/\\:".contains(byte)).filter(|part| !part.is_empty());
        let parts: Vec<&[u8]> = parts.collect();
        let name = *parts.last()?;
        if written.starts_with(b"/") && Path::new(OsStr::from_bytes(written)).is_file() {
            return Some(OsStr::from_bytes(written).into());
        }
        let mut tails = parts.len().saturating_sub(DEEPEST_TAIL)..parts.len();
        tails.find_map(|start| self.follow(folder, &parts[start..])).or_else(|| {
            let mut usual = IMAGE_FOLDERS.iter().map(|usual| usual.as_bytes());
            usual.find_map(|usual| {
                self.follow(folder, &[usual, name])
                    .or_else(|| self.follow(folder, &[b"..", usual, name]))
            })
        })
    }

    fn follow(&mut self, folder: &Path, parts: &[&[u8]]) -> Option<PathBuf> {
        let mut path = folder.to_owned();
        for part in parts {
            let exact = path.join(OsStr::from_bytes(part));
            path = if exact.exists() { exact } else { path.join(self.look_alike(&path, part)?) };
        }
        path.is_file().then_some(path)
    }

    /// The one entry of `folder` that looks like `name`.
    fn look_alike(&mut self, folder: &Path, name: &[u8]) -> Option<OsString> {
        let entries = self.folders.entry(folder.to_owned()).or_insert_with(|| {
            let mut entries = HashMap::<_, Vec<_>>::new();
            for entry in Path::new(".").join(folder).read_dir().into_iter().flatten().flatten() {
                let name = entry.file_name();
                let folded = fold(name.as_bytes());
                if !folded.is_ascii() {
                    entries.entry(mask(&folded)).or_default().push(name.clone());
                }
                entries.entry(folded).or_default().push(name);
            }
            entries
        });
        let key = if str::from_utf8(name).is_ok() { fold(name) } else { mask(&fold(name)) };
        match entries.get(&key)?.as_slice() {
            [only] => Some(only.clone()),
            _ => None,
        }
    }
}

/// Drops what copying and exporting change in a name: letter case, the way accents are composed,
/// spaces written as underscores, and compression.
fn fold(name: &[u8]) -> String {
    use unicode_normalization::UnicodeNormalization;
    let name: String = String::from_utf8_lossy(name).nfc().collect();
    name.to_lowercase().replace(' ', "_").trim_end_matches(".gz").to_owned()
}

/// Puts one slash for each run of characters that another code page would spell differently.
fn mask(name: &str) -> String {
    let mut masked: Vec<char> = name.chars().map(|c| if c.is_ascii() { c } else { '/' }).collect();
    masked.dedup_by(|a, b| (*a, *b) == ('/', '/'));
    masked.into_iter().collect()
}
