//! Finds the lists of a table, and reads each as a table of its own with a row per element.
//!
//! A list is either one column whose cells have brackets, or all columns whose headers start with
//! the same `name[]`. These two tables are the same:
//!
//! ```text
//! items                                   items[].price   items[].gift
//! [{"price": 3, "gift": true}]            3               true
//! [{"price": 5, "gift": false}, ...]      5;8             false;true
//! ```

mod fields;
mod syntax;

use anyhow::{Result, anyhow, bail, ensure};
use csv::StringRecord;
use seffer_model::units::count;
use seffer_proto::{Path, Scalar, Variable};

use self::fields::{Field, Fields};
use self::syntax::{Value, has_brackets};
use super::column::{is_missing, is_number, parse_flag};
use super::{Column, CsvTable, DecimalMark, Row, excerpt, same_name};

/// The list that a header or a variable speaks of: `items` for `items[].price` and `len(items)`.
pub(crate) fn list_name(name: &str) -> &str {
    let path = name.strip_prefix("len(").and_then(|rest| rest.strip_suffix(')')).unwrap_or(name);
    split_header(path).map_or(path, |(list, _)| list)
}

/// Splits `items[].price` into `items` and `.price`. In `ratio []`, the brackets are an empty unit.
fn split_header(header: &str) -> Option<(&str, &str)> {
    let (list, rest) = header.split_once("[]")?;
    let is_path = !list.is_empty() && !list.ends_with(' ') && !list.starts_with("len(");
    let rest = rest.trim_end_matches("[]");
    (is_path && (rest.is_empty() || rest.starts_with('.'))).then_some((list, rest))
}

/// The columns that hold one list, not yet parsed.
#[derive(Clone)]
pub(crate) struct ListColumns<'a> {
    pub name: &'a str,
    columns: Vec<Column<'a>>,
}

impl<'a> Column<'a> {
    /// The list of which this column is a part, if its header or its cells show one.
    pub(crate) fn list(self) -> Option<ListColumns<'a>> {
        if let Some((name, _)) = split_header(self.name) {
            return self.table.list_by_header(name);
        }
        self.holds_lists().then(|| ListColumns { name: self.name, columns: vec![self] })
    }

    fn holds_lists(self) -> bool {
        let mut sample = self.sample();
        let cells = sample.len();
        // Parentheses mark a list only under a header with `[]`, as they often hold other things.
        sample.retain(|cell| cell.starts_with(['[', '{']));
        let separator = syntax::separator(sample.iter().copied(), false);
        let lists: Vec<_> =
            sample.iter().filter_map(|it| syntax::parse(it, separator).ok()).collect();
        // `[INFO]` is a name in brackets.
        let is_name = |list: &Vec<Value>| matches!(list[..], [Value::Word(word)] if !is_number(word) && parse_flag(word).is_none());
        let are_records = sample.iter().any(|cell| cell.starts_with("[{"));
        (2 * lists.len() >= cells && !lists.iter().all(is_name))
            || (2 * sample.len() >= cells && are_records)
    }
}

impl CsvTable {
    /// The list whose headers start with `name[]`, if there is one.
    pub(crate) fn list_by_header(&self, name: &str) -> Option<ListColumns<'_>> {
        let is_part = |column: &Column| {
            split_header(column.name).is_some_and(|(list, _)| same_name(list, name))
        };
        let columns: Vec<_> = self.columns().filter(is_part).collect();
        Some(ListColumns { name: list_name(columns.first()?.name), columns })
    }

    /// The list called `name`, even if its cells do not look like lists.
    pub(crate) fn list(&self, name: &str) -> Result<ListColumns<'_>> {
        if let Some(list) = self.list_by_header(name) {
            return Ok(list);
        }
        let column = self.column(name)?;
        Ok(ListColumns { name: column.name, columns: vec![column] })
    }
}

/// A list that has been split into its elements.
pub(crate) struct ListTable {
    /// The number of elements in each row, which is unset where the list is missing.
    pub lengths: Vec<Scalar>,
    /// Where the elements of each row start, and where the last ones end. A missing list has one
    /// element, whose cells are all missing.
    pub starts: Vec<usize>,
    /// It has a column for each of `fields`.
    elements: CsvTable,
    fields: Vec<Field>,
}

/// One field of a list's elements.
pub(crate) struct ListField<'a> {
    pub column: Column<'a>,
    pub variable: &'a Variable,
    /// The elements that do not have this field.
    pub unset: &'a [usize],
}

impl ListTable {
    /// The line of the file that has `element`.
    pub(crate) fn line(&self, element: usize) -> u64 {
        self.elements.line(element)
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = ListField<'_>> {
        let pairs = self.elements.columns().zip(&self.fields);
        pairs.map(|(column, field)| ListField {
            column,
            variable: &field.variable,
            unset: &field.unset,
        })
    }
}

