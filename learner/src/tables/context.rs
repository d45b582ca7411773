//! What is in scope at a step, and the columns that this gives.

use std::collections::HashMap;
use std::iter::successors;
use std::sync::Arc;

use seffer_model::{Binary, Expr};
use seffer_proto::{Aspect, Name, Path, Scalar, Segment, Variable};

use super::{Figure, Kind, Point, Survey};

/// The values of a category that has more than this are not counted one by one.
const MAX_COUNTED: usize = 8;

/// Something that a formula may read.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub(crate) source: Expr,
    pub(crate) kind: Kind,
    /// What it costs to read, if it was chosen from more inputs than a table has room for.
    pub(super) extra_bits: f64,
    /// Its value in each execution, if the request alone decides it.
    fixed: Option<Arc<[Scalar]>>,
}

impl Input {
    pub(super) fn new(source: Expr, kind: Kind) -> Self {
        Self { source, kind, extra_bits: 0.0, fixed: None }
    }

    pub(crate) fn at(&self, point: &Point) -> Scalar {
        match &self.fixed {
            Some(values) => values[point.execution as usize].clone(),
            None => self.kind.coerce(point.value(&self.source)),
        }
    }
}

/// What a table is for, which decides what it may read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A count, guard or field. An encoded size would only be a blurred rival of the fields in it.
    Logic,
    /// A time, which may depend on encoded sizes too.
    Time,
    /// The bytes of fields that are not modelled, which may depend on sizes alone.
    Bytes,
}

/// Where a name comes from. Of columns that are equal, the one of the earlier origin is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Let,
    Request,
    Reply,
    Index,
}

#[derive(Debug)]
struct Layer {
    origin: Origin,
    survey: Survey,
    /// The message that the figures belong to, and whether they explain its size.
    message: Option<(Path, bool)>,
    outer: Option<Arc<Layer>>,
}

/// The names in scope. Extending it is cheap and leaves it as it was.
#[derive(Clone, Debug)]
pub(crate) struct Context {
    newest: Arc<Layer>,
    /// The lists that a loop stands on.
    current: Vec<Path>,
    /// The inputs at the start, which every later table has too.
    fixed: Arc<[Input]>,
    /// Their positions, by the variable that each reads.
    readers: Arc<HashMap<Variable, Vec<usize>>>,
}

impl Context {
    /// With nothing in scope.
    pub(crate) fn empty() -> Self {
        let layer = Layer {
            origin: Origin::Request,
            survey: Survey::default(),
            message: None,
            outer: None,
        };
        Self {
            newest: Arc::new(layer),
            current: Vec::new(),
            fixed: Arc::new([]),
            readers: Arc::default(),
        }
    }

    /// At the start of executions, each of which is at its own number in `starts`.
    pub(crate) fn of_request(survey: Survey, size_follows: bool, starts: &[Point]) -> Self {
        let context =
            Self::empty().with(Origin::Request, survey, Some((Path::default(), size_follows)));
        let fix = |input: Input| Input {
            fixed: Some(starts.iter().map(|start| input.at(start)).collect()),
            ..input
        };
        let fixed: Arc<[Input]> = context.inputs(Purpose::Time).into_iter().map(fix).collect();
        let mut readers: HashMap<Variable, Vec<usize>> = HashMap::new();
        for (at, input) in fixed.iter().enumerate() {
            for variable in input.source.variables() {
                readers.entry(variable.clone()).or_default().push(at);
            }
        }
        Self { fixed, readers: Arc::new(readers), ..context }
    }

    /// After the call `name`, which ended with one of `statuses`.
    pub(crate) fn with_reply(
        &self,
        name: &Name,
        mut survey: Survey,
        statuses: Vec<Name>,
        size_follows: bool,
    ) -> Self {
        let call = Path::named(name.clone());
        let variable = Variable::new(call.field("status"), Aspect::Value);
        survey.figures.insert(0, Figure { variable, kind: Kind::Category(statuses) });
        self.with(Origin::Reply, survey, Some((call.field("reply"), size_follows)))
    }

    pub(crate) fn with_let(&self, name: &Name, kind: Kind) -> Self {
        self.with(Origin::Let, scalar(name, kind), None)
    }

    pub(crate) fn with_index(&self, name: &Name) -> Self {
        self.with(Origin::Index, scalar(name, Kind::Number), None)
    }

    /// Inside a loop over `lists`.
    pub(crate) fn with_elements(&self, lists: &[Path]) -> Self {
        Self { current: [&self.current, lists].concat(), ..self.clone() }
    }

    /// Inside a loop that binds `batch` to a part of `list`.
    pub(crate) fn with_batch(&self, batch: &Name, list: &Path) -> Self {
        let moved = |path: &Path| {
            Some(Path::named(batch.clone()).join(path.segments().strip_prefix(list.segments())?))
        };
        let figures = self.figures().filter_map(|Figure { variable, kind }| {
            let variable = Variable::new(moved(&variable.path)?, variable.aspect);
            Some(Figure { variable, kind: kind.clone() })
        });
        let lists = self.layers().flat_map(|layer| &layer.survey.lists).filter_map(moved).collect();
        self.with(
            Origin::Let,
            Survey { figures: figures.collect(), lists, ..Survey::default() },
            None,
        )
    }

    /// With all that `branch`, which grew out of `base`, has bound since.
    pub(crate) fn with_all_of(&self, branch: &Self, base: &Self) -> Self {
        let added: Vec<_> = branch.layers_since(base).collect();
        added.into_iter().rev().fold(self.clone(), |context, layer| {
            context.with(layer.origin, layer.survey.clone(), layer.message.clone())
        })
    }

