//! Messages as words: the payload, untouched, then the rest, its length and a checksum.

use std::io::{self, Read, Write};

use bytemuck::{cast_slice, cast_slice_mut};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

pub(crate) trait Message: Serialize + DeserializeOwned {
    /// The bulk of the message, which `serde` skips.
    fn payload(&mut self) -> Option<&mut Vec<u64>>;
}

pub(crate) fn seal(mut message: impl Message) -> Vec<u64> {
    let mut words = message.payload().map(std::mem::take).unwrap_or_default();
    let head = postcard::to_stdvec(&message).expect("every message has a known length");
    let (start, length) = (words.len(), head.len().div_ceil(8));
    words.reserve_exact(length + 2);
    words.resize(start + length, 0);
    cast_slice_mut(&mut words[start..])[..head.len()].copy_from_slice(&head);
    words.push(length as u64);
    words.push(xxh3_64(cast_slice(&words)));
    words
}

/// Nothing if the words were changed on the way.
pub(crate) fn unseal<M: Message>(mut words: Vec<u64>) -> Option<M> {
    words.pop().filter(|&checksum| checksum == xxh3_64(cast_slice(&words)))?;
    let length = words.pop()? as usize;
    let start = words.len().checked_sub(length)?;
    let mut message: M = postcard::from_bytes(cast_slice(&words[start..])).ok()?;
    words.truncate(start);
    if let Some(payload) = message.payload() {
        *payload = words;
    }
    Some(message)
}

pub(crate) fn send(mut stream: impl Write, message: impl Message) -> io::Result<()> {
    let words = seal(message);
    stream.write_all(&words.len().to_le_bytes())?;
    stream.write_all(cast_slice(&words))
}

pub(crate) fn receive<M: Message>(mut stream: impl Read) -> io::Result<M> {
    let mut length = [0; size_of::<usize>()];
    stream.read_exact(&mut length)?;
    let words = bytemuck::allocation::try_zeroed_vec(usize::from_le_bytes(length));
    let mut words = words.map_err(|()| io::ErrorKind::InvalidData)?;
    stream.read_exact(cast_slice_mut::<u64, u8>(&mut words))?;
    unseal(words).ok_or(io::ErrorKind::InvalidData.into())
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
        let words = seal(message.clone());
        assert_eq!(unseal(words.clone()), Some(message));
        for index in 0..words.len() {
            let mut changed = words.clone();
            changed[index] ^= 1 << 40;
            assert_eq!(unseal::<Sample>(changed), None);
            assert_eq!(unseal::<Sample>(words[..index].to_vec()), None);
            assert_eq!(unseal::<Sample>(vec![0; index]), None);
        }
    }
}
