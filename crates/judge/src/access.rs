//! Judges `can` and `cannot` by the answers of access reviews.

use kubetrial_model::{AccessCheck, Failure, Json, Problem, kind};
use serde_json::Value;

use crate::{Observation, Seen};

#[derive(Clone, Debug)]
pub struct Review {
    pub check: AccessCheck,
    /// That of a SubjectAccessReview.
    pub status: Value,
}

pub(crate) fn access(check: &AccessCheck, seen: &Observation) -> Result<(), Failure> {
    let review = seen.reviews.iter().find(|review| review.check == *check);
    let status = &review.ok_or_else(|| Failure::cluster("an access review has not been made"))?.status;
    let is_allowed = status["allowed"] == true;
    if is_allowed == check.is_allowed {
        // The reason names the binding and the role, as in `allowed by RoleBinding "a/shop" of Role "b"`.
        let is_grantor = |object: &&Seen| {
            let prefix = format!(" {} \"{}", object.kind(), object.name());
            ["\"", "/"].iter().any(|end| status["reason"].text().contains(&format!("{prefix}{end}")))
        };
        let rbac_objects = seen.objects.iter().filter(|object| object.group() == kind::RBAC);
        return rbac_objects.filter(is_grantor).try_for_each(|object| seen.require_lasting(object, true));
    }
    let problem = Problem::Access { user: check.user.user.clone(), request: check.to_string(), is_allowed };
    Err(Failure::expectation(problem).detail(status["reason"].text()).detail(status["evaluationError"].text()))
}
