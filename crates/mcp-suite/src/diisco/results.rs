use mcp_core::Table;

use super::{Error, Networks, Pipeline, Prior, Signalling};

/// A fit with its prior, ready to become tables, a report and files.
#[derive(Clone, Debug)]
pub struct Results<'a> {
    #[cfg_attr(not(any(feature = "io", feature = "plot")), expect(dead_code))]
    pub(super) pipeline: &'a Pipeline<'a>,
    pub(super) fit: &'a Networks,
    pub(super) signalling: Option<(&'a Signalling, Prior)>,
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
}

impl Results<'_> {
    /// The fit's [tables](Networks::tables), then `pair_counts` if the prior came from pairs.
    pub fn tables(&self) -> Vec<Table<'_>> {
        let mut all = self.fit.tables();
        all.extend(self.signalling.iter().map(|(signalling, prior)| signalling.table(prior)));
        all
    }

    /// Writes the tables, the [saved](super::Saved) fit as `fit.cbor` and, with the feature `plot`,
    /// `report.html` and its figures. Then it commits the output. A fit with a custom kernel cannot be
    /// saved, which is an error; give [`tables`](Self::tables) to the output instead. A folder of
    /// DIALOGUE's results is refused.
    #[cfg(feature = "io")]
    pub fn write(&self, mut output: mcp_io::Output) -> Result<(), crate::Error> {
        output.refuse_to_replace("programs.csv")?;
        output.file("fit.cbor", |path| {
            mcp_io::save(path, &crate::Saved::of(&self.pipeline.settings, self.fit))
        })?;
        output.tables(&self.tables())?;
        #[cfg(feature = "plot")]
        crate::error::write_page(&self.report()?, &mut output)?;
        Ok(output.commit()?)
    }
}
