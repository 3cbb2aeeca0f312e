//! Splits the text formats into lines, words and numbers.
//!
//! Text is handled as bytes: material names may be in any code page, and only need to be compared
//! for equality.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;

/// Text is parsed in parallel, in chunks of about this size.
pub(super) const CHUNK_BYTES: usize = 256 << 10;

/// Removes a byte order mark, turning UTF-16 into UTF-8.
pub(super) fn decode(bytes: &[u8]) -> Cow<'_, [u8]> {
    match encoding_rs::Encoding::for_bom(bytes).map(|(encoding, _)| encoding.decode(bytes).0) {
        Some(Cow::Borrowed(text)) => text.as_bytes().into(),
        Some(Cow::Owned(text)) => text.into_bytes().into(),
        None => bytes.into(),
    }
}

/// The length of the first line, and where the second starts. A line ends in LF, CR LF or CR.
pub(super) fn first_line(text: &[u8]) -> (usize, usize) {
    match memchr::memchr2(b'\n', b'\r', text) {
        Some(end) if text[end..].starts_with(b"\r\n") => (end, end + 2),
        Some(end) => (end, end + 1),
        None => (text.len(), text.len()),
    }
}

/// The lines in `text[range]` that are not blank, trimmed, each with its offset in `text`.
pub(super) fn lines(text: &[u8], range: Range<usize>) -> impl Iterator<Item = (usize, &[u8])> {
    let mut next = range.start;
    std::iter::from_fn(move || {
        while next < range.end {
            let start = next;
            let (length, step) = first_line(&text[start..range.end]);
            next += step;
            let line = trim(&text[start..start + length]);
            if !line.is_empty() {
                return Some((start, line));
            }
        }
        None
    })
}

/// Like [`lines`], but a line that ends in a backslash is joined to the next, and no-break spaces
/// become ASCII spaces.
pub(super) fn statements(
    text: &[u8],
    range: Range<usize>,
) -> impl Iterator<Item = (usize, Cow<'_, [u8]>)> {
    let mut lines = lines(text, range);
    std::iter::from_fn(move || {
        let (offset, line) = lines.next()?;
        let mut statement = Cow::Borrowed(line);
        let mut last = line;
        while continues(last) {
            let joined = statement.to_mut();
            joined.pop();
            last = lines.next().map_or(&[], |(_, line)| line);
            joined.push(b' ');
            joined.extend_from_slice(last);
        }
        Some((offset, with_plain_spaces(statement)))
    })
}

/// Replaces no-break spaces, which come with text pasted from a web page, by ASCII spaces.
pub(super) fn with_plain_spaces(line: Cow<'_, [u8]>) -> Cow<'_, [u8]> {
    if !line.is_ascii()
        && let Ok(unicode) = str::from_utf8(&line)
    {
        return trim(unicode.replace(['\u{a0}', '\u{feff}'], " ").as_bytes()).to_vec().into();
    }
    line
}

/// Whether a line ends in a continuation backslash. One in a comment may end a Windows path, and
/// one after a non-ASCII byte may be the second byte of a Shift JIS or GBK character.
fn continues(line: &[u8]) -> bool {
    line.strip_suffix(b"\\")
        .is_some_and(|rest| rest.last().is_none_or(u8::is_ascii) && !rest.contains(&b'#'))
}

/// Splits `text[range]` at statement boundaries into chunks of about `bytes`.
pub(super) fn chunks(text: &[u8], range: Range<usize>, bytes: usize) -> Vec<Range<usize>> {
    let mut chunks = Vec::new();
    let mut start = range.start;
    while start < range.end {
        let guess = (start + bytes).min(range.end);
        let whole_lines = guess + first_line(&text[guess..range.end]).1;
        let last = lines(text, whole_lines..range.end).find(|(_, line)| !continues(line));
        let end = last.map_or(range.end, |(at, _)| at + first_line(&text[at..range.end]).1);
        chunks.push(start..end);
        start = end;
    }
    chunks
}

/// Control characters count as blanks: files get padded with NUL and ended with Ctrl-Z.
pub(super) fn is_blank(byte: u8) -> bool {
    byte <= b' '
}

pub(super) fn trim(mut text: &[u8]) -> &[u8] {
    while let [first, rest @ ..] = text
        && is_blank(*first)
    {
        text = rest;
    }
    while let [rest @ .., last] = text
        && is_blank(*last)
    {
        text = rest;
    }
    text
}

pub(super) fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    line.split(|&byte| is_blank(byte)).filter(|word| !word.is_empty())
}