impl<'a> ListColumns<'a> {
    pub(crate) fn first_column(&self) -> Column<'a> {
        self.columns[0]
    }

    /// The path by which a formula reads this list.
    pub(crate) fn path(&self) -> Path {
        if split_header(self.columns[0].name).is_none() {
            return Path::named(self.name);
        }
        self.name.split('.').fold(Path::default(), |path, name| path.field(name))
    }

    /// Splits the list, under the name `path`. It has the `required` fields even if no element does.
    pub(crate) fn read(&self, path: &Path, required: &[&Variable]) -> Result<ListTable> {
        let table = self.columns[0].table;
        let mut readers: Vec<_> = self.columns.iter().copied().map(CellReader::new).collect();
        let mut fields = Fields::new(path);
        let mut lengths = Vec::new();
        let mut starts = vec![0];
        let mut element_rows = Vec::new();
        let mut placeholders = Vec::new();
        for row in 0..table.row_count() {
            let length = read_row(&mut readers, row, element_rows.len(), &mut fields)?;
            if length.is_none() {
                placeholders.push(element_rows.len());
            }
            let element = Row { line: table.line(row), cells: 0..0 };
            element_rows.extend(std::iter::repeat_n(element, length.unwrap_or(1)));
            starts.push(element_rows.len());
            lengths.push(length.map_or(Scalar::Unset, |length| Scalar::Number(length as f64)));
        }

        let mut fields = fields.all;
        let is_filled = |field: &Field| field.cells.iter().any(|cell| !cell.is_empty());
        fields.retain(|field| is_filled(field) || required.contains(&&field.variable));
        for &variable in required {
            if fields.iter().all(|field| field.variable != *variable) {
                // Where the headers name the fields, one that is not there has been forgotten.
                if readers.iter().all(|reader| !reader.place.is_empty()) {
                    table.column(&variable.to_string())?;
                }
                fields.push(Field::new(variable.clone()));
            }
        }
        let mut elements = CsvTable {
            name: table.name.clone(),
            width: 0,
            columns: Vec::new(),
            cells: StringRecord::new(),
            rows: element_rows,
            ..*table
        };
        for field in &mut fields {
            field.pad_to(elements.row_count());
            field.unset.retain(|element| placeholders.binary_search(element).is_err());
            let cells = std::mem::take(&mut field.cells);
            elements.add_column(field.variable.to_string(), cells, readers[0].decimal_mark());
        }
        Ok(ListTable { lengths, starts, elements, fields })
    }
}

/// Adds the elements of `row` to `fields`, the first with the index `start`. Returns their number,
/// unless the list is missing.
fn read_row(
    readers: &mut [CellReader],
    row: usize,
    start: usize,
    fields: &mut Fields,
) -> Result<Option<usize>> {
    let lists: Vec<_> = readers.iter_mut().map(|it| it.elements(row)).collect::<Result<_>>()?;
    let Some(lists) = lists.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };
    let length = lists[0].len();
    if let Some(odd) = lists.iter().position(|list| list.len() != length) {
        if readers.iter().any(|reader| reader.column.cell(row).is_empty()) {
            return Ok(None);
        }
        bail!(
            "{} has {}, but {} has {length}; the columns of one list need equally many",
            readers[odd].column.describe_cell(row),
            count(lists[odd].len() as u64, "element"),
            excerpt(readers[0].column.name)
        );
    }
    for (reader, list) in readers.iter().zip(&lists) {
        for (offset, value) in list.iter().enumerate() {
            let added = fields.add(start + offset, &reader.place, value);
            added.map_err(|cause| reader.broken(row, &cause))?;
        }
    }
    Ok(Some(length))
}

/// Reads the cells of one column of a list.
struct CellReader<'a> {
    column: Column<'a>,
    /// The field names that the header gives after `[]`.
    place: Vec<&'a str>,
    separator: char,
    /// Whether the lists are written in brackets. If not, an empty cell is an empty list.
    has_brackets: bool,
    /// The form of the elements so far.
    form: Option<Form>,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    List,
    Record,
}

impl<'a> CellReader<'a> {
    fn new(column: Column<'a>) -> Self {
        let rest = split_header(column.name).map_or("", |(_, rest)| rest);
        let has_decimal_commas = column.given_mark() == Some(DecimalMark::Comma);
        let sample = column.sample();
        Self {
            column,
            place: rest.split('.').skip(1).collect(),
            separator: syntax::separator(column.cells(), has_decimal_commas),
            has_brackets: 2 * sample.iter().filter(|it| has_brackets(it)).count()
                >= sample.len().max(1),
            form: None,
        }
    }

    /// Programs write the numbers in a list with a decimal point, whatever the rest of the table has.
    fn decimal_mark(&self) -> Option<DecimalMark> {
        let is_program_syntax = self.has_brackets && self.separator != ';';
        if is_program_syntax { Some(DecimalMark::Point) } else { self.column.given_mark() }
    }

    /// The elements in `row`, unless the list is missing.
    fn elements(&mut self, row: usize) -> Result<Option<Vec<Value<'a>>>> {
        let cell = self.column.cell(row);
        if is_missing(cell) && (self.has_brackets || !cell.is_empty()) {
            return Ok(None);
        }
        ensure!(
            !self.has_brackets || has_brackets(cell),
            self.broken(row, "it has no opening bracket")
        );
        let elements = syntax::parse(cell, self.separator).map_err(|it| self.broken(row, &it))?;
        for element in &elements {
            let form = match element {
                Value::Null => continue,
                Value::Word(_) | Value::Quoted(_) => Form::Plain,
                Value::List(_) => Form::List,
                Value::Record(_) => Form::Record,
            };
            if *self.form.get_or_insert(form) != form {
                bail!(self.broken(row, "the column mixes plain values, lists or records"));
            }
        }
        // A null in place of a record leaves all its fields unknown.
        let is_nested = self.form.is_some_and(|form| form != Form::Plain);
        if elements.contains(&Value::Null) && (is_nested || self.place.is_empty()) {
            return Ok(None);
        }
        Ok(Some(elements))
    }

    fn broken(&self, row: usize, cause: &str) -> anyhow::Error {
        anyhow!("{} cannot be read as a list, as {cause}", self.column.describe_cell(row))
    }
}
