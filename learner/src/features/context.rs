//! Tracks the names that are in scope at a step, and derives the features from them.
//!
//! A variable outside lists is a feature as it is. A variable inside a list gives totals, unless a
//! loop runs over that list:
//!
//! ```text
//! before the loop     len(files), sum(len(files[].data)), count(files[].kind == "IMAGE")
//! for each files[]    the same, and len(files[].data), files[].kind
//! ```

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::iter::successors;
use std::sync::Arc;

use itertools::Itertools;
use seffer_model::{Aggregation, Binary, Expr, ListExpr};
use seffer_proto::{Aspect, Name, OperationId, Path, Scalar, Segment, Variable};

use super::lists::ElementFeature;
use super::{Feature, MessageLayout, Row, TypedVariable, ValueKind};

/// A category gets a count for each of its values only if it has at most this many.
const MAX_COUNTED: usize = 8;

/// A formula sees this many of the latest flags. Each unexplained branch sets one, so the tables of
/// a long operation would otherwise grow with its length.
const MAX_FLAGS: usize = 12;

/// A guard on a loop's index can stand in for nearly any structure, so reading it costs this more.
const INDEX_BITS: f64 = 10.0;

/// What a table is for, which decides what it may read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A count or a guard. It reads no encoded size that only blurs the fields in the message.
    Logic,
    /// A field of a message. It reads the same, and a loop's index at no extra cost.
    Field,
    /// A time, which may depend on encoded sizes too.
    Time,
    /// The bytes of fields that are not modelled, which may depend on sizes alone.
    Bytes,
}

/// Where a name comes from. Among equal columns, that of the earliest origin is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Let,
    Request,
    Reply,
    /// A list that is made of others.
    Derived,
    Running,
    Index,
}

/// A value that a loop carries from one iteration to the next.
#[derive(Clone, Debug)]
pub(crate) struct RunningValue {
    pub(crate) name: Name,
    pub(crate) kind: ValueKind,
    /// Its new value after each call of some operations.
    pub(crate) updates: Vec<(OperationId, Expr)>,
    /// What a total comes to with the current element, which a guard may ask beforehand.
    pub(crate) next: Option<Expr>,
}

/// The names that one step binds.
#[derive(Debug)]
struct Layer {
    origin: Origin,
    layout: MessageLayout,
    /// The message that the variables belong to, and whether they explain its size.
    message: Option<(Path, bool)>,
    outer: Option<Arc<Layer>>,
}

/// The names in scope, as a persistent list: extending it is cheap and leaves it unchanged.
#[derive(Clone, Debug, Default)]
pub(crate) struct FeatureScope {
    newest: Option<Arc<Layer>>,
    /// The lists that the enclosing loops run over.
    current: Vec<Path>,
    /// The values that those loops carry.
    running: Vec<RunningValue>,
    /// Whether a time may read the index of the innermost loop, as the pause before a retry does.
    backs_off: bool,
    /// The derived lists, each with the text of its expression.
    derived: Vec<(Name, Arc<str>)>,
    /// The features of the request, which every later table has too. They are evaluated once.
    fixed: Arc<[Feature]>,
    /// The positions in `fixed` of the features that read each variable.
    readers: Arc<HashMap<Variable, Vec<usize>>>,
}

impl FeatureScope {
    /// Lets times read the index of the innermost loop, or not.
    pub(crate) fn with_back_off(self, backs_off: bool) -> Self {
        Self { backs_off, ..self }
    }

    /// The context at the start of an operation. `starts` has a row for each execution, by number.
    pub(crate) fn of_request(layout: MessageLayout, size_follows: bool, starts: &[Row]) -> Self {
        let context =
            Self::default().with(Origin::Request, layout, Some((Path::default(), size_follows)));
        let fix = |feature: Feature| Feature {
            fixed: Some(starts.iter().map(|start| feature.at(start)).collect()),
            ..feature
        };
        let fixed: Arc<[Feature]> = context.features(Purpose::Time).into_iter().map(fix).collect();
        let mut readers: HashMap<Variable, Vec<usize>> = HashMap::new();
        for (at, feature) in fixed.iter().enumerate() {
            for variable in feature.source.variables() {
                readers.entry(variable.clone()).or_default().push(at);
            }
        }
        Self { fixed, readers: Arc::new(readers), ..context }
    }

