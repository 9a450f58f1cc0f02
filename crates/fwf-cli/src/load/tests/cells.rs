//! Spellings of numbers and of missing values.

use super::*;

/// A file with these cells in its second column.
fn table(separator: char, cells: &[&str]) -> String {
    let rows = cells.iter().zip(1..).map(|(cell, at)| format!("{at}{separator}\"{cell}\"\n"));
    format!("t{separator}y\n{}", rows.collect::<String>())
}

#[test]
fn numbers_as_people_write_them() {
    for cells in [
        ["1234567.5", "-0.25", "12"],
        ["1,234,567.5", "-.25", "+12"],
        ["1.234.567,5", "-0,25", "12,0"],
        ["1 234 567,5", "−0,25", "12"],
        ["1\u{a0}234\u{a0}567,5", "0,25-", "1,2E1"],
        ["1'234'567.5", "(0.25)", "1.2e+01"],
        ["12,34,567.5", "-0.25", "12"],
        ["$1,234,567.50", "-$0.25", "$12"],
        ["1.234.567,50 €", "-0,25 €", "12 €"],
    ] {
        for separator in [',', ';', '\t'] {
            assert_reads(table(separator, &cells), "", &[1234567.5, -0.25, 12.0]);
        }
    }
}

#[test]
fn one_column_with_decimal_commas_or_spaces() {
    assert_reads("y\n1,5\n12,25\n3,5\n", "", &[1.5, 12.25, 3.5]);
    assert_reads("total load\n1 250\n980\n12 000\n", "", &[1250.0, 980.0, 12000.0]);
    assert_reads("Sales, total\n1.5\n12\n3\n", "", &[1.5, 12.0, 3.0]);
    assert_refused(read("1,5\n12,25\n3,7\n", ""), &["--decimal comma"]);
    assert_reads("1,5\n12,25\n3,7\n", "--decimal comma", &[1.5, 12.25, 3.7]);
}

#[test]
fn a_mark_before_three_digits_needs_evidence() {
    let text = table(';', &["1.234", "987", "2.500"]);
    assert_refused(read(&text, ""), &["line 2", "\"1.234\"", "--decimal"]);
    assert_reads(&text, "--decimal comma", &[1234.0, 987.0, 2500.0]);
    assert_reads(&text, "--decimal point", &[1.234, 987.0, 2.5]);
    assert_reads("u;y\n0,5;1.234\n2,5;987\n1,5;2.500\n", "--target y", &[1234.0, 987.0, 2500.0]);
    assert_reads(table(',', &["1,234", "987", "2,500"]), "", &[1234.0, 987.0, 2500.0]);
    let (presumed, _) = assert_reads("1.234\n7.125\n2.500\n", "", &[1.234, 7.125, 2.5]);
    assert!(presumed.notes[0].ends_with("use --decimal comma"));
    assert_refused(read(table('\t', &["1,234", "7,125", "2,500"]), ""), &["--decimal"]);
}

#[test]
fn the_fitted_file_settles_the_mark_of_a_later_one() {
    let after =
        |first: &[&str], separator| read_after(&table('\t', first), &table(separator, &["1.250"]));
    assert_eq!(after(&["1,5", "7", "2"], '\t').unwrap().target, [1250.0]);
    assert_eq!(after(&["1,5", "7", "2"], ',').unwrap().target, [1.25]);
    assert_refused(read_after(&table(';', &["1", "7", "2"]), "t;y\n4;1.250\n"), &["--decimal"]);
}

#[test]
fn evidence_may_lie_beyond_the_sample() {
    let mut cells = ["7", "3"].repeat(1500);
    cells.extend(["1.250", "2,5"]);
    assert_eq!(read(table(';', &cells), "").unwrap().0.target[3000..], [1250.0, 2.5]);
}

#[test]
fn one_mistyped_mark_does_not_rescale_the_column() {
    let mut cells = ["1.234", "2.125"].repeat(30);
    cells[9] = "1,5";
    assert_refused(read(table(',', &cells), ""), &["line 11", "\"1,5\""]);
}

#[test]
fn missing_values() {
    for cell in ["", " ", "NA", "n/a", "NaN", "null", "None", "#N/A", ".", "-", "--", "***", "?"] {
        assert_reads(table(',', &["1", cell, "7"]), "", &[1.0, NAN, 7.0]);
    }
    assert_reads(
        table(',', &["1", "off", "7", "-1.0"]),
        "--missing off --missing -1",
        &[1.0, NAN, 7.0, NAN],
    );
}

#[test]
fn bad_cells_are_named() {
    let text = table(',', &["1", "?0.2", "7", "inf", "3", "#DIV/0!", "2", "1e999", "4"]);
    let phrases = [
        "4 cells",
        "line 3, column 2 (\"y\"): \"?0.2\"",
        "line 5",
        "line 7",
        "line 9",
        "--missing",
    ];
    assert_refused(read(text, ""), &phrases);
}

#[test]
fn a_code_for_missing_is_never_fitted_unasked() {
    let text = table(',', &["315.7", "-99.99", "317.4", "-99.99"]);
    assert_refused(read(&text, ""), &["-99.99 in 2 rows", "--missing=-99.99", "--keep"]);
    assert_reads(&text, "--missing=-99.99", &[315.7, NAN, 317.4, NAN]);
    assert_reads(&text, "--keep=-99.99", &[315.7, -99.99, 317.4, -99.99]);
    assert_refused(read(table(',', &["2", "-200", "3", "-200", "-200"]), ""), &["--missing=-200"]);
    assert_reads(table(',', &["12", "99", "70", "99"]), "", &[12.0, 99.0, 70.0, 99.0]);

    assert_reads(table(',', &["97", "99", "97.1"]), "", &[97.0, 99.0, 97.1]);
    assert_refused(read_after(&table(',', &["3", "1", "7"]), "t,y\n4,-999\n"), &["--missing=-999"]);

    let (_, schema) = read(&text, "--missing=-99.99").unwrap();
    assert!(reading("").read_like(file(&text).path(), &schema).unwrap().target[1].is_nan());
}

#[test]
fn flags_are_inputs_of_one_and_zero() {
    let (recording, _) = read("y,holiday\n5,TRUE\n1,FALSE\n7,true\n", "--input holiday").unwrap();
    assert_eq!(recording.inputs, [[1.0, 0.0, 1.0]]);
    assert_refused(read("y\n5\nno\n7\n1\n", ""), &["line 3"]);
}

#[test]
fn other_columns_settle_a_mark_from_anywhere_in_the_file_unless_they_disagree() {
    let text = format!("u,y\n{}\"0,5\",3.125\n", "7,1.250\n3,2.500\n".repeat(1500));
    assert_eq!(read(text, "--target y").unwrap().0.target[..2], [1250.0, 2500.0]);
    assert_refused(read("u;v;y\n0,5;0.5;1.234\n2,5;7;2.500\n", "--target y"), &["--decimal"]);
}
