use mcp_core::Table;

use super::{Error, Networks, Pipeline, Prior, Signalling};

/// A fit with its prior, ready to become tables, a report and files.
#[derive(Clone, Debug)]
pub struct Results<'a> {
    #[cfg_attr(not(any(feature = "io", feature = "plot")), expect(dead_code))]
    pipeline: &'a Pipeline<'a>,
    fit: &'a Networks,
    #[cfg_attr(not(feature = "plot"), expect(dead_code))]
    signalling: Option<(&'a Signalling, Prior)>,
    /// The tables beyond the fit's own.
    further: Vec<Table<'a>>,
}

impl Pipeline<'_> {
    /// `signalling` is what the fit's [prior](mcp_dynamics::Analysis::prior) was built from, if it was.
    pub fn results<'a>(
        &'a self,
        fit: &'a Networks,
        signalling: Option<&'a Signalling>,
    ) -> Result<Results<'a>, Error> {
        let signalling = signalling
            .map(|signalling| self.prior(signalling).map(|prior| (signalling, prior)))
            .transpose()?;
        let mut further = Vec::new();
        if let Some((signalling, prior)) = &signalling {
            further.push(signalling.table(prior));
            further.push(mcp_dynamics::ranked_pairs(signalling, fit)?);
        }
        Ok(Results { pipeline: self, fit, signalling, further })
    }

    /// Fails now if [`Results::write`] would refuse this folder after a fit of these courses.
    #[cfg(feature = "io")]
    pub fn check_output(
        &self,
        output: &mut mcp_io::Output,
        courses: &[super::Course],
        signalling: Option<&Signalling>,
    ) -> Result<(), crate::Error> {
        let source = courses.first().map(|course| course.source().clone()).unwrap_or_default();
        Ok(crate::files::check_room(output, &source, "programs.csv", |name| match name {
            "comparison.csv" => courses.len() > 1,
            "pair_counts.csv" | "ranked_pairs.csv" => signalling.is_some(),
            _ => [
                "interactions.csv",
                "edges.csv",
                "dynamics.csv",
                "notes.csv",
                "trajectories.csv",
                "changes.csv",
            ]
            .contains(&name),
        })?)
    }
}

impl<'a> Results<'a> {
    /// Adds a table, such as that of the [robustness checks](mcp_dynamics::Analysis::robustness).
    pub fn with_table(mut self, table: Table<'a>) -> Self {
        self.further.push(table);
        self
    }

    /// The fit's [tables](Networks::tables), then `pair_counts` and `ranked_pairs` if the prior came from pairs, then any that were added.
    pub fn tables(&self) -> Vec<Table<'_>> {
        [self.fit.tables(), self.further.clone()].concat()
    }

    /// What was found, how strong the evidence is and what was left out, with every figure.
    #[cfg(feature = "plot")]
    pub fn report(&self) -> Result<mcp_plot::Page, Error> {
        let report = mcp_report::diisco::Report {
            fit: self.fit,
            rules: self.pipeline.rules(),
            signalling: self.signalling.as_ref().map(|(signalling, prior)| (*signalling, prior)),
            time: &self.pipeline.settings.time,
            network_time: self.pipeline.settings.network_time,
        };
        report.page()
    }

    /// Writes the tables, the [saved](super::Saved) fit as `fit.cbor` and, with the feature `plot`,
    /// `report.html` and its figures. Then it commits the output. A fit with a custom kernel cannot be
    /// saved, which is an error; give [`tables`](Self::tables) to the output instead. A folder of
    /// DIALOGUE's results is refused.
    #[cfg(feature = "io")]
    pub fn write(&self, mut output: mcp_io::Output) -> Result<(), crate::Error> {
        let source = self.fit.networks().first().and_then(super::GroupFit::source);
        crate::files::claim(&mut output, &source.cloned().unwrap_or_default(), "programs.csv")?;
        output.file("fit.cbor", |path| {
            mcp_io::save(path, &crate::Saved::of(&self.pipeline.settings, self.fit))
        })?;
        output.table_in_parts("interactions", self.fit.interactions())?;
        output.tables(&self.fit.small_tables())?;
        output.tables(&self.further)?;
        #[cfg(feature = "plot")]
        crate::files::write_page(&self.report()?, &mut output)?;
        Ok(output.commit()?)
    }
}
