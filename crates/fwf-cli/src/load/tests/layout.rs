//! Separators, encodings, titles, headers and footers.

use super::*;

const CLEAN: &str = "date,load\n2024-03-01,1.5\n2024-03-02,-2\n2024-03-03,1250.25\n2024-03-04,4\n";
const LOAD: [f64; 4] = [1.5, -2.0, 1250.25, 4.0];

#[track_caller]
fn assert_like_clean(bytes: impl AsRef<[u8]>) {
    let (recording, schema) = assert_reads(bytes, "", &LOAD);
    assert_eq!(labels(&recording), ["2024-03-01", "2024-03-02", "2024-03-03", "2024-03-04"]);
    assert_eq!(schema.columns.target.title(), "load");
}

#[test]
fn separators() {
    for separator in [",", ";", "\t", "|", " ", "   ", ", ", " \t "] {
        assert_like_clean(CLEAN.replace(',', separator));
    }
    assert_like_clean(CLEAN.replace(',', ";").replace('.', ","));
    assert_like_clean(CLEAN.replace(',', "  ").replace('.', ","));
    assert_like_clean(CLEAN.replace('\n', ",,\n"));
    assert_like_clean(format!(
        "\"{}\"",
        CLEAN.trim().replace(',', "\",\"").replace('\n', "\"\n\"")
    ));
}

#[test]
fn line_endings_keep_line_numbers() {
    for ending in ["\n", "\r\n", "\r"] {
        assert_like_clean(CLEAN.replace('\n', ending));
        let bad = CLEAN.replace("\n2024-03-03,1250.25", "\n\n2024-03-03,x1");
        assert_refused(read(bad.replace('\n', ending), ""), &["line 5, column 2 (\"load\")", "x1"]);
    }
}

#[test]
fn encodings() {
    let text = CLEAN.replace("load", "£ per µg/m³");
    let utf16 = || "\u{feff}".encode_utf16().chain(text.encode_utf16());
    for bytes in [
        format!("\u{feff}{text}").into_bytes(),
        utf16().flat_map(u16::to_le_bytes).collect(),
        utf16().flat_map(u16::to_be_bytes).collect(),
        encoding_rs::WINDOWS_1252.encode(&text).0.into_owned(),
    ] {
        let (_, schema) = assert_reads(bytes, "--time date", &LOAD);
        assert_eq!(schema.columns.target.title(), "£ per µg/m³");
    }
}

#[test]
fn rows_above_the_header() {
    for above in [
        "Daily load\n",
        "Daily load,\n,\n",
        "Report, March 2024\n",
        "sep=,\n",
        "# Exported: 2024-05-01\n# Rows: 4\n",
        "Station,Berlin\nLatitude,52.5\nExported,2024-05-01\n",
        "latitude,longitude,height\n52.5,13.4,38\n\n",
        "2024-05-01\n\n",
        "When,What\n",
    ] {
        assert_like_clean(format!("{above}{CLEAN}"));
    }
    assert_reads(
        "rate,100\ngain,2\nu,y\n1,5\n4,6\n2,9\n8,1\n",
        "--target y",
        &[5.0, 6.0, 9.0, 1.0],
    );
}

#[test]
fn rows_between_header_and_data() {
    for between in [",MW", "[UTC],[MW]", ",-", "----,----", ""] {
        assert_like_clean(CLEAN.replace("load\n", &format!("load\n{between}\n")));
    }
}

#[test]
fn repeated_names_take_in_the_rows_below() {
    let text = "Yr,CO2,CO2\n,,filled\n,[ppm],[ppm]\n2001,1,2\n2002,5,4\n2003,2,7\n";
    let (_, schema) = assert_reads(text, "--target 3", &[2.0, 4.0, 7.0]);
    assert_eq!(schema.columns.target.title(), "CO2 filled [ppm]");
    assert_refused(read("a,a\n1,2\n5,4\n2,7\n", "--target a"), &["columns 1 and 2", "position"]);
}

#[test]
fn footers_and_rows_of_nothing() {
    for below in [
        "\nSource: a meter, 1981-1990\n",
        "Total,1253.75\n",
        ",1253.75\n",
        ",\n,\n",
        "(4 rows)\n",
        "1) Provisional\n2024-05-05 export,by us\n",
    ] {
        assert_like_clean(format!("{CLEAN}{below}"));
    }
    for inside in ["", ",", "  ", "# meter changed", "date,load"] {
        assert_like_clean(CLEAN.replace("-2\n", &format!("-2\n{inside}\n")));
    }
    assert_reads("shop,y\na,1\nb,5\nc,2\nTotal,8\n", "", &[1.0, 5.0, 2.0]);
    let ending_in = |last: u32| format!("y\n{}{last}\n", "4\n1\n".repeat(6));
    assert_reads(ending_in(30), "", &[4.0, 1.0].repeat(6));
    assert_eq!(read(ending_in(31), "").unwrap().0.target[12], 31.0);
    assert_reads("kind,y\nTotal,1\nTotal,5\nTotal,2\n", "", &[1.0, 5.0, 2.0]);
    assert_reads("u,y\n3,1\n1,5\n7,2\nSource: us, 2024\n", "--target y", &[1.0, 5.0, 2.0]);
}