    /// The context after the call `name`, which ended with one of `statuses`.
    pub(crate) fn with_reply(
        &self,
        name: &Name,
        mut layout: MessageLayout,
        statuses: Vec<Name>,
        size_follows: bool,
    ) -> Self {
        let call = Path::named(name.clone());
        let variable = Variable::new(call.field("status"), Aspect::Value);
        if statuses.len() > 1 {
            let kind = ValueKind::Category(statuses);
            layout.variables.insert(0, TypedVariable { variable, kind });
        }
        self.with(Origin::Reply, layout, Some((call.field("reply"), size_follows)))
    }

    pub(crate) fn with_let(&self, name: &Name, kind: ValueKind) -> Self {
        self.with(Origin::Let, scalar(name, kind), None)
    }

    pub(crate) fn with_index(&self, name: &Name) -> Self {
        self.with(Origin::Index, scalar(name, ValueKind::Number), None)
    }

    /// The context inside a loop over `lists`.
    pub(crate) fn with_elements(&self, lists: &[Path]) -> Self {
        Self { current: [&self.current, lists].concat(), ..self.clone() }
    }

    /// The context inside a loop that carries `value`.
    pub(crate) fn with_running(&self, value: RunningValue) -> Self {
        let mut context = self.with(Origin::Running, scalar(&value.name, value.kind.clone()), None);
        context.running.push(value);
        context
    }

    /// This context after a loop, where only the running values of `outside` still change.
    pub(crate) fn with_running_of(&self, outside: &Self) -> Self {
        Self { running: outside.running.clone(), ..self.clone() }
    }

    pub(crate) fn running(&self) -> &[RunningValue] {
        &self.running
    }

    /// The context after a loop that keeps replies with this `layout` as the list `name`.
    pub(crate) fn with_replies(&self, name: &Name, mut layout: MessageLayout) -> Self {
        let list = Path::named(name.clone());
        let variable = Variable::new(list.clone(), Aspect::Len);
        layout.variables.insert(0, TypedVariable { variable, kind: ValueKind::Number });
        layout.lists.insert(0, list);
        self.with(Origin::Derived, layout, None)
    }

    /// The context in which `name` is the elements of `list`.
    pub(crate) fn with_derived(&self, name: &Name, list: &ListExpr) -> Self {
        let mut context = self.with_list(name, &list.lists[0]);
        context.derived.push((name.clone(), list.to_string().into()));
        context
    }

    /// Whether a list with the same clauses is in scope.
    pub(crate) fn has_derived(&self, list: &ListExpr) -> bool {
        self.derived.iter().any(|(_, known)| **known == list.to_string())
    }

    /// `text` with the expression of each derived list in place of its name.
    pub(crate) fn spelled_out(&self, text: String) -> String {
        self.derived
            .iter()
            .rev()
            .fold(text, |text, (name, list)| text.replace(&**name, &format!("({list})")))
    }

    /// The context in which `batch` is some elements of `list`.
    pub(crate) fn with_list(&self, batch: &Name, list: &Path) -> Self {
        let moved = |path: &Path| {
            Some(Path::named(batch.clone()).join(path.segments().strip_prefix(list.segments())?))
        };
        let variables = self.variables().filter_map(|TypedVariable { variable, kind }| {
            let variable = Variable::new(moved(&variable.path)?, variable.aspect);
            Some(TypedVariable { variable, kind: kind.clone() })
        });
        let lists = self.layers().flat_map(|layer| &layer.layout.lists).filter_map(moved).collect();
        self.with(Origin::Let, MessageLayout { variables: variables.collect(), lists }, None)
    }

    /// This context with all that `branch`, an extension of `base`, has bound since `base`.
    pub(crate) fn with_all_of(&self, branch: &Self, base: &Self) -> Self {
        let added: Vec<_> = branch.layers_since(base).collect();
        added.into_iter().rev().fold(self.clone(), |context, layer| {
            context.with(layer.origin, layer.layout.clone(), layer.message.clone())
        })
    }

    fn with(&self, origin: Origin, layout: MessageLayout, message: Option<(Path, bool)>) -> Self {
        let layer = Layer { origin, layout, message, outer: self.newest.clone() };
        Self { newest: Some(Arc::new(layer)), ..self.clone() }
    }

    fn layers(&self) -> impl Iterator<Item = &Layer> {
        successors(self.newest.as_deref(), |layer| layer.outer.as_deref())
    }

    fn layers_since<'a>(&'a self, base: &'a Self) -> impl Iterator<Item = &'a Layer> {
        let base = base.newest.as_deref();
        self.layers().take_while(move |layer| !base.is_some_and(|base| std::ptr::eq(*layer, base)))
    }

