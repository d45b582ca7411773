//! Turns the values in a request such as `GET /feed?limit=5&id=1&id=2` into settings.

use anyhow::{Context, Result, bail};
use seffer_model::{Expr, Model, Setting};
use seffer_proto::route::{PATH_FIELD, QUERY_FIELD, RequestLine};
use seffer_proto::{
    Aspect, Field, Label, OperationId, Path, Sensitivity, Shape, Variable, nearest, query,
};

/// The settings that the user means by naming `operation` as `text`.
///
/// With a query, each recorded parameter that it lacks is absent. Without one, they are as recorded.
pub(super) fn settings(model: &Model, operation: &OperationId, text: &str) -> Result<Vec<Setting>> {
    let text = text.strip_prefix(&format!("{}:", operation.component)).unwrap_or(text);
    let (Some(request), Some(route)) =
        (RequestLine::parse(text), RequestLine::parse(operation.short_method()))
    else {
        return Ok(Vec::new());
    };
    let fields = |part: &str| match model
        .schema
        .field_at(model.types(operation).0, Path::named(part).segments())
    {
        Some(Field { shape: Shape::Message(name), .. }) => {
            model.schema.messages.get(name).map_or(&[][..], |it| &it.fields)
        }
        _ => &[],
    };
    let mut assignments = Vec::new();
    for (index, name) in route.variables() {
        let value = request.segments().nth(index).and_then(|it| query::quantity(it.as_bytes()));
        let is_number = |field: &Field| {
            *field.name == *name && matches!(field.shape, Shape::Int(_) | Shape::Double)
        };
        if let Some(value) = value
            && fields(PATH_FIELD).iter().any(is_number)
        {
            assignments.push((
                Variable::new(Path::named(PATH_FIELD).field(name), Aspect::Value),
                value.to_owned(),
            ));
        }
    }
    if let Some(query) = request.query {
        assignments.extend(of_query(query, fields(QUERY_FIELD))?);
    }
    let setting = |(variable, value)| {
        format!("{}={value}", Expr::Variable(variable))
            .parse()
            .with_context(|| format!("in `{text}`"))
    };
    assignments.into_iter().map(setting).collect()
}

fn of_query(text: &str, fields: &[Field]) -> Result<Vec<(Variable, String)>> {
    let parameters = query::parameters(text.as_bytes());
    let given = |field: &Field| parameters.iter().find(|parameter| parameter.name == *field.name);
    for parameter in &parameters {
        let absent = fields.iter().filter(|field| given(field).is_none()).map(|field| &field.name);
        if fields.iter().all(|field| *field.name != parameter.name)
            && let Some(meant) = nearest(&parameter.name, absent)
        {
            bail!("no parameter `{}` was recorded; did you mean `{meant}`?", parameter.name);
        }
    }
    let mut assignments = Vec::new();
    for field in fields {
        let path = Path::named(QUERY_FIELD).field(field.name.clone());
        let is_id = Sensitivity::default().of_field(QUERY_FIELD, &field.name).is_id;
        let values = Vec::from_iter(given(field).into_iter().flat_map(|it| it.values(is_id)));
        let (aspect, value) = match (&values[..], &field.shape) {
            _ if field.label.is_list() => (Aspect::Len, values.len().to_string()),
            ([], _) if field.label == Label::Optional => (Aspect::Has, false.to_string()),
            // Every recorded request had it, so the recorded values are all that the model knows.
            ([], _) => continue,
            ([text], Shape::Text) => (Aspect::Len, text.len().to_string()),
            ([value], _) => (Aspect::Value, String::from_utf8_lossy(value).into_owned()),
            _ => bail!(
                "`{path}` never had several values in the recording, so the model cannot tell what they do"
            ),
        };
        assignments.push((Variable::new(path, aspect), value));
    }
    Ok(assignments)
}
