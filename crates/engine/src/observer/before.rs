//! Notes the objects as they are before a step, for `$changed`.

use kubetrial_model::{About, Check, Expect, Failure, Located, Step};

use super::{Observer, Scope};
use crate::plan::Rendered;

impl Observer<'_, '_> {
    pub async fn look_before(&mut self, step: &Step<Rendered>) -> Result<(), Failure> {
        self.created.before = [].into();
        let is_needed =
            |check: &&Located<Check>| matches!(check.about(), About::Partial(partial) if partial.looks_back());
        let checks: Vec<_> = step.expect.iter().flat_map(|expect| &expect.checks).filter(is_needed).cloned().collect();
        if checks.is_empty() {
            return Ok(());
        }
        // A kind that is unknown now has no objects, and is reported when the step is judged.
        let expect = Expect { checks, ..Expect::default() };
        let scope = self.ask(&expect, None, 0).await.map_or_else(|_| Scope::default(), |(_, scope)| scope);
        self.case.cluster.cache.watch(&scope.kinds).await?;
        self.refresh(&scope).await?;
        self.created.before = self.observe(&scope).objects.into();
        Ok(())
    }
}