    /// The layouts in order of preference: by origin, and the newer before the older.
    fn layouts(&self) -> impl Iterator<Item = &MessageLayout> {
        let mut flags = 0;
        let is_visible = move |layer: &&Layer| {
            let is_flag = layer.origin == Origin::Let
                && layer.layout.variables.iter().all(|typed| typed.kind == ValueKind::Flag);
            flags += usize::from(is_flag);
            !is_flag || flags <= MAX_FLAGS
        };
        self.layers()
            .filter(is_visible)
            .sorted_by_key(|layer| layer.origin)
            .map(|layer| &layer.layout)
    }

    fn variables(&self) -> impl Iterator<Item = &TypedVariable> {
        self.layouts().flat_map(|layout| &layout.variables)
    }

    /// The lists around `path` that no enclosing loop runs over, outermost first.
    pub(crate) fn free_lists<'p>(&self, path: &'p Path) -> Vec<&'p [Segment]> {
        path.lists().filter(|list| !self.current.iter().any(|c| c.segments() == *list)).collect()
    }

    /// Whether a variable has one value here, rather than one for each element of a list.
    fn is_single(&self, typed: &TypedVariable) -> bool {
        self.free_lists(&typed.variable.path).is_empty()
    }

    /// The lists that a new loop could run over.
    pub(crate) fn lists(&self) -> Vec<Path> {
        let lists = self.layouts().flat_map(|layout| &layout.lists);
        let open = |list: &&Path| self.free_lists(list).is_empty() && !self.current.contains(list);
        lists.filter(open).cloned().collect()
    }

    /// Those lists, and then the ones inside their elements, which can be flattened.
    pub(crate) fn sources(&self) -> Vec<Path> {
        let lists = self.layouts().flat_map(|layout| &layout.lists);
        let nested = lists.filter(|list| self.free_lists(list).len() == 1);
        self.lists().into_iter().chain(nested.cloned()).collect()
    }

    /// The variables that each element of `list` has one value of.
    pub(crate) fn fields_of(&self, list: &Path) -> Vec<TypedVariable> {
        let is_own =
            |it: &&TypedVariable| it.variable.path.lists().next_back() == Some(list.segments());
        self.variables().filter(is_own).cloned().collect()
    }

    /// What each element of `list` has of its own: its variables, and the totals of its lists.
    pub(crate) fn features_of(&self, list: &Path) -> Vec<Feature> {
        let inside =
            |it: &&TypedVariable| it.variable.path.lists().rev().nth(1) == Some(list.segments());
        let totals = self.variables().filter(inside).flat_map(totals);
        self.fields_of(list).iter().map(Feature::from).chain(totals).collect()
    }

    /// Feeds `hasher` with all that can be read here.
    pub(crate) fn hash_names(&self, hasher: &mut impl Hasher) {
        self.current.hash(hasher);
        for typed in self.layers().flat_map(|layer| &layer.layout.variables) {
            typed.variable.hash(hasher);
        }
        self.derived.hash(hasher);
    }

    /// The single values that have been bound since `base`.
    pub(crate) fn bound_since(&self, base: &Self) -> Vec<TypedVariable> {
        let variables = self.layers_since(base).flat_map(|layer| &layer.layout.variables);
        variables.filter(|typed| self.is_single(typed)).cloned().collect()
    }

    /// The variables inside lists that no enclosing loop runs over.
    pub(crate) fn list_variables(&self) -> impl Iterator<Item = &TypedVariable> {
        self.variables().filter(|typed| !self.is_single(typed))
    }

    /// The same as features, with those of one list next to each other.
    pub(super) fn element_features(&self) -> Vec<ElementFeature> {
        let mut variables: Vec<&TypedVariable> = self.list_variables().collect();
        let lists: Vec<_> =
            variables.iter().map(|typed| self.free_lists(&typed.variable.path)).collect();
        variables.sort_by_cached_key(|typed| {
            let own = self.free_lists(&typed.variable.path);
            lists.iter().position(|other| *other == own)
        });
        let feature = |typed: &TypedVariable| ElementFeature {
            feature: typed.into(),
            lists: self.free_lists(&typed.variable.path).into_iter().map(Path::from).collect(),
        };
        variables.into_iter().map(feature).collect()
    }

    /// The single values in scope.
    pub(crate) fn single_features(&self) -> Vec<Feature> {
        self.variables().filter(|typed| self.is_single(typed)).map(Feature::from).collect()
    }

    fn fixed_values(&self, source: &Expr) -> Option<Arc<[Scalar]>> {
        let readers = self.readers.get(*source.variables().first()?)?;
        let mut known = readers.iter().map(|&at| &self.fixed[at]);
        known.find(|known| known.source == *source)?.fixed.clone()
    }

    /// All that a formula may read here, in order of preference.
    pub(crate) fn features(&self, purpose: Purpose) -> Vec<Feature> {
        let is_logic = matches!(purpose, Purpose::Logic | Purpose::Field);
        let mut features = self.single_features();
        features.extend(self.list_variables().flat_map(totals));
        let next_totals = self.running.iter().filter_map(|value| value.next.clone());
        features.extend(next_totals.map(|total| Feature::new(total, ValueKind::Number)));
        for (message, size_follows) in self.layers().filter_map(|layer| layer.message.as_ref()) {
            if !is_logic || !size_follows {
                let source = Expr::read(message.clone(), Aspect::Size);
                features.push(Feature::new(source, ValueKind::Number));
            }
        }
        let loops =
            self.layers().filter(|it| it.origin == Origin::Index && purpose != Purpose::Field);
        for index in loops.flat_map(|layer| &layer.layout.variables).map(Feature::from) {
            let own = features.iter_mut().filter(|feature| feature.source == index.source);
            own.for_each(|feature| feature.extra_bits = INDEX_BITS);
        }
        if purpose == Purpose::Time {
            // A time reads a derived list only where its source would not do as well.
            let is_derived = |name: &Name| self.derived.iter().any(|(known, _)| known == name);
            features.sort_by_key(|it| {
                it.source.variables().iter().filter_map(|v| v.path.root()).any(is_derived)
            });
            // The first iteration of a loop is often slower, which is no dependence on its index.
            let innermost = self.layers().find(|it| it.origin == Origin::Index);
            let is_read =
                |layer| self.backs_off && innermost.is_some_and(|it| std::ptr::eq(it, layer));
            let loops = self.layers().filter(|it| it.origin >= Origin::Running && !is_read(*it));
            let indices = loops.flat_map(|layer| &layer.layout.variables);
            let indices: Vec<Expr> = indices.map(|index| Feature::from(index).source).collect();
            features
                .retain(|feature| !feature.source.inputs().iter().any(|it| indices.contains(it)));
        } else if purpose == Purpose::Bytes {
            features.retain(|feature| {
                feature.source.variables().iter().all(|v| v.aspect != Aspect::Value)
            });
        }
        for feature in &mut features {
            let mut paths = feature.source.variables().into_iter().map(|variable| &variable.path);
            if paths.all(|path| self.free_lists(path).len() == path.lists().count()) {
                feature.fixed = self.fixed_values(&feature.source);
            }
        }
        // A total over a list is the same inside a loop over that list.
        let totals = self.fixed.iter().filter(|known| {
            let variables = known.source.variables();
            let lists: Vec<_> = variables.iter().take(1).flat_map(|v| v.path.lists()).collect();
            is_logic && matches!(lists[..], [list] if self.current.contains(&list.into()))
        });
        features.extend(totals.cloned());
        features
    }
}

fn scalar(name: &Name, kind: ValueKind) -> MessageLayout {
    let variable = Variable::new(Path::named(name.clone()), Aspect::Value);
    MessageLayout { variables: vec![TypedVariable { variable, kind }], ..MessageLayout::default() }
}

/// The sums and counts of a variable over its list. A trace has these for lists of any length.
fn totals(typed: &TypedVariable) -> Vec<Feature> {
    let term = || Expr::Variable(typed.variable.clone());
    let sources = match &typed.kind {
        ValueKind::Number => vec![Expr::aggregate(Aggregation::Sum, term(), None)],
        ValueKind::Flag => vec![Expr::aggregate(Aggregation::Count, term(), None)],
        ValueKind::Category(names) if (2..=MAX_COUNTED).contains(&names.len()) => {
            let is =
                |name: &Name| Expr::binary(Binary::Equal, term(), Expr::Category(name.clone()));
            names.iter().map(|name| Expr::aggregate(Aggregation::Count, is(name), None)).collect()
        }
        ValueKind::Category(_) | ValueKind::Identifier => Vec::new(),
    };
    sources.into_iter().map(|source| Feature::new(source, ValueKind::Number)).collect()
}
