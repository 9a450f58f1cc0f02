//! The README's and the manual's `console` blocks, run in a copy of what they need.

use std::{fs, path::Path};

use crate::support::Folder;

#[test]
fn transcripts_are_true() {
    let (root, folder) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."), Folder::with(&[]));
    let cases = trycmd::TestCases::new();
    cases.register_bin("fwf", Path::new(env!("CARGO_BIN_EXE_fwf")));
    let manual = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = manual.chain([root.join("README.md")]).filter_map(|page| {
        let text = fs::read_to_string(&page).ok().filter(|text| text.contains("\n$ fwf "))?;
        Some((page.file_stem()?.to_str()?.to_owned(), text))
    });
    let pages: Vec<(String, String)> = pages.collect();
    assert!(pages.iter().any(|(name, _)| name == "command"));
    for (name, text) in pages {
        // Commands in `x.md` run in the folder `x.in`.
        let data = folder.path(&format!("{name}.in/examples/data"));
        fs::create_dir_all(&data).unwrap();
        fs::copy(root.join("examples/data/sunspots.csv"), data.join("sunspots.csv")).unwrap();
        folder.write(&format!("{name}.md"), &text);
        cases.case(folder.path(&format!("{name}.md")));
    }
    cases.run();
}
