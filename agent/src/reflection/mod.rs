//! Asks a service for its schema, by gRPC's server reflection.

mod client;
mod messages;
mod reflector;

use seffer_proto::Schema;

pub(crate) use self::client::ReflectionError;
pub(crate) use self::reflector::Reflector;
use crate::Error;
use crate::net::Endpoint;

impl Endpoint {
    /// Asks the service for its schema. Returns none if the service does not offer reflection.
    pub async fn reflect(&self) -> Result<Option<Schema>, Error> {
        match client::fetch_schema(self).await {
            Ok((schema, _warnings)) => Ok(Some(schema)),
            Err(ReflectionError::Refused(_)) => Ok(None),
            Err(cause) => Err(cause.at(self)),
        }
    }
}