    fn with(&self, origin: Origin, survey: Survey, message: Option<(Path, bool)>) -> Self {
        let layer = Layer { origin, survey, message, outer: Some(self.newest.clone()) };
        Self { newest: Arc::new(layer), ..self.clone() }
    }

    fn layers(&self) -> impl Iterator<Item = &Layer> {
        successors(Some(&*self.newest), |layer| layer.outer.as_deref())
    }

    fn layers_since<'a>(&'a self, base: &'a Self) -> impl Iterator<Item = &'a Layer> {
        self.layers().take_while(|layer| !std::ptr::eq(*layer, &*base.newest))
    }

    /// Most wanted first: by origin, and the newer before the older.
    fn surveys(&self) -> impl Iterator<Item = &Survey> {
        let mut layers: Vec<_> = self.layers().collect();
        layers.sort_by_key(|layer| layer.origin);
        layers.into_iter().map(|layer| &layer.survey)
    }

    fn figures(&self) -> impl Iterator<Item = &Figure> {
        self.surveys().flat_map(|survey| &survey.figures)
    }

    /// The lists around `path` that no loop stands on, outermost first.
    pub(crate) fn free_lists<'p>(&self, path: &'p Path) -> Vec<&'p [Segment]> {
        path.lists().filter(|list| !self.current.iter().any(|c| c.segments() == *list)).collect()
    }

    /// The lists that a new loop could run over.
    pub(crate) fn lists(&self) -> Vec<Path> {
        let lists = self.surveys().flat_map(|survey| &survey.lists);
        let open = |list: &&Path| self.free_lists(list).is_empty() && !self.current.contains(list);
        lists.filter(open).cloned().collect()
    }

    /// The single values that have been bound since `base`.
    pub(crate) fn bound_since(&self, base: &Self) -> Vec<Figure> {
        let figures = self.layers_since(base).flat_map(|layer| &layer.survey.figures);
        figures
            .filter(|figure| self.free_lists(&figure.variable.path).is_empty())
            .cloned()
            .collect()
    }

    /// The figures inside lists that no loop stands on.
    pub(crate) fn list_figures(&self) -> impl Iterator<Item = &Figure> {
        self.figures().filter(|figure| !self.free_lists(&figure.variable.path).is_empty())
    }

    /// The single values in scope.
    pub(crate) fn single_inputs(&self) -> Vec<Input> {
        let single = |figure: &&Figure| self.free_lists(&figure.variable.path).is_empty();
        self.figures().filter(single).map(Input::from).collect()
    }

    fn fixed_values(&self, source: &Expr) -> Option<Arc<[Scalar]>> {
        let readers = self.readers.get(*source.variables().first()?)?;
        readers
            .iter()
            .map(|&at| &self.fixed[at])
            .find(|known| known.source == *source)?
            .fixed
            .clone()
    }

    /// All that a formula may read here, most wanted first.
    pub(crate) fn inputs(&self, purpose: Purpose) -> Vec<Input> {
        let mut inputs = self.single_inputs();
        inputs.extend(self.list_figures().flat_map(totals));
        for (message, size_follows) in self.layers().filter_map(|layer| layer.message.as_ref()) {
            if purpose != Purpose::Logic || !size_follows {
                let source = Expr::read(message.clone(), Aspect::Size);
                inputs.push(Input::new(source, Kind::Number));
            }
        }
        if purpose == Purpose::Time {
            // The first turn of a loop is often slower, which is no dependence on its index.
            let indices = self
                .layers()
                .filter(|layer| layer.origin == Origin::Index)
                .flat_map(|layer| &layer.survey.figures);
            let indices: Vec<Expr> = indices.map(|index| Input::from(index).source).collect();
            inputs.retain(|input| !indices.contains(&input.source));
        } else if purpose == Purpose::Bytes {
            inputs
                .retain(|input| input.source.variables().iter().all(|v| v.aspect != Aspect::Value));
        }
        for input in &mut inputs {
            let mut paths = input.source.variables().into_iter().map(|variable| &variable.path);
            if paths.all(|path| self.free_lists(path).len() == path.lists().count()) {
                input.fixed = self.fixed_values(&input.source);
            }
        }
        // A total over a list is the same inside a loop over that list.
        let totals = self.fixed.iter().filter(|known| {
            let lists =
                |variable: &&Variable| Vec::from_iter(variable.path.lists().map(Path::from));
            let over = known.source.variables().first().map(lists).unwrap_or_default();
            purpose == Purpose::Logic && over.len() == 1 && self.current.contains(&over[0])
        });
        inputs.extend(totals.cloned());
        inputs
    }
}

impl From<&Figure> for Input {
    fn from(figure: &Figure) -> Self {
        Self::new(Expr::Variable(figure.variable.clone()), figure.kind.clone())
    }
}

fn scalar(name: &Name, kind: Kind) -> Survey {
    let variable = Variable::new(Path::named(name.clone()), Aspect::Value);
    Survey { figures: vec![Figure { variable, kind }], ..Survey::default() }
}

/// The sums and counts of a figure over its list.
fn totals(figure: &Figure) -> Vec<Input> {
    let term = || Expr::Variable(figure.variable.clone());
    let sources = match &figure.kind {
        Kind::Number => vec![Expr::Sum(Box::new(term()))],
        Kind::Flag => vec![Expr::Count(Box::new(term()))],
        Kind::Category(names) if (2..=MAX_COUNTED).contains(&names.len()) => {
            let is =
                |name: &Name| Expr::binary(Binary::Equal, term(), Expr::Category(name.clone()));
            names.iter().map(|name| Expr::Count(Box::new(is(name)))).collect()
        }
        Kind::Category(_) | Kind::Identifier => Vec::new(),
    };
    sources.into_iter().map(|source| Input::new(source, Kind::Number)).collect()
}
