use std::borrow::Cow;

use mcp_core::{Cells, GeneSet, LigandReceptor, Table};
use mcp_dynamics::{Samples, ScoreCourse};

use super::{Association, Error, Findings, Fit, Pipeline, Replication, Validation};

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
    fit: Cow<'a, Fit>,
    cells: &'a Cells<'a>,
    findings: Findings<'a>,
    is_applied: bool,
    /// The column of times, and the programs over them.
    over_time: Option<(&'a str, Vec<ScoreCourse>)>,
    held_out: Option<Findings<'a>>,
    validation: Vec<Validation>,
    sets: &'a [GeneSet],
    pairs: &'a [LigandReceptor],
}

impl Pipeline<'_> {
    /// Tests the programs against the settings' phenotypes, all that describes the samples, and time, and in
    /// any held-out samples. Other `cells` than those of the fit are an error.
    pub fn results<'a>(&'a self, fit: &'a Fit, cells: &'a Cells<'a>) -> Result<Results<'a>, Error> {
        fit.check_cells(cells)?;
        if fit.scores().has_niches() {
            fit.check_positions(
                &self.settings.niches.clone().unwrap_or_default().positions(cells)?,
            )?;
        }
        let findings =
            fit.findings(Cow::Borrowed(fit.scores()), cells, &self.settings.all_phenotypes())?;
        let mut results = self.assemble(Cow::Borrowed(fit), cells, findings)?;
        if !self.settings.held_out.is_empty() && !fit.programs().is_empty() {
            results.held_out = Some(self.replicate(fit, cells, fit.scores().samples().levels())?);
            if fit.scores().has_niches() {
                results.validation = self.validate(fit, cells)?;
            }
        }
        Ok(results)
    }

    /// The same for a fit in another cohort or slide, whose columns the settings name, with a test of whether
    /// each program replicates there. With an empty `cell_type`, the rows are bulk samples.
    pub fn apply<'a>(&'a self, fit: &Fit, cells: &'a Cells<'a>) -> Result<Results<'a>, Error> {
        crate::check_layer(self.settings.layer.as_deref(), cells)?;
        self.check_columns(cells)?;
        let fit = fit.with_columns_of(&self.settings.design());
        let findings = match self.settings.cell_type.is_empty() {
            true => fit.findings(
                Cow::Owned(fit.apply_to_bulk(cells)?),
                &fit.as_samples(cells)?,
                &self.settings.all_phenotypes(),
            )?,
            false => self.replicate(&fit, cells, &[])?,
        };
        Ok(Results { is_applied: true, ..self.assemble(Cow::Owned(fit), cells, findings)? })
    }

    fn replicate(
        &self,
        fit: &Fit,
        cells: &Cells<'_>,
        skipped: &[String],
    ) -> Result<Findings<'static>, Error> {
        let monitored = self.monitored(cells);
        let (scores, replication) =
            match self.settings.niches.is_some() || self.niche_builder.is_some() {
                true => self.with_placement(cells, |placement| {
                    fit.replicate_in(&monitored, skipped, Some(placement), &self.rules)
                })?,
                false => fit.replicate_in(&monitored, skipped, None, &self.rules)?,
            };
        let mut findings =
            fit.findings(Cow::Owned(scores), cells, &self.settings.all_phenotypes())?;
        findings.replication = replication;
        Ok(findings)
    }

    fn assemble<'a>(
        &'a self,
        fit: Cow<'a, Fit>,
        cells: &'a Cells<'a>,
        findings: Findings<'a>,
    ) -> Result<Results<'a>, Error> {
        let mut over_time = None;
        if let Some((column, times)) = findings.times(cells, &self.settings.time.clone().into())? {
            let groups = findings.declared_classes().map(|(_, labels)| labels);
            let samples = Samples {
                times: &times,
                subjects: findings.donors.as_ref(),
                groups: groups.as_ref(),
            };
            let mut rules = mcp_dynamics::Rules::default();
            rules.network.seed = self.settings.seed;
            let all = ScoreCourse::all(
                findings.scores.programs(),
                findings.scores.by_sample().matrix(None)?,
                samples,
                &rules,
            );
            over_time = Some((column, all.map_err(|cause| Error::OverTime(cause.into()))?))
                .filter(|(_, all)| !all.is_empty());
        }
        let (held_out, validation) = (None, Vec::new());
        Ok(Results {
            pipeline: self,
            fit,
            cells,
            findings,
            is_applied: false,
            over_time,
            held_out,
            validation,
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
        const ALWAYS: &str = "programs genes all_genes weights parts links scores environment notes sample_scores associations";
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
            "held_out_scores" | "held_out_phenotype" | "replication" => has_held_out,
            "validation" => has_held_out && self.settings.niches.is_some(),
            "phenotype" | "contrasts" => !self.settings.all_phenotypes().is_empty(),
            "enrichment" | "ranked_enrichment" => !sets.is_empty(),
            "ligand_receptor" | "mediators" => !pairs.is_empty(),
            _ => ALWAYS.split(' ').any(|name| name == stem),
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

    /// The scores, and what they go with.
    pub fn findings(&self) -> &Findings<'a> {
        &self.findings
    }

    /// The same in the held-out samples, if there are any.
    pub fn held_out(&self) -> Option<&Findings<'a>> {
        self.held_out.as_ref()
    }

    /// Each program over time; none without a column of times.
    pub fn over_time(&self) -> &[ScoreCourse] {
        self.over_time.as_ref().map_or(&[], |(_, all)| all)
    }

    /// The fit's [tables](Fit::tables), or only `scores` and `notes` where it was applied. Then those of the
    /// [findings](Findings::tables), and of time, held-out samples, gene sets and pairs if there are any.
    pub fn tables(&self) -> Result<Vec<Table<'_>>, Error> {
        let mut all = match self.is_applied {
            true => vec![
                self.findings.scores.table(),
                Table::from_rows(
                    "notes",
                    ["note"],
                    self.opening().into_iter().map(|note| [note.into()]),
                ),
            ],
            false => self.fit.tables(),
        };
        all.extend(self.findings.tables());
        all.extend(self.over_time.iter().flat_map(|(_, all)| ScoreCourse::tables(all)));
        if let Some(held_out) = &self.held_out {
            all.extend([
                held_out.scores.table().named("held_out_scores"),
                Replication::table(&held_out.replication),
            ]);
            all.extend(
                (!held_out.phenotypes.is_empty()).then(|| {
                    Association::table(&held_out.associations).named("held_out_phenotype")
                }),
            );
        }
        if !self.validation.is_empty() {
            all.push(Validation::table(&self.validation));
        }
        if !self.sets.is_empty() {
            all.extend([
                self.fit.enrichment_table(self.sets)?,
                self.fit.ranked_enrichment_table(self.sets)?,
            ]);
        }
        if !self.pairs.is_empty() {
            all.extend(self.fit.signal_tables(self.pairs, &self.pipeline.rules.signals));
        }
        Ok(all)
    }

    fn opening(&self) -> Vec<String> {
        if self.is_applied {
            self.fit.opening_for(&self.findings.scores, self.cells)
        } else {
            self.fit.opening()
        }
    }

    /// What was found, how strong the evidence is and what was left out, with every figure.
    #[cfg(feature = "plot")]
    pub fn report(&self) -> Result<mcp_plot::Page, Error> {
        let niches = self.pipeline.settings.niches.clone().unwrap_or_default();
        let positions =
            self.findings.scores.has_niches().then(|| niches.positions(self.cells)).transpose()?;
        let report = mcp_report::dialogue::Report {
            fit: &self.fit,
            rules: &self.pipeline.rules,
            opening: &self.opening(),
            rows: self.cells.len(),
            positions: positions.as_ref(),
            findings: &self.findings,
            is_applied: self.is_applied,
            held_out: self.held_out.as_ref(),
            over_time: self.over_time.as_ref().map(|(column, all)| (*column, &all[..])),
            validation: &self.validation,
            sets: self.sets,
            pairs: self.pairs,
        };
        report.page()
    }

    /// Writes the tables, `scores.h5ad`, the [saved](super::Saved) fit as `fit.cbor` and, with the
    /// feature `plot`, `report.html` and its figures. Then it commits the output. A folder of DIISCO's
    /// results is refused. An applied fit is not saved again, and does not go into the folder of a fit.
    #[cfg(feature = "io")]
    pub fn write(&self, mut output: mcp_io::Output) -> Result<(), crate::Error> {
        crate::files::claim(&mut output, self.cells.source(), "interactions.csv")?;
        if self.is_applied {
            output.refuse_to_replace("programs.csv")?;
        }
        #[cfg(feature = "plot")]
        {
            let (written, page) = rayon::join(|| self.write_data(&mut output), || self.report());
            written?;
            crate::files::write_page(&page?, &mut output)?;
        }
        #[cfg(not(feature = "plot"))]
        self.write_data(&mut output)?;
        Ok(output.commit()?)
    }

    #[cfg(feature = "io")]
    fn write_data(&self, output: &mut mcp_io::Output) -> Result<(), crate::Error> {
        let mut tables = self.tables()?;
        output.tables(&tables)?;
        tables.retain(|table| ["programs", "genes", "weights", "notes"].contains(&table.name()));
        let scores = self.findings.scores.to_cells()?;
        let write_scores = |path: &std::path::Path| mcp_io::write_h5ad(path, &scores, &tables);
        let save = |path: &std::path::Path| {
            mcp_io::save(path, &crate::Saved::of(&self.pipeline.settings, &*self.fit))
        };
        let mut files: Vec<(&str, &mcp_io::FileWriter<'_>)> = vec![("scores.h5ad", &write_scores)];
        if !self.is_applied {
            files.push(("fit.cbor", &save));
        }
        Ok(output.files(&files)?)
    }
}

impl std::fmt::Display for Results<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.is_applied {
            true => writeln!(f, "{}", self.opening().join("\n"))?,
            false => write!(f, "{}", self.fit)?,
        }
        for name in self.findings.scores.programs() {
            writeln!(f)?;
            if let Some((set, direction, q_value)) = self.fit.best_set(name, self.sets) {
                writeln!(
                    f,
                    "The genes that go {direction} in {name} are enriched most for {set} (adjusted p = {q_value:.1e})."
                )?;
            }
            let over_time =
                self.over_time().iter().filter(|one| one.name == *name).map(ScoreCourse::sentence);
            self.findings
                .sentences(name)
                .into_iter()
                .chain(over_time)
                .try_for_each(|sentence| writeln!(f, "{sentence}"))?;
        }
        let Some(held_out) = &self.held_out else { return Ok(()) };
        writeln!(f, "\nHeld out of the fit, and scored apart: {}.", held_out.scores)?;
        held_out.replication.iter().try_for_each(|one| writeln!(f, "{}", one.sentence()))
    }
}
