//! A view as the flags that give it. Its spec and its command both come from these words, so the two
//! cannot differ.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::spec::{Input, KEYS, Key, RenderSpec, Syntax};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Flags {
    pub scenes: Vec<PathBuf>,
    /// By the key's name: a word for each time that its flag is given.
    pub words: BTreeMap<&'static str, Vec<OsString>>,
}

pub(super) fn key(name: &str) -> &'static Key {
    Key::named(name).expect("the viewer names only keys that exist")
}

/// Reads `words` into `spec`. The error names the key and the value.
pub(super) fn read(key: &Key, words: &[OsString], spec: &mut RenderSpec) -> Result<()> {
    let words = Vec::from_iter(words.iter().map(OsString::as_os_str));
    key.set(spec, Input::Words(&words)).map_err(|fault| {
        Error::Input(format!("{} cannot be {:?}: {fault}", key.flag(), words.join(" ".as_ref())))
    })
}

impl Flags {
    /// Takes the place of the flags that cannot be given with it.
    pub fn set(&mut self, name: &str, words: Vec<OsString>) {
        let new = key(name);
        self.words.retain(|other, _| !new.conflicts_with(key(other)));
        self.words.insert(new.name, words);
    }

    pub fn set_word(&mut self, name: &str, word: impl ToString) {
        self.set(name, vec![word.to_string().into()]);
    }

    pub fn word(&self, name: &str) -> Option<String> {
        Some(self.words.get(name)?.last()?.to_string_lossy().into())
    }

    pub fn spec(&self) -> Result<RenderSpec> {
        let mut spec = RenderSpec::default();
        self.words.iter().try_for_each(|(name, words)| read(key(name), words, &mut spec))?;
        Ok(spec)
    }

    /// The first scene's name, in letters that are safe in any file's name and in a header.
    pub fn stem(&self) -> String {
        const MOST_LETTERS: usize = 60;
        let stem = crate::import::stem(&self.scenes[0]);
        let parts = stem.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
        let stem = String::from_iter(Vec::from_iter(parts).join("-").chars().take(MOST_LETTERS));
        if stem.is_empty() { "scene".into() } else { stem }
    }

    /// One line for a shell.
    pub fn command(&self) -> String {
        let mut line = vec!["raytrace".to_owned()];
        for scene in &self.scenes {
            // It could pass for a flag or a subcommand.
            let is_ambiguous = scene.as_os_str().as_encoded_bytes().starts_with(b"-")
                || scene.extension().is_none();
            let folder = PathBuf::from(if is_ambiguous { "." } else { "" });
            line.push(quoted(folder.join(scene).as_os_str()));
        }
        let (outputs, others): (Vec<_>, _) = KEYS.iter().partition(|key| key.name == "output");
        for key in others.into_iter().chain(outputs) {
            let flag = if key.name == "output" { "-o".into() } else { format!("--{}", key.flag()) };
            line.extend(self.words.get(key.name).into_iter().flatten().map(|word| {
                let has_dash = word.as_encoded_bytes().starts_with(b"-");
                match (key.syntax, word.to_str()) {
                    (Syntax::Boolean, Some("true")) | (Syntax::OptionalText, Some("")) => {
                        flag.clone()
                    }
                    (Syntax::Boolean | Syntax::OptionalText, _) => {
                        format!("{flag}={}", quoted(word))
                    }
                    _ if has_dash => format!("{flag}={}", quoted(word)),
                    _ => format!("{flag} {}", quoted(word)),
                }
            }));
        }
        line.join(" ")
    }
}

/// A word with control characters or stray bytes gets `$'...'`, so that the line stays one line of text.
pub(crate) fn quoted(word: &OsStr) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "+,-./:@_".contains(letter);
    match word.to_str().filter(|text| !text.contains(char::is_control)) {
        Some(text) if !text.is_empty() && text.chars().all(is_plain) => text.into(),
        Some(text) => shlex::try_quote(text).expect("it has no NUL").into(),
        None => {
            let escaped = word.as_encoded_bytes().iter().map(|&byte| match is_plain(byte.into()) {
                true => char::from(byte).into(),
                false => format!("\\{byte:03o}"),
            });
            format!("$'{}'", String::from_iter(escaped))
        }
    }
}

#[test]
fn shell_reads_each_word_back_as_it_was() {
    use std::os::unix::ffi::OsStrExt;

    let words: [&[u8]; 8] = [
        b"1,-2,3",
        b"",
        b"a b'c\"d",
        b"$(touch x) `id` ; *",
        b"~!#{a,b}",
        "部屋.obj".as_bytes(),
        b"a\nb\x1b[2J'7",
        b"\xff1\\",
    ];
    for word in words {
        let line = format!("printf %s {}", quoted(OsStr::from_bytes(word)));
        assert!(!line.contains(char::is_control), "{line}");
        let echoed = std::process::Command::new("bash").args(["-c", &line]).output().unwrap();
        assert_eq!(echoed.stdout, word, "{line}");
    }
}
