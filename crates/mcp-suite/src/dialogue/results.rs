use mcp_core::{Cells, GeneSet, LigandReceptor, Table};

use super::{Association, Error, Fit, Pipeline, Settings, Validation, tables};

/// A fit with everything that is reported about it, ready to become tables, a report and files.
///
/// ```
/// use mcp_suite::{dialogue::{Pipeline, Settings}, expr::simulate::Simulation};
///
/// let (cells, pipeline) = (Simulation::small().run()?.cells, Pipeline::new(&Settings::default())?);
/// let fit = pipeline.fit(&cells)?;
/// let results = pipeline.results(&fit, &cells)?;
/// assert_eq!(results.tables()?[0].name(), "programs");
/// # Ok::<(), mcp_suite::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Results<'a> {
    pub(super) settings: &'a Settings,
    pub(super) fit: &'a Fit,
    pub(super) cells: &'a Cells<'a>,
    pub(super) associations: Vec<Association>,
    pub(super) validation: Vec<Validation>,
    pub(super) sets: &'a [GeneSet],
    pub(super) pairs: &'a [LigandReceptor],
}

impl Pipeline<'_> {
    /// Tests the settings' phenotype, and validates on their held-out slides. `cells` are those of the fit.
    pub fn results<'a>(&'a self, fit: &'a Fit, cells: &'a Cells<'a>) -> Result<Results<'a>, Error> {
        let is_validated = fit.scores().has_niches()
            && !self.settings.held_out.is_empty()
            && !fit.programs().is_empty();
        let phenotype = self.settings.phenotype.as_ref();
        Ok(Results {
            associations: phenotype
                .map(|name| fit.associations(fit.scores(), cells, name))
                .transpose()?
                .unwrap_or_default(),
            validation: if is_validated { self.validate(fit, cells)? } else { Vec::new() },
            settings: &self.settings,
            fit,
            cells,
            sets: &[],
            pairs: &[],
        })
    }
}

impl<'a> Results<'a> {
    /// Tests the signatures against gene sets.
    pub fn with_gene_sets(self, sets: &'a [GeneSet]) -> Result<Self, Error> {
        mcp_core::Error::check_shared_genes(
            "the gene sets",
            sets.iter().flat_map(|set| &set.genes),
            self.cells.genes(),
        )?;
        Ok(Self { sets, ..self })
    }

    /// Builds each program's ligand-receptor network.
    pub fn with_pairs(self, pairs: &'a [LigandReceptor]) -> Result<Self, Error> {
        mcp_core::Error::check_shared_genes(
            "the pairs",
            pairs.iter().flat_map(LigandReceptor::genes),
            self.cells.genes(),
        )?;
        Ok(Self { pairs, ..self })
    }

    /// The fit's [tables](Fit::tables), then `phenotype`, `validation`, `enrichment`, `ligand_receptor`
    /// and `mediators` if what they need was given.
    pub fn tables(&self) -> Result<Vec<Table<'_>>, Error> {
        let mut all = self.fit.tables();
        all.extend(
            self.settings.phenotype.is_some().then(|| tables::phenotype(&self.associations)),
        );
        all.extend((!self.validation.is_empty()).then(|| Validation::table(&self.validation)));
        all.extend(
            (!self.sets.is_empty()).then(|| tables::enrichment(self.fit, self.sets)).transpose()?,
        );
        all.extend(
            (!self.pairs.is_empty())
                .then(|| tables::signalling(self.fit, self.pairs))
                .into_iter()
                .flatten(),
        );
        Ok(all)
    }

    /// Writes the tables, `scores.h5ad`, the [saved](super::Saved) fit as `fit.cbor` and, with the
    /// feature `plot`, `report.html` and its figures. Then it commits the output.
    #[cfg(feature = "io")]
    pub fn write(&self, mut output: mcp_io::Output) -> Result<(), crate::Error> {
        let mut tables = self.tables()?;
        output.tables(&tables)?;
        tables.retain(|table| ["programs", "genes", "weights"].contains(&table.name()));
        let scores = self.fit.scores().to_cells()?;
        output.file("scores.h5ad", |path| mcp_io::write_h5ad(path, &scores, &tables))?;
        output.file("fit.cbor", |path| {
            mcp_io::save(path, &crate::Saved::of(self.settings, self.fit))
        })?;
        #[cfg(feature = "plot")]
        crate::error::write_page(&self.report()?, &mut output)?;
        Ok(output.commit()?)
    }
}
