use mcp_core::Table;

use super::{Error, Networks, Pipeline, Prior, Signalling};

/// A fit with its prior, ready to become tables, a report and files.
#[derive(Clone, Debug)]
pub struct Results<'a> {
    #[cfg_attr(not(any(feature = "io", feature = "plot")), expect(dead_code))]
    pipeline: &'a Pipeline<'a>,
    fit: &'a Networks,
    signalling: Option<(&'a Signalling, Prior)>,
}

impl Pipeline<'_> {
    /// `signalling` is what the fit's [prior](Self::prior) was built from, if it was.
    pub fn results<'a>(
        &'a self,
        fit: &'a Networks,
        signalling: Option<&'a Signalling>,
    ) -> Result<Results<'a>, Error> {
        let signalling = signalling
            .map(|signalling| self.prior(signalling).map(|prior| (signalling, prior)))
            .transpose()?;
        Ok(Results { pipeline: self, fit, signalling })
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
            "pair_counts.csv" => signalling.is_some(),
            _ => ["interactions.csv", "edges.csv", "dynamics.csv", "notes.csv"].contains(&name),
        })?)
    }
}

impl Results<'_> {
    /// The fit's [tables](Networks::tables), then `pair_counts` if the prior came from pairs.
    pub fn tables(&self) -> Vec<Table<'_>> {
        self.with_pair_counts(self.fit.tables())
    }

    fn with_pair_counts<'t>(&'t self, mut all: Vec<Table<'t>>) -> Vec<Table<'t>> {
        all.extend(self.signalling.iter().map(|(signalling, prior)| signalling.table(prior)));
        all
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
        output.tables(&self.with_pair_counts(self.fit.small_tables()))?;
        #[cfg(feature = "plot")]
        crate::files::write_page(&self.report()?, &mut output)?;
        Ok(output.commit()?)
    }
}
