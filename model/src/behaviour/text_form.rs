//! Serde adapters that store variables and paths in the syntax of formulas, such as `len(files[])`.

pub(super) mod variable {
    use seffer_proto::Variable;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    use crate::{Expr, parse_variable};

    pub(crate) fn serialize<S: Serializer>(variable: &Variable, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&Expr::Variable(variable.clone()))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Variable, D::Error> {
        parse_variable(&String::deserialize(from)?).map_err(D::Error::custom)
    }
}

pub(super) mod path {
    use seffer_proto::{Aspect, Path, Variable};
    use serde::{Deserializer, Serializer, de::Error};

    pub(crate) fn serialize<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        super::variable::serialize(&Variable::new(path.clone(), Aspect::Value), to)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Path, D::Error> {
        match super::variable::deserialize(from)? {
            Variable { path, aspect: Aspect::Value } => Ok(path),
            other => Err(D::Error::custom(format!("expected a list, found `{other}`"))),
        }
    }
}

pub(super) mod paths {
    use seffer_proto::Path;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    struct Text(#[serde(with = "super::path")] Path);

    pub(crate) fn serialize<S: Serializer>(paths: &[Path], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(paths.iter().cloned().map(Text))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Path>, D::Error> {
        Ok(Vec::<Text>::deserialize(from)?.into_iter().map(|text| text.0).collect())
    }
}
