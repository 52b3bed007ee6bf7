//! Reads a square matrix from CSV as spreadsheets, pandas and numpy write it.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::Result;
use crate::complex::plain_minus;

/// `1,234` and `1.234` are each a decimal in one country and a whole number in another.
static GROUPED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$").expect("the pattern is valid"));

struct Row {
    line: usize,
    cells: Vec<String>,
}

pub fn read(text: &str) -> Result<Vec<Vec<f64>>> {
    let text = plain_minus(text).replace("\r\n", "\n").replace('\r', "\n");
    // The right delimiter is the one that yields the most numbers. A comma that is a decimal mark yields
    // numbers too, so it competes only if nothing else makes a table.
    let tables = [b';', b'\t', b',', b'|', b' '].map(|delimiter| (delimiter, rows(&text, delimiter)));
    let numbers =
        |rows: &[Row]| rows.iter().flat_map(|row| &row.cells).filter(|cell| is_number(cell)).count();
    let wide = |rows: &[Row]| rows.iter().any(|row| numbers(std::slice::from_ref(row)) > 1);
    let best = tables
        .into_iter()
        .rev()
        .max_by_key(|(delimiter, rows)| (wide(rows) && b";\t".contains(delimiter), numbers(rows)));
    let (delimiter, mut rows) = best.ok_or("no delimiter")?;
    if rows.is_empty() {
        return Err("it holds no numbers".into());
    }

    let labels = label_columns(&mut rows);
    let mark = decimal_mark(&rows, labels, delimiter)?;
    let size = rows.len();
    let mut matrix = Vec::new();
    for Row { line, cells } in &rows {
        let entries = cells.iter().enumerate().skip(labels).map(|(index, cell)| {
            let place = format!("line {line}, column {}", index + 1);
            match cell.replace(mark, ".").parse::<f64>() {
                Ok(value) if value.is_finite() && (mark == '.' || !cell.contains('.')) => Ok(value),
                _ if cell.is_empty() => Err(format!("{place} is empty: write 0 for a zero")),
                _ => Err(format!(
                    "{place}: `{cell}` is not a plain finite number with `{mark}` as its decimal mark"
                )),
            }
        });
        matrix.push(entries.collect::<std::result::Result<Vec<f64>, _>>()?);
    }
    if let Some((row, entries)) = rows.iter().zip(&matrix).find(|(_, entries)| entries.len() != size) {
        let (line, count) = (row.line, entries.len());
        return Err(format!(
            "a Jacobian is square, but there are {size} rows of numbers and line {line} has {count}"
        )
        .into());
    }
    Ok(matrix)
}

/// Whether the cell is meant as a number, even if it is not a good one.
fn is_number(cell: &str) -> bool {
    cell.replace([',', '.'], "").parse::<f64>().is_ok()
}

/// The rows that hold a number. Titles, headers, comments and blank rows do not.
fn rows(text: &str, delimiter: u8) -> Vec<Row> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    let row = |record: csv::StringRecord| {
        // The reader's position is where it began to look, which may be before blank lines.
        let (line, byte) = record.position().map_or((0, 0), |at| (at.line() as usize, at.byte() as usize));
        let skipped = text[byte..].lines().take_while(|line| line.is_empty()).count();
        let cells = record.iter().filter(|cell| delimiter != b' ' || !cell.is_empty());
        let mut cells: Vec<String> = cells.map(|cell| cell.trim_matches('"').to_owned()).collect();
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
        Row { line: line + skipped, cells }
    };
    // A flexible reader of valid text in memory has no way to fail.
    let records = builder.from_reader(text.as_bytes()).into_records().flatten();
    // A comment is not to be confused with a spreadsheet's `#N/A`.
    let comment = |row: &Row| row.cells[0] == "#" || row.cells[0].starts_with("# ");
    records.map(row).filter(|row| row.cells.iter().any(|cell| is_number(cell)) && !comment(row)).collect()
}

/// The number of leading columns that label the rows or are blank. Removes a header that numbers the columns.
fn label_columns(rows: &mut Vec<Row>) -> usize {
    let blank_or_text =
        |column: &usize| !rows.iter().any(|row| row.cells.get(*column).is_some_and(|cell| is_number(cell)));
    let labels = (0..).take_while(blank_or_text).count();
    let counts = |cells: &[String]| {
        (0..2).any(|first| cells.iter().zip(first..).all(|(cell, n)| *cell == n.to_string()))
    };
    let (size, header) = (rows.len() - 1, &rows[0].cells[labels..]);
    let indices: Vec<String> = rows[1..].iter().filter_map(|row| row.cells.get(labels).cloned()).collect();
    if header.len() == size && counts(header) {
        rows.remove(0);
    } else if size > 0
        && header.len() == size + 1
        && header[0].is_empty()
        && counts(&header[1..])
        && counts(&indices)
    {
        rows.remove(0);
        return labels + 1;
    }
    labels
}

fn decimal_mark(rows: &[Row], labels: usize, delimiter: u8) -> Result<char> {
    let cells = || rows.iter().flat_map(|row| row.cells.iter().skip(labels).map(|cell| (row.line, cell)));
    let proves = |mark: &char| cells().any(|(_, cell)| cell.contains(*mark) && !GROUPED.is_match(cell));
    if let Some(mark) = ['.', ','].into_iter().find(proves) {
        return Ok(mark);
    }
    match cells().find(|(_, cell)| cell.contains(',') || (delimiter == b';' && cell.contains('.'))) {
        Some((line, cell)) => Err(format!(
            "line {line}: `{cell}` could have a decimal mark or a thousands separator; save the numbers without \
             separators or with one more decimal place"
        )
        .into()),
        None => Ok('.'),
    }
}
