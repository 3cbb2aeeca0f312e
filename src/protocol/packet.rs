//! Messages as words: the payload, untouched, then the head, the payload's checksum and length, and
//! a checksum of those three.

use std::io::{self, Read, Write};

use bytemuck::{cast_slice, cast_slice_mut};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

/// Far more than any message between a worker and its device has.
const MOST_WORDS: usize = 1 << 26;

pub(crate) trait Message: Serialize + DeserializeOwned {
    /// The bulk of the message, which `serde` skips.
    fn payload(&mut self) -> Option<&mut Vec<u64>>;
}

/// The checksum that a payload had when it was sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Checksum(u64);

impl Checksum {
    fn of(words: &[u64]) -> Self {
        Self(xxh3_64(cast_slice(words)))
    }

    pub fn matches(self, payload: &[u64]) -> bool {
        self == Self::of(payload)
    }
}

pub(crate) fn pack(mut message: impl Message) -> Vec<u64> {
    let mut words = message.payload().map(std::mem::take).unwrap_or_default();
    let head = postcard::to_stdvec(&message).expect("every message has a known length");
    let (start, length, checksum) = (words.len(), head.len().div_ceil(8), Checksum::of(&words));
    words.reserve_exact(length + 3);
    words.resize(start + length, 0);
    cast_slice_mut(&mut words[start..])[..head.len()].copy_from_slice(&head);
    words.extend([checksum.0, start as u64]);
    words.push(Checksum::of(&words[start..]).0);
    words
}

/// Nothing if the head was changed on the way. The payload is not read: whoever uses it must first
/// see that the checksum matches.
pub(crate) fn unpack<M: Message>(mut words: Vec<u64>) -> Option<(M, Checksum)> {
    let (head_checksum, start) = (Checksum(words.pop()?), *words.last()? as usize);
    let rest = words.get(start..).filter(|rest| head_checksum.matches(rest))?;
    let (head, &[checksum, _]) = rest.split_last_chunk()?;
    let mut message: M = postcard::from_bytes(cast_slice(head)).ok()?;
    words.truncate(start);
    if let Some(payload) = message.payload() {
        *payload = words;
    }
    Some((message, Checksum(checksum)))
}

fn unpack_whole<M: Message>(words: Vec<u64>) -> Option<M> {
    let (mut message, checksum) = unpack::<M>(words)?;
    message.payload().is_none_or(|payload| checksum.matches(payload)).then_some(message)
}

pub(crate) fn send(mut stream: impl Write, message: impl Message) -> io::Result<()> {
    let words = pack(message);
    stream.write_all(&words.len().to_le_bytes())?;
    stream.write_all(cast_slice(&words))
}

pub(crate) fn receive<M: Message>(mut stream: impl Read) -> io::Result<M> {
    let mut length = [0; size_of::<usize>()];
    stream.read_exact(&mut length)?;
    let length = Some(usize::from_le_bytes(length)).filter(|&length| length <= MOST_WORDS);
    let mut words = vec![0; length.ok_or(io::ErrorKind::InvalidData)?];
    stream.read_exact(cast_slice_mut::<u64, u8>(&mut words))?;
    unpack_whole(words).ok_or(io::ErrorKind::InvalidData.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Clone, Debug, PartialEq, Serialize, serde::Deserialize)]
    struct Sample(String, #[serde(skip)] Vec<u64>);

    impl Message for Sample {
        fn payload(&mut self) -> Option<&mut Vec<u64>> {
            Some(&mut self.1)
        }
    }

    #[test]
    fn any_changed_missing_or_zeroed_word_is_noticed() {
        let message = Sample("three tiles".into(), vec![1, 2, u64::MAX]);
        let words = pack(message.clone());
        assert_eq!(unpack_whole(words.clone()), Some(message));
        for index in 0..words.len() {
            let mut changed = words.clone();
            changed[index] ^= 1 << 40;
            assert_eq!(unpack_whole::<Sample>(changed), None);
            assert_eq!(unpack_whole::<Sample>(words[..index].to_vec()), None);
            assert_eq!(unpack_whole::<Sample>(vec![0; index]), None);
        }
    }
}