#[test]
fn a_bad_first_or_last_row_is_no_title_or_footer() {
    assert_refused(read(CLEAN.replace("1.5", "about 1.5"), ""), &["line 2, column 2"]);
    assert_refused(read(CLEAN.replace("03-01", "13-01"), ""), &["line 2, column 1"]);
    assert_refused(read(CLEAN.replace("03-04", "03-44"), ""), &["line 5, column 1"]);
    assert_refused(read("y\nabout 5\n1\n5\n2\n", ""), &["line 2", "--header"]);
    assert_refused(read("y\n?0.2\n1\n5\n2\n", ""), &["line 2"]);
    assert_refused(read("y\n1\n5\n2\n?0.2\n", ""), &["line 5"]);
    assert_refused(read("y\n1\noops\n5\n2\n", ""), &["line 3"]);
    assert_refused(read("u,y\n1,oops\n5,2\n2,7\n3,1\n", "--target y"), &["line 2"]);
}

#[test]
fn no_header() {
    let (recording, _) = assert_reads(CLEAN.replace("date,load\n", ""), "", &LOAD);
    assert_eq!(labels(&recording)[0], "2024-03-01");
    let (recording, _) = assert_reads("  5\n  1\n 12\n", "", &[5.0, 1.0, 12.0]);
    assert_eq!(labels(&recording), ["1", "2", "3"]);
    assert_reads("1700,5\n1701,11\n1702,6\n", "", &[5.0, 11.0, 6.0]);
    assert_reads(
        "Source: us\nExported: 2024-01-05\n\n1700 5\n1701 11\n1702 6\n",
        "",
        &[5.0, 11.0, 6.0],
    );
    assert_reads("Source: us, Inc.\n\n1700,5,a\n1701,11,a\n1702,6,a\n", "", &[5.0, 11.0, 6.0]);
    assert_reads("5,\nNaN,\n6,\n", "", &[5.0, NAN, 6.0]);
    assert_reads("1700 5,25\n1701 3,00\n1702 6,50\n", "", &[5.25, 3.0, 6.5]);
    assert_reads("NA,5\n3,11\n1,6\n", "--target 2", &[5.0, 11.0, 6.0]);
}

#[test]
fn headers_as_programs_write_them() {
    for text in [
        "# t y\n0.0 5\n0.5 1\n1.0 7\n",
        "\"y\"\n\"1\" 5\n\"2\" 1\n\"3\" 7\n",
        "time y\n2024-01-01 00:00 5\n2024-01-01 01:00 1\n2024-01-01 02:00 7\n",
        ",y\n0,5\n1,1\n2,7\n",
        "#,y\n1,5\n2,1\n3,7\n",
        "Run 3 at 20 C\nt y\n1 5\n2 1\n3 7\nEnd of 3 rows\n",
    ] {
        assert_eq!(assert_reads(text, "", &[5.0, 1.0, 7.0]).1.columns.target.title(), "y");
    }
    assert_reads(
        "Price,Close,Open\nTicker,AB,AB\nDate,,\n2024-01-01,5,1\n2024-01-02,1,2\n",
        "--target Close",
        &[5.0, 1.0],
    );
    assert_reads(",0\n0,5\n1,1\n2,7\n", "", &[5.0, 1.0, 7.0]);
    assert_reads("year,1,2\n2001,5,3\n2002,1,3\n2003,7,4\n", "--target 1", &[5.0, 1.0, 7.0]);
    assert_reads("0\n5\n1\n7\n", "--header 1", &[5.0, 1.0, 7.0]);
}

#[test]
fn a_blank_line_is_missing_only_inside_one_column() {
    assert_reads("y\n1\n\n\n4\n\"\"\n6\n\n\n", "", &[1.0, NAN, NAN, 4.0, NAN, 6.0]);
    assert_reads("y\r\nNA\r\n1\r\n\r\n4\r\nNA\r\n", "", &[NAN, 1.0, NAN, 4.0, NAN]);
    assert_reads("y,\n1,\n,\n4,\nSource: us, 2024\n", "", &[1.0, NAN, 4.0]);
    assert_reads("u,y\n3,1\n\n1,4\n7,\n", "--target y", &[1.0, 4.0, NAN]);
}