/// The first word of a trimmed line, and the rest.
pub(super) fn split_word(line: &[u8]) -> (&[u8], &[u8]) {
    let end = line.iter().position(|&byte| is_blank(byte)).unwrap_or(line.len());
    (&line[..end], trim(&line[end..]))
}

/// The words of a line of numbers, up to any comment. Commas may separate them.
pub(super) fn values(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    // Microsoft's C library spells NaN "1.#QNAN".
    let comment = memchr::memchr_iter(b'#', line).find(|&at| {
        !(line[..at].ends_with(b"1.") && line.get(at + 1).is_some_and(u8::is_ascii_uppercase))
    });
    let line = trim(&line[..comment.unwrap_or(line.len())]);
    let commas_separate = line.iter().all(|&byte| !is_blank(byte))
        && (line.contains(&b'.') || memchr::memchr_iter(b',', line).count() > 1);
    line.split(move |&byte| is_blank(byte) || (commas_separate && byte == b','))
        .map(|word| word.strip_suffix(b",").unwrap_or(word))
        .filter(|word| !word.is_empty())
}

/// Parses a number. Also accepts a decimal comma, Fortran's `d` exponent, C's `f` suffix and
/// spellings of NaN, and the Unicode minus sign.
pub(super) fn number(word: &[u8]) -> Option<f64> {
    let word = str::from_utf8(word).ok()?;
    word.parse().ok().or_else(|| {
        let word = word.to_ascii_lowercase();
        if word.contains("nan") || word.contains("1.#") {
            return Some(f64::NAN);
        }
        let word = word.replace('\u{2212}', "-").replace(',', ".").replace('d', "e");
        word.strip_suffix('f').unwrap_or(&word).parse().ok()
    })
}

/// Parses an integer, also one written as a float such as `3.0`.
pub(super) fn integer(word: &[u8]) -> Option<i64> {
    if (1..=18).contains(&word.len()) && word.iter().all(u8::is_ascii_digit) {
        return Some(word.iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0')));
    }
    number(word).filter(|value| value.fract() == 0.0).map(|value| value as i64)
}

/// A name without quotes or a trailing `# comment`. 3ds Max's "Material #25" is left whole.
pub(super) fn name(rest: &[u8]) -> &[u8] {
    let blank_at = |at: usize| rest.get(at).is_none_or(|&byte| is_blank(byte));
    let comment = memchr::memchr_iter(b'#', rest)
        .find(|&at| blank_at(at.wrapping_sub(1)) && blank_at(at + 1));
    unquote(trim(&rest[..comment.unwrap_or(rest.len())]))
}

/// The name up to its first " #", for the case that this does start a comment.
pub(super) fn before_hash(name: &[u8]) -> &[u8] {
    let hash = name.windows(2).position(|pair| is_blank(pair[0]) && pair[1] == b'#');
    unquote(trim(&name[..hash.unwrap_or(name.len())]))
}

pub(super) fn unquote(name: &[u8]) -> &[u8] {
    match name {
        [first @ (b'"' | b'\''), inner @ .., last] if first == last && !inner.contains(first) => {
            inner
        }
        _ => name,
    }
}

/// Quotes input for a message, truncated and without control characters.
pub(super) fn quoted(bytes: &[u8]) -> String {
    const MAX_QUOTED_BYTES: usize = 200;
    let shown = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_QUOTED_BYTES)]);
    let more = if bytes.len() > MAX_QUOTED_BYTES { "…" } else { "" };
    format!("\"{}{more}\"", shown.replace(char::is_control, " "))
}

/// Prefixes a message with the number of the line that holds byte `offset`.
pub(super) fn at_line(text: &[u8], offset: usize, fault: impl Display) -> String {
    format!("line {}: {fault}", line_number(text, offset))
}

pub(super) fn line_number(text: &[u8], offset: usize) -> usize {
    let ends = memchr::memchr2_iter(b'\n', b'\r', &text[..offset]);
    1 + ends.filter(|&end| !text[end..].starts_with(b"\r\n")).count()
}
