//! Text as users save and paste it.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use crate::Result;

/// Room for a Jacobian of the largest size at full precision.
const MOST_BYTES: u64 = 128 << 20;

/// `remedy` says how to save a file that turns out not to be text.
pub fn read_text(path: &Path, remedy: &str) -> Result<String> {
    let mut text = String::new();
    File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_string(&mut text)).map_err(
        |cause| match cause.kind() {
            ErrorKind::InvalidData => format!("{} must be UTF-8 text, and is not: {remedy}", path.display()),
            _ => format!("cannot read {}: {cause}", path.display()),
        },
    )?;
    if text.len() as u64 > MOST_BYTES {
        return Err(format!("{} is larger than the limit of {} MiB", path.display(), MOST_BYTES >> 20).into());
    }
    Ok(text)
}

/// Without a byte-order mark, and with a minus for each typeset minus sign or dash.
pub fn plain(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace(['\u{2212}', '\u{2013}'], "-")
}
