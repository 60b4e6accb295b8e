//! What fails with this?

pub(super) mod dependents;
pub(super) mod loss;
pub(super) mod outcome;
pub(super) mod outputs;
pub(super) mod poison;
pub(super) mod ranges;
pub(super) mod spread;
