//! Files: uploading them, serving them, and knowing which a collection holds.

mod download;
mod held;
mod put;
mod staged;
mod uploads;

pub use download::File;
pub(crate) use held::Uploaded;
pub(crate) use put::Expected;
