use mcp_core::{Cells, GeneSet, LigandReceptor, Table};

use super::{Association, Direction, Error, Fit, Pipeline, Scores, Validation};

/// A fit with everything that is reported about it, ready to become tables, a report and files. It
/// displays as a summary in words.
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
    pipeline: &'a Pipeline<'a>,
    fit: &'a Fit,
    cells: &'a Cells<'a>,
    associations: Vec<Association>,
    validation: Vec<Validation>,
    held_out: Option<Scores>,
    sets: &'a [GeneSet],
    pairs: &'a [LigandReceptor],
}

impl Pipeline<'_> {
    /// Tests the settings' phenotype, scores their held-out samples, and validates on held-out slides.
    /// Other `cells` than those of the fit are an error.
    pub fn results<'a>(&'a self, fit: &'a Fit, cells: &'a Cells<'a>) -> Result<Results<'a>, Error> {
        fit.check_cells(cells)?;
        if fit.scores().has_niches() {
            fit.check_positions(
                &self.settings.niches.clone().unwrap_or_default().positions(cells)?,
            )?;
        }
        let has_held_out = !self.settings.held_out.is_empty() && !fit.programs().is_empty();
        let is_validated = has_held_out && fit.scores().has_niches();
        let phenotype = self.settings.phenotype.as_ref();
        Ok(Results {
            associations: phenotype
                .map(|name| fit.associations(fit.scores(), cells, name))
                .transpose()?
                .unwrap_or_default(),
            validation: if is_validated { self.validate(fit, cells)? } else { Vec::new() },
            held_out: has_held_out
                .then(|| fit.apply_to_unseen(&self.monitored(cells)))
                .transpose()?,
            pipeline: self,
            fit,
            cells,
            sets: &[],
            pairs: &[],
        })
    }

    /// Fails now if [`Results::write`] would refuse this folder after a fit of these cells.
    /// `annotations` says which optional results there will be.
    #[cfg(feature = "io")]
    pub fn check_output(
        &self,
        output: &mut mcp_io::Output,
        cells: &Cells<'_>,
        annotations: Annotated<'_>,
    ) -> Result<(), crate::Error> {
        const ALWAYS: [&str; 9] = [
            "programs",
            "genes",
            "all_genes",
            "weights",
            "parts",
            "links",
            "scores",
            "environment",
            "notes",
        ];
        let Annotated { sets, pairs } = annotations;
        mcp_core::Error::check_shared_genes(
            "the gene sets",
            sets.iter().flat_map(|set| &set.genes),
            cells.genes(),
        )?;
        mcp_core::Error::check_shared_genes(
            "the pairs",
            pairs.iter().flat_map(LigandReceptor::genes),
            cells.genes(),
        )?;
        let has_held_out = !self.settings.held_out.is_empty();
        let is_table = |stem: &str| match stem {
            "held_out_scores" => has_held_out,
            "validation" => has_held_out && self.settings.niches.is_some(),
            "phenotype" => self.settings.phenotype.is_some(),
            "enrichment" => !sets.is_empty(),
            "ligand_receptor" | "mediators" => !pairs.is_empty(),
            _ => ALWAYS.contains(&stem),
        };
        Ok(crate::files::check_room(output, cells.source(), "interactions.csv", |name| {
            name == "scores.h5ad" || name.strip_suffix(".csv").is_some_and(is_table)
        })?)
    }
}

/// What a fit's programs are compared with; nothing by default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Annotated<'a> {
    /// Gene sets, for [`Results::with_gene_sets`].
    pub sets: &'a [GeneSet],
    /// Ligands and receptors, for [`Results::with_pairs`].
    pub pairs: &'a [LigandReceptor],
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

    /// The fit's [tables](Fit::tables), then `held_out_scores`, `phenotype`, `validation`, `enrichment`,
    /// `ligand_receptor` and `mediators` if what they need was given.
    pub fn tables(&self) -> Result<Vec<Table<'_>>, Error> {
        let mut all = self.fit.tables();
        all.extend(self.held_out.iter().map(|scores| scores.table().named("held_out_scores")));
        if self.pipeline.settings.phenotype.is_some() {
            all.push(Association::table(&self.associations));
        }
        if !self.validation.is_empty() {
            all.push(Validation::table(&self.validation));
        }
        if !self.sets.is_empty() {
            all.push(self.fit.enrichment_table(self.sets)?);
        }
        if !self.pairs.is_empty() {
            let programs = self.fit.programs().iter();
            let networks: Vec<_> = programs
                .map(|program| (program.name.as_str(), super::network(program, self.pairs)))
                .collect();
            all.extend(lr_prior::network_tables(&networks, self.cells.genes()));
        }
        Ok(all)
    }

    /// What was found, how strong the evidence is and what was left out, with every figure.
    #[cfg(feature = "plot")]
    pub fn report(&self) -> Result<mcp_plot::Page, Error> {
        let niches = self.pipeline.settings.niches.clone().unwrap_or_default();
        let positions =
            self.fit.scores().has_niches().then(|| niches.positions(self.cells)).transpose()?;
        let report = mcp_report::dialogue::Report {
            fit: self.fit,
            rules: &self.pipeline.rules,
            cells: self.cells,
            positions: positions.as_ref(),
            phenotype: self.pipeline.settings.phenotype.as_deref(),
            associations: &self.associations,
            validation: &self.validation,
            sets: self.sets,
            pairs: self.pairs,
        };
        report.page()
    }

    /// Writes the tables, `scores.h5ad`, the [saved](super::Saved) fit as `fit.cbor` and, with the
    /// feature `plot`, `report.html` and its figures. Then it commits the output. A folder of DIISCO's
    /// results is refused.
    #[cfg(feature = "io")]
    pub fn write(&self, mut output: mcp_io::Output) -> Result<(), crate::Error> {
        crate::files::claim(&mut output, self.cells.source(), "interactions.csv")?;
        let mut tables = self.tables()?;
        output.tables(&tables)?;
        tables.retain(|table| ["programs", "genes", "weights", "notes"].contains(&table.name()));
        let scores = self.fit.scores().to_cells()?;
        output.file("scores.h5ad", |path| mcp_io::write_h5ad(path, &scores, &tables))?;
        output.file("fit.cbor", |path| {
            mcp_io::save(path, &crate::Saved::of(&self.pipeline.settings, self.fit))
        })?;
        #[cfg(feature = "plot")]
        crate::files::write_page(&self.report()?, &mut output)?;
        Ok(output.commit()?)
    }
}

impl std::fmt::Display for Results<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.fit)?;
        for program in self.fit.programs() {
            for overall in self
                .associations
                .iter()
                .filter(|one| one.program == program.name && one.cell_type.is_none())
            {
                writeln!(
                    f,
                    "{}",
                    overall
                        .sentence(self.pipeline.settings.phenotype.as_deref().unwrap_or_default())
                )?;
            }
            let sets = self
                .fit
                .enrichment(&program.name, None, Direction::Up, self.sets)
                .unwrap_or_default();
            if let Some(best) = sets.first().filter(|best| best.q_value <= 0.05) {
                writeln!(
                    f,
                    "The genes that go up in {} are enriched most for {} (adjusted p = {:.1e}).",
                    program.name, best.set, best.q_value
                )?;
            }
        }
        self.held_out
            .iter()
            .try_for_each(|scores| writeln!(f, "Held out of the fit, and scored apart: {scores}."))
    }
}
