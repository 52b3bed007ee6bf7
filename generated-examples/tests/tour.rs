//! The tour, as a newcomer runs it.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

#[test]
fn the_tour_prints_its_findings_and_draws_the_pictures_that_it_names() -> io::Result<()> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tour");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    let output = Command::new(env!("CARGO_BIN_EXE_generated-examples")).current_dir(&folder).output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let text = String::from_utf8_lossy(&output.stdout);
    assert!(text.contains("R(z) = 1 + z + z^2/2 + z^3/6 + z^4/24") && !text.contains("NaN"), "{text}");
    let pictures: Vec<_> = text.lines().filter_map(|line| line.trim().strip_prefix("Picture: ")).collect();
    assert_eq!(pictures.len(), 5);
    for picture in pictures {
        assert!(fs::read_to_string(folder.join(picture))?.starts_with("<svg"), "{picture}");
    }
    Ok(())
}