#[test]
fn long_files_read_the_same_in_blocks_and_by_rows() {
    let cell = |row: u32| match row % 7 {
        2 | 3 => String::new(),
        5 if row % 100_000 == 5 => "#N/A".into(),
        _ => (row % 1000).to_string(),
    };
    let cells: Vec<String> = (0..700_000).map(cell).collect();
    let expected: Vec<f64> = cells.iter().map(|cell| cell.parse().unwrap_or(NAN)).collect();
    let text = format!("y\r\n{}\r\n", cells.join("\r\n"));
    // A quote makes the rest of the file be read row by row.
    for text in [text.clone(), text.replacen("\n999\r", "\n\"999\"\r", 1)] {
        let found = read(format!("{text}\r\nEnd"), "").unwrap().0.target;
        assert!(found.iter().map(|v| v.to_bits()).eq(expected.iter().map(|v| v.to_bits())));
        assert_refused(read(format!("{text}oops\r\n1"), ""), &["line 700002,"]);
    }
}

#[test]
fn cells_that_slide_are_refused() {
    assert_refused(read(CLEAN.replace("1250.25", "1,250.25"), ""), &["line 4 has 3 cells"]);
    assert_refused(
        read("a b c\n1 2 3\n4 6\n7 8 9\n5 1 1\n", "--target b"),
        &["line 3 has 2 cells"],
    );
    let open = "y,note\n1,a\n5,\"b\n2,c\n7,d\n";
    assert_refused(read(open, ""), &["line 3, column 2", "quote"]);
    assert_reads("y,note\n1,a\n5,\"b\nc\"\n2,d\n", "", &[1.0, 5.0, 2.0]);
}

#[test]
fn the_target_is_chosen_only_when_there_is_no_doubt() {
    let text = "id,u,y,rate,place\n1,4,5,50,a\n2,1,1,,b\n3,9,7,,c\n";
    assert_refused(read(text, ""), &["2 \"u\" and 3 \"y\"", "--target"]);
    assert_eq!(assert_reads(text, "--input U", &[5.0, 1.0, 7.0]).0.inputs, [[4.0, 1.0, 9.0]]);
    assert_refused(read(text, "--target z"), &["no column \"z\"", "5 \"place\""]);
    assert_refused(read(text, "--target y --input 3"), &["chosen twice"]);
}

#[test]
fn later_files_are_matched_by_name() {
    let later = read_after(CLEAN, "other,LOAD,date\n3,7,2024-03-05\n1,8,2024-03-06\n").unwrap();
    assert_eq!((later.target, later.timeline.start()), (vec![7.0, 8.0], 4));
    assert_refused(read_after(CLEAN, &CLEAN.replace("load", "price")), &["\"load\"", "--target"]);
}

#[test]
fn files_with_no_table() {
    assert_refused(read("", ""), &["empty"]);
    assert_refused(read("year,y\n2001,\n2002,\n2003,\n", ""), &["no column of numbers"]);
    assert_refused(read("date,load\n", ""), &["no rows of numbers"]);
    assert_refused(read(b"\x1f\x8b\x08\0\0\x01\0\x03", ""), &["cannot unpack"]);
    assert_refused(read(b"\x01\x02\0\0\x01\0\x03", ""), &["not text"]);
    assert_refused(read("1,".repeat(1 << 20), ""), &["1 MiB"]);
}

#[test]
fn joined_exports_repeat_every_row_of_their_header() {
    let text = "t,load\n[s],[MW]\n1,5\n2,7\n#-----\nt,load\n[s],[MW]\n3,4\n4,9\n";
    assert_reads(text, "", &[5.0, 7.0, 4.0, 9.0]);
}

#[test]
fn a_title_inside_the_data_starts_another_table_only_if_the_times_do_not_go_on() {
    assert_like_clean(format!("{CLEAN}\nThe same, adjusted\n{}", CLEAN.replace("1.5", "9")));
    assert_refused(read(CLEAN.replace("-2\n", "-2\n\nA new meter\n"), ""), &["line 5 interrupts"]);
    let overlapping = format!("{CLEAN}\nA later export\n2024-03-04,4\n2024-03-05,6\n");
    assert_refused(read(overlapping, ""), &["line 7 interrupts"]);
}

#[test]
fn a_blank_cell_in_columns_of_fixed_width_is_missing() {
    let text = "year     a     b\n2001   1.5  10.0\n2002         2.0\n2003   7.0-100.5\n2004   2.5   4.0\n";
    assert_reads(text, "--target a", &[1.5, NAN, 7.0, 2.5]);
    assert_reads(text, "--target b", &[10.0, 2.0, -100.5, 4.0]);
    assert_refused(
        read(text.replace("2002         2.0", "2002  2.0"), "--target a"),
        &["line 3 has 2 cells"],
    );
}
