//! Checks that every formula of a model is well typed and reads only names that are bound.
//!
//! The check passes over each behaviour once, with an environment that holds the type of each bound
//! name. After a branch, only those names remain that all continuing arms bind to the same type.
//!
//! ```text
//! if n > 5
//!   get = Cache/Get()
//! Store/Put(n = get.reply.size)     refused, as `get` is not bound where n <= 5
//! ```

use std::collections::{BTreeMap, BTreeSet};

use seffer_proto::{Aspect, Label, Name, Path, STREAM_FIELD, Segment, Shape, Variable, nearest};

use super::ModelError;
use crate::formula::{FieldType, ValueType};
use crate::{
    Action, Assignment, Behaviour, Concurrency, Distribution, Domain, Expr, Formula, ListExpr,
    Loop, Model, Partition, Payload, Replies, Rule, Stalls, Step, Waiting, Walk,
};

impl Model {
    /// Checks that every step can be run, up to the first error. [`Model::from_json`] does this.
    pub fn validate(&self) -> Result<(), ModelError> {
        let mut operations = BTreeSet::new();
        for behaviour in &self.behaviours {
            let mut checker = Checker { model: self, behaviour, step: None };
            let is_unique =
                require(operations.insert(&behaviour.operation), "it has two behaviours");
            if let Err(cause) = is_unique.and_then(|()| checker.behaviour()) {
                let step = checker.step.map(|step| format!(", step {}", step.id.as_str()));
                let place = self.label(&behaviour.operation) + &step.unwrap_or_default();
                return Err(ModelError::Invalid { place, cause });
            }
        }
        super::components::validate(self)
    }
}

pub(super) fn require(holds: bool, cause: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(cause.to_owned()) }
}

/// What a name is bound to.
#[derive(Clone, PartialEq)]
enum Binding {
    /// The value of a `let`, which may be updated.
    Let(FieldType),
    Value(FieldType),
    Call {
        reply: Name,
    },
}

impl Binding {
    /// Makes this cover `other` too, and returns whether it can. Beside a string, a number is a
    /// surrogate for one.
    fn unify(&mut self, other: &Self) -> bool {
        let number = Self::Let(FieldType::single(Shape::Double));
        let text = Self::Let(FieldType::fingerprint());
        if *self == number && *other == text {
            *self = text.clone();
        }
        self == other || *self == text && *other == number
    }
}

/// The names that are bound at a point, and whether every path to it has left its block.
#[derive(Clone, Default)]
struct Environment {
    bound: BTreeMap<Name, Binding>,
    returned: bool,
    may_break: bool,
}

struct Checker<'a> {
    model: &'a Model,
    behaviour: &'a Behaviour,
    /// The step that is being checked, which an error names.
    step: Option<&'a Step>,
}

impl<'a> Checker<'a> {
    fn behaviour(&mut self) -> Result<(), String> {
        let Behaviour { requests, steps, outside_rate, cpu_share, stalls, warm_up, .. } =
            self.behaviour;
        let total: f64 = requests.iter().map(|class| class.share).sum();
        let is_whole =
            (total - 1.0).abs() < 1e-6 && requests.iter().all(|class| class.share >= 0.0);
        require(requests.is_empty() || is_whole, "the shares of its requests do not sum to 1")?;
        require(*outside_rate >= 0.0, "its rate is negative")?;
        require(cpu_share.is_none_or(|share| share >= 0.0), "its CPU share is negative")?;
        if let Some(Stalls { share, seconds, overhead }) = *stalls {
            let is_sound = (0.0..=1.0).contains(&share) && seconds >= 0.0 && overhead >= 0.0;
            require(is_sound, "its stalls need a share from 0 to 1, and no negative time")?;
        }
        require(warm_up.is_none_or(|it| it.seconds >= 0.0), "its warm-up takes a negative time")?;
        if let Some(Waiting { mean_seconds, queued, slowdown }) = &self.behaviour.waiting {
            let mut values = queued.outcomes().iter().chain(slowdown.outcomes());
            let is_sound = values.all(|(value, _)| value.is_number() && value.number() >= 0.0);
            require(is_sound && *mean_seconds >= 0.0, "its waiting needs numbers, 0 or more")?;
        }
        for class in requests {
            let has_aggregate = class.request.formulas().any(|it| it.rule.has_aggregate());
            require(!has_aggregate, "a field of its requests cannot be made from an aggregate")?;
            self.payload(self.request_type(), &class.request, &Environment::default())?;
        }
        let mut ids = BTreeSet::new();
        self.step = self.behaviour.walk().find(|step| !ids.insert(&step.id));
        require(self.step.is_none(), "two steps have this id")?;
        let returned = self.block(steps, Environment::default())?.returned;
        self.step = None;
        require(returned, "a path through its steps does not end in a return")
    }

