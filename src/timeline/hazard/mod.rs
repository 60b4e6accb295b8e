//! What must this work follow?

pub(super) mod claims;
pub(super) mod host_access;
