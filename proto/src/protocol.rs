//! The protocols that taps can read.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::did_you_mean;

/// What a call is made in. It prints as a config names it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// gRPC. Calls that are known from spans have the same form, whatever they were made in.
    #[default]
    Grpc,
    /// HTTP/1 and HTTP/2.
    Http,
    /// PostgreSQL's frontend and backend protocol.
    Postgres,
    /// The client and server protocol of MySQL and MariaDB.
    Mysql,
    /// RESP2 and RESP3.
    Redis,
}

impl Protocol {
    const ALL: [Self; 5] = [Self::Grpc, Self::Http, Self::Postgres, Self::Mysql, Self::Redis];

    /// Whether this is gRPC, whose digests follow a schema. The others have [documents](crate::document).
    pub fn is_grpc(&self) -> bool {
        *self == Self::Grpc
    }
}

impl FromStr for Protocol {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::ALL.into_iter().find(|protocol| protocol.to_string() == text).ok_or_else(|| {
            let names = Self::ALL.map(|protocol| protocol.to_string());
            let advice = did_you_mean(text, &names, &format!("there are {}", names.join(", ")));
            format!("there is no protocol `{text}`; {advice}")
        })
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Grpc => "grpc",
            Self::Http => "http",
            Self::Postgres => "postgres",
            Self::Mysql => "mysql",
            Self::Redis => "redis",
        })
    }
}