    fn request_type(&self) -> &'a str {
        self.model.types(&self.behaviour.operation).0
    }

    fn block(&mut self, steps: &'a [Step], names: Environment) -> Result<Environment, String> {
        steps.iter().try_fold(names, |names, step| self.step(step, names))
    }

    /// Checks a step, and returns the environment after it.
    fn step(&mut self, step: &'a Step, mut names: Environment) -> Result<Environment, String> {
        self.step = Some(step);
        match &step.action {
            Action::Call(call) => {
                if self.model.behaviour(&call.operation).is_none() {
                    return Err(format!("it calls {}, which has no behaviour", call.operation));
                }
                let (request, reply) = self.model.types(&call.operation);
                self.payload(request, &call.arguments, &names)?;
                for time in call.times() {
                    self.formula(time, ValueType::Number, &names)?;
                }
                return self.bind(&names, &call.name, Binding::Call { reply: reply.into() });
            }
            Action::Work { seconds } => self.formula(seconds, ValueType::Number, &names)?,
            Action::Let { name, value } => {
                return self.bind(&names, name, self.local(value, &names)?);
            }
            Action::Update { name, value } => {
                let is_alike = names.bound.get(name) == Some(&self.local(value, &names)?);
                require(is_alike, &format!("no `let` has bound `{name}` to a value of this type"))?;
            }
            Action::List { name, value } => {
                return self.bind(&names, name, Binding::Value(self.list_expr(value, &names)?));
            }
            Action::Loop(repeated) => return self.run_loop(step, repeated, names),
            Action::Break {} => {
                require(names.may_break, "only a loop over a count or a list can be left early")?;
                names.returned = true;
            }
            Action::Branch { guard, then, otherwise } => {
                self.formula(guard, ValueType::Flag, &names)?;
                let mut then = self.block(then, names.clone())?;
                let otherwise = self.block(otherwise, names)?;
                if !otherwise.returned {
                    then.bound.retain(|name, binding| {
                        otherwise.bound.get(name).is_some_and(|other| binding.unify(other))
                    });
                }
                return Ok(if then.returned { otherwise } else { then });
            }
            Action::Fork { joined, detached } => {
                let mut inside = joined.iter().chain(detached).flat_map(|steps| Walk::new(steps));
                let returns = inside.any(|step| matches!(step.action, Action::Return { .. }));
                require(!returns, "a forked sequence cannot return")?;
                let mut before = Environment { may_break: false, ..names.clone() };
                for steps in detached {
                    self.block(steps, before.clone())?;
                }
                for steps in joined {
                    let bound = self.block(steps, before.clone())?.bound;
                    let streams = bound.iter().filter(|(_, binding)| self.is_stream(binding));
                    before.bound.extend(streams.map(|(name, it)| (name.clone(), it.clone())));
                    names.bound.extend(bound);
                }
            }
            Action::Return { status, reply } => {
                self.formula(status, ValueType::Category, &names)?;
                self.payload(self.model.types(&self.behaviour.operation).1, reply, &names)?;
                names.returned = true;
            }
        }
        Ok(names)
    }

    fn run_loop(
        &mut self,
        step: &'a Step,
        repeated: &'a Loop,
        mut names: Environment,
    ) -> Result<Environment, String> {
        let Loop { index, domain, concurrency, body, replies } = repeated;
        let mut inside =
            self.bind(&names, index, Binding::Value(FieldType::single(Shape::Double)))?;
        inside.may_break = !matches!(domain, Domain::Until { .. });
        match domain {
            Domain::Count(count) => self.formula(count, ValueType::Number, &names)?,
            Domain::Elements(list) => drop(self.list_expr(list, &names)?),
            Domain::Parts(parts) => {
                self.partition(&parts.partition, &names)?;
                let part = Binding::Value(self.list_expr(&parts.of, &names)?);
                inside = self.bind(&inside, &parts.name, part)?;
            }
            Domain::Until { at_most, .. } => {
                require(*at_most != Some(0), "it runs at least once")?;
                require(*concurrency == Concurrency::Sequential, "its iterations cannot overlap")?;
            }
        }
        let after = self.block(body, inside)?;
        self.step = Some(step);
        // It would not be clear which of the two values outlives an iteration.
        for name in repeated.updated_names().filter(|name| names.bound.contains_key(*name)) {
            let is_bound =
                |step: &Step| matches!(&step.action, Action::Let { name: it, .. } if it == name);
            let is_hidden = name == index || Walk::new(body).any(is_bound);
            require(!is_hidden, &format!("it updates `{name}`, and also binds that name anew"))?;
        }
        if let Domain::Until { condition, .. } = domain {
            names = Environment { may_break: names.may_break, ..after };
            self.formula(condition, ValueType::Flag, &names)?;
        }
        for Replies { name, of } in replies {
            let reply = self.reply_type(body, of);
            let reply = reply.ok_or_else(|| format!("its own body has no call `{of}`"))?;
            let mut list = FieldType::single(Shape::Message(reply.into()));
            list.label = Label::Repeated;
            names = self.bind(&names, name, Binding::Value(list))?;
        }
        Ok(names)
    }

    /// The type of the replies to the call `name`, if that is among `steps` and in no loop there.
    fn reply_type(&self, steps: &[Step], name: &Name) -> Option<&'a str> {
        steps.iter().find_map(|step| match &step.action {
            Action::Call(call) if call.name == *name => Some(self.model.types(&call.operation).1),
            Action::Loop(_) => None,
            other => other.blocks().into_iter().find_map(|block| self.reply_type(block, name)),
        })
    }

    fn is_stream(&self, binding: &Binding) -> bool {
        let Binding::Call { reply } = binding else { return false };
        let field = self.model.schema.messages.get(reply).and_then(|it| it.field(STREAM_FIELD));
        field.is_some_and(|field| field.label == Label::Stream)
    }

    fn local(&self, value: &Formula, names: &Environment) -> Result<Binding, String> {
        let kind = self.rule(&value.rule, names)?;
        if self.gives_fingerprint(&value.rule, names)? {
            return Ok(Binding::Let(FieldType::fingerprint()));
        }
        Ok(Binding::Let(FieldType::single(match kind {
            ValueType::Number => Shape::Double,
            ValueType::Flag => Shape::Bool,
            ValueType::Category => Shape::KeptText,
        })))
    }

    /// The type of the list that `list` gives.
    fn list_expr(&self, list: &ListExpr, names: &Environment) -> Result<FieldType, String> {
        let ListExpr { lists, filter, distinct, sort, first } = list;
        let types = lists.iter().map(|list| self.list(list, names));
        let types = types.collect::<Result<Vec<_>, _>>()?;
        if let Some(filter) = filter {
            self.formula(filter, ValueType::Flag, names)?;
        }
        if let Some(key) = distinct {
            self.rule(&key.rule, names)?;
        }
        for number in sort.iter().map(|sort| &sort.key).chain(first) {
            self.formula(number, ValueType::Number, names)?;
        }
        types.into_iter().next().ok_or_else(|| "it names no list".to_owned())
    }

    fn partition(&self, partition: &Partition, names: &Environment) -> Result<(), String> {
        if let Partition::Groups { key } = partition {
            return self.rule(&key.rule, names).map(drop);
        }
        let limits = partition.formulas();
        require(!limits.is_empty(), "a batch needs a `size` or a `total`")?;
        if let Partition::Batches { size: Some(size), .. } = partition {
            let size = size.rule.expr().and_then(|size| size.literal());
            require(
                size.is_none_or(|it| it.number() >= 1.0),
                "a batch holds at least one element",
            )?;
        }
        limits.into_iter().try_for_each(|limit| self.formula(limit, ValueType::Number, names))
    }

    fn bind(
        &self,
        names: &Environment,
        name: &Name,
        binding: Binding,
    ) -> Result<Environment, String> {
        if self.type_at(&Path::named(name.clone()), &Environment::default()).is_ok() {
            return Err(format!("the name `{name}` hides a field of the request"));
        }
        let mut names = names.clone();
        names.bound.insert(name.clone(), binding);
        Ok(names)
    }

    /// The type of what `path` leads to.
    fn type_at(&self, path: &Path, names: &Environment) -> Result<FieldType, String> {
        let segments = path.segments();
        let part = |name: &str| segments.get(1) == Some(&Segment::Field(name.into()));
        let (origin, from) = match path.root().and_then(|root| names.bound.get(root)) {
            Some(Binding::Let(bound) | Binding::Value(bound)) => (bound.clone(), 1),
            Some(Binding::Call { .. }) if part("status") => (FieldType::single(Shape::KeptText), 2),
            Some(Binding::Call { reply }) if part("reply") => {
                (FieldType::single(Shape::Message(reply.clone())), 2)
            }
            Some(Binding::Call { .. }) => {
                return Err("a call has a `.reply` and a `.status`".into());
            }
            None => (FieldType::single(Shape::Message(self.request_type().into())), 0),
        };
        origin.descend(&self.model.schema, &segments[from..]).map_err(|cause| {
            // A path that is read as a field of the request may be a misspelt name.
            match path.root().and_then(|root| nearest(root, names.bound.keys())) {
                Some(near) if from == 0 && !cause.contains("did you mean") => {
                    format!("{cause}; did you mean `{near}`?")
                }
                _ => cause,
            }
        })
    }

    fn list(&self, path: &Path, names: &Environment) -> Result<FieldType, String> {
        let found = self.type_at(path, names).map_err(|cause| format!("`{path}`: {cause}"))?;
        if found.label.is_list() { Ok(found) } else { Err(format!("`{path}` is no list")) }
    }

    fn payload(&self, message: &str, payload: &Payload, names: &Environment) -> Result<(), String> {
        for field in &payload.fields {
            require(field.target.aspect != Aspect::Size, "an encoded size cannot be assigned")?;
            let Variable { path, aspect } = &field.target;
            let blame = |cause| format!("`{}`: {cause}", field.target);
            let root = FieldType::single(Shape::Message(message.into()));
            let target = root.descend(&self.model.schema, path.segments()).map_err(blame)?;
            let kind = target.kind(*aspect).map_err(blame)?;
            if target.reads_fingerprint(*aspect) {
                self.text(field, payload, names).map_err(blame)?;
            } else {
                self.formula(&field.value, kind, names)?;
            }
            if let Some(size) = field.pool {
                let is_listed = *aspect == Aspect::Value && path.lists().next().is_some();
                let shape =
                    self.model.schema.field_at(message, path.segments()).map(|it| &it.shape);
                let has_few_values = matches!(shape, None | Some(Shape::Bool | Shape::Enum(_)));
                let can_repeat = is_listed && !has_few_values && size >= 1.0;
                let cause =
                    "a pool has a size of 1 or more, and is for numbers or strings in a list";
                require(can_repeat, cause).map_err(blame)?;
            }
        }
        let Some(bytes) = &payload.other_bytes else { return Ok(()) };
        self.formula(bytes, ValueType::Number, names)
    }

    /// Checks the assignment to the content of a string.
    fn text(
        &self,
        field: &Assignment,
        payload: &Payload,
        names: &Environment,
    ) -> Result<(), String> {
        let rule = &field.value.rule;
        let is_surrogate = self.rule(rule, names)? == ValueType::Number && rule.is_independent();
        let is_text = is_surrogate || self.gives_fingerprint(rule, names)?;
        require(is_text, "a string whose text is not kept can only be a copy of another")?;
        let length = Variable::new(field.target.path.clone(), Aspect::Len);
        let has_length = payload.fields.iter().any(|other| other.target == length);
        require(has_length, &format!("`{length}` needs a formula too"))
    }

    /// Whether `rule` gives the fingerprint of a string. It is an error if it misuses one.
    fn gives_fingerprint(&self, rule: &Rule, names: &Environment) -> Result<bool, String> {
        let is_input = |part: &Expr| {
            matches!(part, Expr::Variable(read)
                if self.type_at(&read.path, names).is_ok_and(|it| it.reads_fingerprint(read.aspect)))
        };
        let gives = rule.expr().map_or(Ok(false), |expr| expr.gives_fingerprint(&is_input))?;
        let is_scaled = gives && matches!(rule, Rule::Noisy { .. } | Rule::Chance(_));
        require(!is_scaled, "a string is no chance and no typical value").and(Ok(gives))
    }

    fn formula(
        &self,
        formula: &Formula,
        wanted: ValueType,
        names: &Environment,
    ) -> Result<(), String> {
        match self.rule(&formula.rule, names)? {
            _ if self.gives_fingerprint(&formula.rule, names)? => Err(format!(
                "a formula is a string whose text is not kept, where {wanted} is needed"
            )),
            found if found == wanted => Ok(()),
            found => Err(format!("a formula is {found}, where {wanted} is needed")),
        }
    }

    /// The type of the values that `rule` gives.
    fn rule(&self, rule: &Rule, names: &Environment) -> Result<ValueType, String> {
        let lookup = |read: &Variable| self.type_at(&read.path, names)?.kind(read.aspect);
        self.gives_fingerprint(rule, names)?;
        match rule {
            Rule::Exact(expr) => ValueType::infer(expr, &lookup),
            Rule::Mostly { usually, share, otherwise } => {
                require((0.0..=1.0).contains(share), "a share lies between 0 and 1")?;
                let kind = kind_of_all(otherwise)?;
                kind.check(usually, &lookup).and(Ok(kind))
            }
            Rule::Noisy { typical, ratio } => {
                require(kind_of_all(ratio)? == ValueType::Number, "a ratio is a number")?;
                ValueType::Number.check(typical, &lookup).and(Ok(ValueType::Number))
            }
            Rule::Chance(chance) => {
                ValueType::Number.check(chance, &lookup).and(Ok(ValueType::Flag))
            }
            Rule::Random(values) => kind_of_all(values),
        }
    }
}

/// The type that all of `values` have.
fn kind_of_all(values: &Distribution) -> Result<ValueType, String> {
    let mut kinds = values.outcomes().iter().map(|(value, _)| ValueType::of(value));
    match kinds.next().flatten() {
        Some(first) if kinds.all(|kind| kind == Some(first)) => Ok(first),
        _ => Err("the values of a distribution must be of one type".to_owned()),
    }
}
