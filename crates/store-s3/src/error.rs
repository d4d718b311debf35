//! Sorting the SDK's errors by what the caller does next.

use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use underlay_store::{Error, ErrorKind};

pub(crate) fn status<E>(error: &SdkError<E>) -> Option<u16> {
    error.raw_response().map(|response| response.status().as_u16())
}

/// An error and its causes. The SDK's own display says little more than "service error".
pub(crate) fn describe(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}

pub(crate) fn failure<E: ProvideErrorMetadata + std::error::Error + 'static>(
    key: &str,
    error: SdkError<E>,
) -> Error {
    match (status(&error), error.code()) {
        (_, Some("NoSuchKey" | "NoSuchUpload")) => Error::missing(key),
        (_, Some(code @ ("InvalidPart" | "InvalidPartOrder" | "EntityTooSmall"))) => {
            Error::damaged(key, code)
        }
        (Some(507), _) | (_, Some("QuotaExceeded")) => Error::new(ErrorKind::Full, key, "the store is full"),
        (Some(status), Some(code)) => Error::new(
            ErrorKind::Unavailable,
            key,
            format!("{status} {code}: {}", error.message().unwrap_or_default()),
        ),
        _ => Error::new(ErrorKind::Unavailable, key, describe(&error)),
    }
}
