//! Workbooks and archives, written here part by part.

use std::io::{Cursor, Write};

use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::*;

/// A workbook of named sheets, each given as the XML of its rows. Style 1 is a date, and 2 a percentage.
fn workbook(sheets: &[(&str, String)]) -> Vec<u8> {
    let mut raw_series = Vec::new();
    let mut add = |name: &str, xml: String| raw_series.push((name.to_owned(), xml));
    let link = |id: usize, kind: &str, to: &str| {
        let kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
        format!(r#"<Relationship Id="r{id}" Type="{kinds}/{kind}" Target="{to}"/>"#)
    };
    let (mut entries, mut links) = (String::new(), String::new());
    for (id, (name, rows)) in sheets.iter().enumerate() {
        entries += &format!(r#"<sheet name="{name}" sheetId="{id}" r:id="r{id}"/>"#);
        links += &link(id, "worksheet", &format!("worksheets/{id}.xml"));
        add(
            &format!("xl/worksheets/{id}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        );
    }
    add(
        "_rels/.rels",
        format!("<Relationships>{}</Relationships>", link(0, "officeDocument", "xl/workbook.xml")),
    );
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>"));
    add("xl/workbook.xml", format!("<workbook><sheets>{entries}</sheets></workbook>"));
    add(
        "xl/styles.xml",
        r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="9"/></cellXfs></styleSheet>"#
            .into(),
    );
    archive(&raw_series)
}

fn archive(raw_series: &[(impl ToString, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in raw_series {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        zip.start_file(name.to_string(), options).unwrap();
        zip.write_all(content.as_ref()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Three hours from 23:00, with the percentages 1.5, 25 and 7.
fn ods() -> Vec<u8> {
    let cell = |kind: &str, field: &str, value: &str| {
        format!(r#"<table:table-cell office:value-type="{kind}" office:{field}="{value}"/>"#)
    };
    let mut rows = vec![["date", "time", "y"].map(|name| cell("string", "string-value", name))];
    rows.extend([("01", "23", "0.015"), ("02", "00", "0.25"), ("02", "01", "0.07")].map(
        |(day, hour, y)| {
            let date = cell("date", "date-value", &format!("2024-03-{day}"));
            [
                date,
                cell("time", "time-value", &format!("PT{hour}H00M00S")),
                cell("percentage", "value", y),
            ]
        },
    ));
    let rows: String = rows
        .iter()
        .map(|row| format!("<table:table-row>{}</table:table-row>", row.concat()))
        .collect();
    archive(&[
        ("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", "<manifest:manifest/>"),
        ("content.xml", &format!(r#"<table:table table:name="Data">{rows}</table:table>"#)),
    ])
}

fn text(place: &str, text: &str) -> String {
    format!(r#"<c r="{place}" t="inlineStr"><is><t>{text}</t></is></c>"#)
}

/// A title, and from B3 a table of dates and these values.
fn sheet(values: &[&str]) -> String {
    let mut xml = format!(r#"<row r="1">{}</row>"#, text("A1", "Report"));
    xml += &format!(r#"<row r="3">{}{}</row>"#, text("B3", "day"), text("C3", "load, MW"));
    for (value, row) in values.iter().zip(4..) {
        let cell = match value.parse::<f64>() {
            Ok(_) => format!(r#"<c r="C{row}"><v>{value}</v></c>"#),
            Err(_) => text(&format!("C{row}"), value),
        };
        xml += &format!(
            r#"<row r="{row}"><c r="B{row}" s="1"><v>{}</v></c>{cell}</row>"#,
            45348 + row
        );
    }
    xml
}

#[test]
fn the_sheet_with_the_table_is_read() {
    let notes = format!(r#"<row r="1">{}</row>"#, text("A1", "Read me"));
    let bytes = workbook(&[("Notes", notes), ("Data", sheet(&["1.234", "n/a", "7.125"]))]);
    let (recording, schema) = assert_reads(bytes, "", &[1.234, NAN, 7.125]);
    assert_eq!(labels(&recording), ["2024-03-01", "2024-03-02", "2024-03-03"]);
    assert_eq!(schema.columns.target.title(), "load, MW");
}

#[test]
fn several_tables_need_a_choice() {
    let bytes = workbook(&[("North", sheet(&["1", "5", "2"])), ("South", sheet(&["3", "9", "4"]))]);
    assert_refused(read(&bytes, ""), &["\"North\" and \"South\"", "--sheet"]);
    assert_reads(&bytes, "--sheet south", &[3.0, 9.0, 4.0]);
    assert_reads(&bytes, "--sheet 1", &[1.0, 5.0, 2.0]);
}

#[test]
fn a_bad_cell_is_named_by_its_row() {
    let bytes = workbook(&[("Data", sheet(&["1", "5", "two", "7"]))]);
    assert_refused(read(bytes, ""), &["line 6, column 3", "\"two\""]);
}

#[test]
fn a_small_workbook_cannot_demand_huge_work() {
    let far_right =
        (1..5000).map(|row| format!(r#"<row r="{row}"><c r="XFD{row}"><v>1</v></c></row>"#));
    assert_refused(
        read(workbook(&[("Data", far_right.collect())]), ""),
        &["more than 50000000 cells"],
    );

    let mut bytes = workbook(&[("Data", sheet(&["1", "5", "2"]))]);
    let entry = bytes.windows(4).position(|four| four == b"PK\x01\x02").unwrap();
    bytes[entry + 24..entry + 28].copy_from_slice(&(3u32 << 30).to_le_bytes());
    assert_refused(read(&bytes, ""), &["1 GiB"]);
    assert_refused(read(&bytes[..200], ""), &["damaged"]);
}

#[test]
fn ods_is_read_but_its_percentages_are_not_mixed_with_those_of_text() {
    let (recording, schema) = assert_reads(ods(), "--date-format %d.%m.%Y", &[0.015, 0.25, 0.07]);
    assert_eq!(labels(&recording)[..2], ["2024-03-01T23:00:00", "2024-03-02T00:00:00"]);

    let text = "date,time,y\n2024-03-01,21:00,2%\n2024-03-01,22:00,5%\n";
    assert_refused(reading("").read_like(file(text).path(), &schema), &["in percent"]);
    let (_, schema) = read(text, "--time date --time time").unwrap();
    assert_refused(reading("").read_like(file(ods()).path(), &schema), &["in percent"]);
}

#[test]
fn a_file_among_several_in_an_archive_is_chosen() {
    let (one, other) = ("y\n1\n5\n2\n", "y\n3\n9\n4\n");
    assert_reads(archive(&[("a.csv", one), ("__MACOSX/._a.csv", other)]), "", &[1.0, 5.0, 2.0]);
    let both = archive(&[("a.csv", one), ("data/b.csv", other)]);
    assert_refused(read(&both, ""), &["\"a.csv\" and \"data/b.csv\"", "--sheet"]);
    assert_reads(both, "--sheet data/b.csv", &[3.0, 9.0, 4.0]);
}

/// Rows of a day number and a value, with the value's style.
fn typed(rows: &[(i32, f64, u8)]) -> Vec<u8> {
    let row = |&(day, y, style): &(i32, f64, u8)| {
        format!(r#"<row><c s="1"><v>{day}</v></c><c s="{style}"><v>{y}</v></c></row>"#)
    };
    workbook(&[("Data", rows.iter().map(row).collect())])
}

#[test]
fn a_column_has_one_scale_whatever_a_few_cells_show() {
    let column = |styles: [u8; 3]| {
        typed(&[(45000, 0.05, styles[0]), (45001, 0.07, styles[1]), (45002, 0.02, styles[2])])
    };
    assert_reads(column([2, 2, 0]), "", &[5.0, 7.0, 2.0]);
    assert_reads(column([0, 0, 2]), "", &[0.05, 0.07, 0.02]);
}

#[test]
fn the_first_weeks_of_1900_may_be_counted_in_either_way() {
    for [january, february] in [[1, 32], [2, 33]] {
        let days =
            [-90, -59, -29, january, february, 61].into_iter().zip([1.0, 5.0, 2.0, 7.0, 3.0, 4.0]);
        let rows: Vec<_> = days.map(|(day, y)| (day, y, 0)).collect();
        assert_eq!(
            labels(&read(typed(&rows), "").unwrap().0)[2..],
            ["1899-12-01", "1900-01-01", "1900-02-01", "1900-03-01"]
        );
    }
}
