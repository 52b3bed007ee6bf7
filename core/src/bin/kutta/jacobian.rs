//! Reads a square matrix from CSV as spreadsheets, pandas and numpy write it.

use std::sync::LazyLock;

use regex_lite::Regex;

use crate::input::plain;
use crate::{Result, complex};

pub const HOW_TO_SAVE: &str = "save the matrix as CSV, in numpy with `np.savetxt(\"J.csv\", J)`";
pub const HOW_TO_GIVE_EIGENVALUES: &str =
    "eigenvalues go on the command line, without --jacobian: paste them in quotes, or write \"$(cat FILE)\"";

/// A digit before the unit tells an imaginary part from a row that is labelled `i`.
static IMAGINARY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\d\.?(?:im|[ij])\b").expect("the pattern is valid"));

/// `1,234` and `1.234` are each a decimal in one country and a whole number in another.
static GROUPED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$").expect("the pattern is valid"));

/// A missing value, a spreadsheet's error, or digits with signs round them, such as `(2.00)` and `5%`.
static SPOILED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:NA|(?i:n/a|null|none|missing)|<NA>|#[A-Z][A-Z/0]*[!?]?|[-?]+|[^A-Za-z]*\d(?:[^A-Za-z]|[eE][-+\d])*)$")
        .expect("the pattern is valid")
});

/// The name of a variable's rate of change, such as `dx/dt` or `x'`, or of a derivative by it.
static RATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:d/d|d)?(.+?)(?:[/_]?dt|'|_?dot)?$").expect("the pattern is valid"));

/// Three such entries would pass for a matrix of three rows.
static SPARSE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^%%MatrixMarket|^\W*(?:row|i)\W+(?:col|column|j)\W+(?:val|value|data|x)\W*$")
        .expect("the pattern is valid")
});

struct Row {
    line: usize,
    cells: Vec<String>,
}

impl Row {
    /// Titles, headers, comments and blank rows have none. A comment is not a spreadsheet's `#N/A`.
    fn has_number(&self) -> bool {
        self.cells.iter().any(|cell| is_number(cell))
            && self.cells[0] != "#"
            && !self.cells[0].starts_with("# ")
    }
}

pub fn read(text: &str) -> Result<Vec<Vec<f64>>> {
    let text = plain(text).replace("\r\n", "\n").replace('\r', "\n");
    // Such a line would otherwise be skipped as a title.
    if let Some(index) = text.lines().position(has_complex_numbers) {
        let line = index + 1;
        return Err(format!(
            "line {line} holds a complex number, but a Jacobian is real; {HOW_TO_GIVE_EIGENVALUES}"
        )
        .into());
    }
    if let Some(index) = text.lines().take(10).position(|line| SPARSE.is_match(line)) {
        return Err(
            format!("line {} heads a list of a sparse matrix's entries; {HOW_TO_SAVE}", index + 1).into()
        );
    }
    let text = text.lines().map(without_brackets).collect::<Vec<_>>().join("\n");
    // The right delimiter is the one that yields the most numbers. A comma that is a decimal mark yields
    // numbers too, so it competes only if nothing else makes a table.
    let tables = [b',', b';', b'\t', b'|', b' '].map(|delimiter| (delimiter, rows(&text, delimiter)));
    let numbers = |rows: &[Row]| {
        rows.iter()
            .filter(|row| row.has_number())
            .flat_map(|row| &row.cells)
            .filter(|cell| is_number(cell))
            .count()
    };
    let wide = |rows: &[Row]| rows.iter().any(|row| numbers(std::slice::from_ref(row)) > 1);
    let best = tables.into_iter().rev().max_by_key(|(delimiter, rows)| {
        let certain = b";\t".contains(delimiter);
        (
            certain && wide(rows),
            numbers(rows),
            certain && rows.iter().any(|row| row.has_number() && row.cells.len() > 1),
        )
    });
    let (delimiter, rows) = best.expect("there are delimiters");
    let (mut rows, titles): (Vec<Row>, Vec<Row>) = rows.into_iter().partition(Row::has_number);
    if rows.is_empty() {
        return Err("it holds no numbers".into());
    }

    // Columns of remarks on the right.
    let width = rows.iter().filter_map(|row| row.cells.iter().rposition(|cell| is_number(cell))).max();
    let width = width.unwrap_or(0) + 1;
    let mut skipped: Vec<_> =
        rows.iter_mut().flat_map(|row| row.cells.split_off(width.min(row.cells.len()))).collect();
    let first = text_columns(&rows);
    skipped.extend(rows.iter().flat_map(|row| row.cells[..first].iter().cloned()));
    check_skipped(&titles, &skipped)?;
    let labels = label_columns(&mut rows, first, &titles);
    check_order(&rows, labels, &titles)?;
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
        let is_list = size == 1 || matrix.iter().all(|entries| entries.len() == 1);
        let hint = if is_list { format!("; {HOW_TO_GIVE_EIGENVALUES}") } else { String::new() };
        return Err(format!(
            "a Jacobian is square, but there are {size} rows of numbers and line {line} has {count}{hint}"
        )
        .into());
    }
    Ok(matrix)
}

