use gprn_vi::{Components, Mask, Network};
use mcp_core::{Monitor, Prior, Silent};

use crate::{Course, Error, GroupFit, Networks, Note, Rules};

/// Checked rules, with the components that go beside them. The [crate's example](crate) runs one.
#[derive(Clone, Debug)]
pub struct Analysis<'a> {
    pub(crate) rules: Rules,
    /// The parts that replace the usual ones.
    pub components: Components<'a>,
    pub(crate) monitor: &'a dyn Monitor,
}

impl<'a> Analysis<'a> {
    /// Checks the rules.
    pub fn new(rules: Rules) -> Result<Self, Error> {
        rules.check()?;
        Ok(Self { rules, components: Components::default(), monitor: &Silent })
    }

    /// Follows other rules, with the same components.
    pub fn with_rules(self, rules: Rules) -> Result<Self, Error> {
        rules.check()?;
        Ok(Self { rules, ..self })
    }

    /// Reports progress to `monitor`, which can also cancel.
    pub fn with_monitor(self, monitor: &'a dyn Monitor) -> Self {
        Self { monitor, ..self }
    }

    /// The rules.
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// Fits each course apart, and tests its edges. Without a prior, every edge between two cell types is allowed.
    pub fn fit(&self, courses: &[Course], prior: Option<&Prior>) -> Result<Networks, Error> {
        let fit = |course: &Course| {
            self.fit_one(course, prior).map_err(|cause| match (course.group(), cause) {
                (_, cause @ Error::Input(mcp_core::Error::Cancelled)) | (None, cause) => cause,
                (Some(group), cause) => Error::InGroup { group: group.into(), cause: cause.into() },
            })
        };
        courses.iter().map(fit).collect()
    }

    pub(crate) fn fit_one(
        &self,
        course: &Course,
        prior: Option<&Prior>,
    ) -> Result<GroupFit, Error> {
        let mut prepared = course.prepare(&self.rules)?;
        if let Some(prior) = prior {
            let names = &prepared.series.names;
            prior.check(names, &course.known_names)?;
            prepared.series.mask = Mask::new(names.len(), |edge| {
                prior.allows(&names[edge.source], &names[edge.target])
            });
        }
        let network =
            Network::fit(&prepared.series, &self.rules.network, self.components, self.monitor)?;

        let mut notes = prepared.notes;
        let model = network.posterior().model();
        let explained = model.temporal_signal();
        if explained < self.rules.least_signal {
            notes.push(Note::NoTemporalSignal { explained });
        }
        if !model.hyperparameters().converged {
            notes.push(Note::HyperparametersNotConverged);
        }
        if !network.posterior().diagnostics().converged() {
            notes.push(Note::NotConverged);
        }
        Ok(GroupFit::new(network, course, prior, prepared.whole).with_notes(notes))
    }
}
