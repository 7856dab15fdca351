use gprn_vi::{
    Components, EdgeSummary, EdgeTest, Mask, NamedSeries, Network, Observations, Response,
    SurrogateTest,
};
use mcp_core::{Monitor, Prior, Silent, stats};

use crate::{
    Course, Error, GroupFit, Networks, Note, Rules, Trajectories, course::Prepared, trajectories,
};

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
        let fit = |(course, own)| self.fit_one(course, prior, own).map_err(in_group(course));
        courses.iter().zip(self.trajectories(courses)?).map(fit).collect()
    }

    /// Each course's trajectories, without a network. [`fit`](Self::fit) has them too.
    pub fn trajectories(&self, courses: &[Course]) -> Result<Vec<Trajectories>, Error> {
        let mut all = Vec::new();
        for (index, course) in courses.iter().enumerate() {
            self.monitor.checkpoint("trajectories", index, courses.len())?;
            all.push(self.trajectories_of(course).map_err(in_group(course))?);
        }
        trajectories::compare(&mut all, self.rules.network.seed.named("groups"))?;
        Ok(all)
    }

    pub(crate) fn trajectories_of(&self, course: &Course) -> Result<Trajectories, Error> {
        let prepared = course.prepare(&self.rules)?;
        Trajectories::new(&prepared.by_subject(), prepared.names(), prepared.whole, &self.rules)
    }

    pub(crate) fn fit_one(
        &self,
        course: &Course,
        prior: Option<&Prior>,
        trajectories: Trajectories,
    ) -> Result<GroupFit, Error> {
        let mut prepared = course.prepare(&self.rules)?;
        let mut series = prepared.series(&self.rules)?;
        if let Some(prior) = prior {
            let names = &series.names;
            prior.check(names, &course.known_names)?;
            series.mask = Mask::new(names.len(), |edge| {
                prior.allows(&names[edge.source], &names[edge.target])
            });
        }
        let mut notes = std::mem::take(&mut prepared.notes);
        if self.rules.network.surrogates > 0 || self.components.edge_test.is_some() {
            notes.extend(self.find_shared_causes(&mut series.observations, &prepared)?);
        }
        let network =
            Network::fit(&series, &self.rules.network_settings(), self.components, self.monitor)?;

        let model = network.posterior().model();
        let explained = model.temporal_signal();
        let changing = trajectories
            .changes()
            .iter()
            .filter(|change| change.p_value <= self.rules.network.fdr)
            .count();
        if explained < self.rules.least_signal && 2 * changing < series.names.len() {
            notes.push(Note::NoTemporalSignal { explained });
        }
        if !model.hyperparameters().converged {
            notes.push(Note::HyperparametersNotConverged);
        }
        if !network.posterior().diagnostics().converged() {
            notes.push(Note::NotConverged);
        }
        let is_unseen = |edge: &&EdgeSummary| {
            edge.called
                && edge.correlation.is_some_and(|value| edge.mean * value.signum() < edge.sd)
        };
        let edges = network.edges().iter().filter(is_unseen).count();
        if edges > 0 {
            notes.push(Note::CallsBeyondTheNetwork { edges });
        }
        let has_four_shares = series.observations.has_offsets
            && series.observations.values.ncols() == Observations::FEWEST_WITH_OFFSETS;
        if has_four_shares && network.edges().iter().any(|edge| edge.called) {
            notes.push(Note::FourShares);
        }
        notes.extend(self.try_growth(&prepared, &series, &network)?);
        Ok(GroupFit::new(network, course, prior, prepared.whole)
            .with_notes(notes)
            .with_trajectories(trajectories, self.rules.response))
    }

    /// Enters the events and a shared yield, and says so.
    fn find_shared_causes(
        &self,
        observations: &mut Observations,
        prepared: &Prepared,
    ) -> Result<Vec<Note>, Error> {
        let mut notes = Vec::new();
        if observations.has_offsets
            && observations.values.ncols() < Observations::FEWEST_WITH_OFFSETS
        {
            return Ok(vec![Note::TooFewShares]);
        }
        let may_have_yield =
            self.rules.find_yield && !observations.has_offsets && prepared.is_positive();
        observations.events = match &self.rules.events {
            Some(events) => events.clone(),
            None => observations.find_events()?,
        };
        if !observations.events.is_empty() {
            notes.push(Note::Events {
                times: observations.events.clone(),
                were_found: self.rules.events.is_none(),
            });
        }
        if may_have_yield && observations.find_offsets()? {
            observations.has_offsets = true;
            notes.push(Note::SharedYield);
        }
        Ok(notes)
    }

    /// Counts the edges that the tests of growth call, between types that the levels do not relate.
    fn try_growth(
        &self,
        prepared: &Prepared,
        series: &NamedSeries,
        network: &Network,
    ) -> Result<Option<Note>, Error> {
        let settings = &self.rules.network;
        let is_worth_it = self.rules.response == Response::Level
            && self.components.edge_test.is_none()
            && network.edges().len() <= self.rules.most_edges_to_try_growth;
        let mut observations = prepared.observations(Response::Growth);
        if !is_worth_it || gprn_vi::distinct(&observations.times).len() < 5 {
            return Ok(None);
        }
        observations.events = series.observations.events.clone();
        observations.has_offsets = series.observations.has_offsets;
        let test = SurrogateTest::new(settings, self.components.kernel);
        let evidence =
            test.run(&observations, &series.mask, settings.seed.named("surrogates"), self.monitor)?;
        let p_values: Vec<f64> = evidence.iter().map(|edge| edge.p_value).collect();
        let is_called =
            |source: &str, target: &str| network.edge(source, target).is_ok_and(|edge| edge.called);
        let mut edges = 0;
        for (edge, q_value) in network.edges().iter().zip(stats::benjamini_hochberg(&p_values)) {
            let is_known = edge.called || is_called(&edge.target, &edge.source);
            edges += usize::from(q_value <= settings.fdr && !is_known);
        }
        Ok((edges > 0).then_some(Note::GrowthShowsMore { edges }))
    }
}

/// Names the course's group in an error.
fn in_group(course: &Course) -> impl Fn(Error) -> Error {
    |cause| match (course.group(), cause) {
        (_, cause @ Error::Input(mcp_core::Error::Cancelled)) | (None, cause) => cause,
        (Some(group), cause) => Error::InGroup { group: group.into(), cause: cause.into() },
    }
}