/// A row as numpy, Python or Julia print it.
fn without_brackets(line: &str) -> &str {
    let line = line.trim_start().strip_prefix('[').map_or(line, |rest| rest.trim_start_matches(['[', ' ']));
    line.trim_end_matches([' ', ',', ';']).strip_suffix(']').map_or(line, |rest| rest.trim_end_matches(']'))
}

/// If a row and a column of spoiled entries were both taken for text, what is left would still be square.
fn check_skipped(titles: &[Row], beside_numbers: &[String]) -> Result<()> {
    let mut cells = titles.iter().flat_map(|row| row.cells.iter().map(|cell| (row.line, cell)));
    match cells.find(|(_, cell)| SPOILED.is_match(cell)) {
        Some((line, cell)) if beside_numbers.iter().any(|cell| SPOILED.is_match(cell)) => {
            Err(format!("line {line}: `{cell}` is neither a plain number nor a name").into())
        }
        _ => Ok(()),
    }
}

fn has_complex_numbers(line: &str) -> bool {
    // The first test spares a large file the slow ones.
    line.contains(['i', 'j']) && IMAGINARY.is_match(line) && complex::read(line).is_ok()
}

/// Whether the cell is meant as a number, even if it is not a good one.
fn is_number(cell: &str) -> bool {
    cell.replace([',', '.'], "").parse::<f64>().is_ok()
}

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
    builder.from_reader(text.as_bytes()).into_records().flatten().map(row).collect()
}

/// Columns in another order than the rows would give the eigenvalues of another matrix.
fn check_order(rows: &[Row], labels: usize, titles: &[Row]) -> Result<()> {
    let variable = |name: &String| RATE.replace(&name.to_lowercase(), "$1").into_owned();
    for spelling in [String::clone, variable] {
        let names: Vec<String> =
            rows.iter().filter_map(|row| row.cells[..labels].last()).map(spelling).collect();
        for Row { line, cells } in titles {
            let header: Vec<String> =
                cells.iter().map(spelling).filter(|cell| !cell.is_empty() && names.contains(cell)).collect();
            if header.len() == names.len() && header != names {
                return Err(
                    format!("line {line} lists the variables in another order than the rows do").into()
                );
            }
        }
    }
    Ok(())
}

/// The number of leading columns without numbers.
fn text_columns(rows: &[Row]) -> usize {
    rows.iter().filter_map(|row| row.cells.iter().position(|cell| is_number(cell))).min().unwrap_or(0)
}

/// The number of leading columns that label the rows: the `labels` without numbers, and an index if there is one.
/// Removes a header that numbers the columns.
fn label_columns(rows: &mut Vec<Row>, labels: usize, titles: &[Row]) -> usize {
    let counts = |cells: &[String]| {
        (0..2).any(|first| cells.iter().zip(first..).all(|(cell, n)| *cell == n.to_string()))
    };
    let (size, header) = (rows.len() - 1, &rows[0].cells[labels..]);
    let is_index = |rows: &[Row]| {
        counts(&rows.iter().filter_map(|row| row.cells.get(labels).cloned()).collect::<Vec<_>>())
    };
    if header.len() == size && counts(header) {
        rows.remove(0);
    } else if size > 0
        && header.len() == size + 1
        && header[0].is_empty()
        && counts(&header[1..])
        && is_index(&rows[1..])
    {
        rows.remove(0);
        return labels + 1;
    }
    // R numbers the rows under an empty corner or none.
    let names = |title: &Row| title.cells.iter().filter(|cell| !cell.is_empty()).count() == rows.len();
    if is_index(rows)
        && rows.iter().all(|row| row.cells.len() == labels + 1 + rows.len())
        && titles.last().is_some_and(names)
    {
        return labels + 1;
    }
    labels
}

fn decimal_mark(rows: &[Row], labels: usize, delimiter: u8) -> Result<char> {
    let cells = || rows.iter().flat_map(|row| row.cells.iter().skip(labels).map(|cell| (row.line, cell)));
    let decimal =
        |cell: &str, mark: char| cell.contains(mark) && cell.replace(mark, ".").parse::<f64>().is_ok();
    let proves = |mark: &char| cells().any(|(_, cell)| decimal(cell, *mark) && !GROUPED.is_match(cell));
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
