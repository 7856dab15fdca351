//! A DIALOGUE fit in plain words.

pub mod figures;
mod points;

use mcp_core::{Cells, GeneSet, LigandReceptor, Table, Value, nalgebra::DMatrix};
use mcp_plot::{Page, rounded};
use mcp_programs::{Association, Direction, Error, Fit, Program, Rules, Validation, rules::Method};

/// Everything that a report shows.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    /// The fit.
    pub fit: &'a Fit,
    /// Its rules.
    pub rules: &'a Rules,
    /// Its cells.
    pub cells: &'a Cells<'a>,
    /// Their coordinates, if the units are niches.
    pub positions: Option<&'a DMatrix<f64>>,
    /// The column of the cells that programs were tested against, if any.
    pub phenotype: Option<&'a str>,
    /// Those tests.
    pub associations: &'a [Association],
    /// The checks on held-out slides, if any.
    pub validation: &'a [Validation],
    /// Gene sets to test the signatures against.
    pub sets: &'a [GeneSet],
    /// Ligand-receptor pairs to look for.
    pub pairs: &'a [LigandReceptor],
}

impl Report<'_> {
    /// What was found, how strong the evidence is and what was left out, with every figure.
    pub fn page(&self) -> Result<Page, Error> {
        let mut page = Page::new("Multicellular programs");
        page.list(self.fit.opening());
        self.overview(&mut page);
        self.fit.programs().iter().try_for_each(|program| self.program(&mut page, program))?;
        self.held_out_slides(&mut page);
        page.heading("What was assumed and left out");
        page.list(
            self.assumptions().into_iter().chain(self.fit.notes().iter().map(ToString::to_string)),
        );
        Ok(page)
    }

    fn overview(&self, page: &mut Page) {
        let (fit, units) = (
            self.fit,
            if self.fit.scores().has_niches() { "niches within a slide" } else { "samples" },
        );
        let found = match fit.programs().len() {
            0 => "No program was found: no candidate fits better than it does in shuffled data. That does not show that there is none; small studies have little power.".into(),
            1 => "One program was found.".into(),
            count => format!("{count} programs were found."),
        };
        page.paragraph(&format!("{found} The data are {}.", fit.scores()));
        page.paragraph(&format!("A program is a set of genes in each of several cell types, whose expression rises and falls together across {units}."));
        if self.rules.search.method == Method::Published {
            page.warning("This run reproduces the published method, which reports programs in many data sets that have none.");
        }
        let rows = fit.candidates().iter().map(|candidate| {
            let program = fit.program(&candidate.name).ok();
            let doubts = program
                .iter()
                .flat_map(|program| &program.flags)
                .map(|flag| format!("; flagged: {flag}"));
            let held_out =
                program.and_then(|program| program.held_out_correlation).unwrap_or(f64::NAN);
            let [p, fitted, null, held_out] =
                [candidate.p_value, candidate.correlation, candidate.null_correlation, held_out]
                    .map(Value::from);
            let types = program.map_or(f64::NAN, |program| program.parts.len() as f64);
            [
                (&candidate.name).into(),
                format!("{}{}", candidate.reason(), String::from_iter(doubts)).into(),
                p,
                types.into(),
                fitted,
                null,
                held_out,
            ]
        });
        page.table(&Table::from_rows(
            "",
            [
                "Candidate",
                "Verdict",
                "p",
                "Cell types",
                "Correlation",
                "When shuffled",
                "Cross-validated",
            ],
            rows,
        ));
        page.paragraph(
            "The correlation between cell types is measured on the data that were fitted, and fitting makes it high even in shuffled data. \
             The cross-validated correlation comes from data that each refit did not see, and is the one to trust.",
        );
        page.figure(&figures::null_distributions(fit));
    }

    fn program(&self, page: &mut Page, program: &Program) -> Result<(), Error> {
        let fit = self.fit;
        page.heading(&program.name);
        let strength = program.held_out_correlation.map(|r| {
            let word = match r {
                0.7.. => "strongly",
                0.4.. => "moderately",
                0.15.. => "weakly",
                _ => "hardly at all, so treat it as unconfirmed",
            };
            format!(" In cross-validation they move together {word} (correlation {}).", rounded(r))
        });
        let replication = program
            .replication
            .map(|r| format!(" On the held-out slides their correlation is {}.", rounded(r)));
        let between = program.between_slides.map(|share| {
            format!(
                " {:.0}% of it lies within slides, and {:.0}% between.",
                100.0 * (1.0 - share),
                100.0 * share
            )
        });
        page.paragraph(&format!(
            "It joins {} cell types.{}{}{}",
            program.parts.len(),
            strength.unwrap_or_default(),
            replication.unwrap_or_default(),
            between.unwrap_or_default()
        ));
        program
            .flags
            .iter()
            .for_each(|flag| page.warning(&format!("Treat it with caution: {flag}.")));
        let rows = program.parts.iter().map(|part| {
            let best = |direction| {
                Vec::from_iter(
                    part.leading_genes()
                        .filter(|gene| gene.direction == direction)
                        .take(6)
                        .map(|gene| &*gene.name),
                )
                .join(", ")
            };
            [
                (&part.cell_type).into(),
                part.signature().count().into(),
                best(Direction::Up).into(),
                best(Direction::Down).into(),
            ]
        });
        page.table(&Table::from_rows(
            "",
            ["Cell type", "Signature genes", "Best up", "Best down"],
            rows,
        ));
        if program.parts.iter().any(|part| part.is_scored() && part.signature().next().is_none()) {
            page.paragraph("Where a type has no signature genes, those named make up its score. They are leads that did not pass the tests.");
        }
        page.figure(&figures::components(fit, program)?);
        if let Some(positions) = self.positions {
            page.figure(&figures::maps(fit, program, positions)?);
        }
        if program.parts.iter().any(|part| part.signature().next().is_some()) {
            page.figure(&figures::top_genes(fit, program));
            page.figure(&figures::shared_genes(program));
        }
        if let Some(name) = self.phenotype {
            for overall in self
                .associations
                .iter()
                .filter(|one| one.program == program.name && one.cell_type.is_none())
            {
                page.paragraph(&overall.sentence(name));
            }
            if let Some(figure) =
                figures::phenotype(fit, program, name, &fit.variable(self.cells, name)?)?
            {
                page.figure(&figure);
            }
        }
        self.enrichment(page, program)?;
        figures::ligand_receptor(program, self.pairs).iter().for_each(|figure| page.figure(figure));
        Ok(())
    }

    fn enrichment(&self, page: &mut Page, program: &Program) -> Result<(), Error> {
        if self.sets.is_empty() {
            return Ok(());
        }
        let mut rows = Vec::new();
        for direction in [Direction::Up, Direction::Down] {
            let found = self
                .fit
                .enrichment(&program.name, None, direction, self.sets)?
                .into_iter()
                .filter(|one| one.q_value <= 0.05);
            rows.extend(found.take(4).map(|one| {
                [
                    one.set.into(),
                    direction.to_string().into(),
                    one.overlap.len().into(),
                    one.q_value.into(),
                ]
            }));
        }
        page.paragraph(if rows.is_empty() {
            "No gene set is enriched in its genes."
        } else {
            "The gene sets most enriched in its genes:"
        });
        page.table(&Table::from_rows("", ["Gene set", "Direction", "Genes", "Adjusted p"], rows));
        Ok(())
    }

    fn held_out_slides(&self, page: &mut Page) {
        if self.validation.is_empty() {
            return;
        }
        page.heading("On slides that were not fitted");
        page.paragraph(
            "How well the two types' niche scores correlate there, and how well a cell's near or wider neighbours predict that its own score is high. \
             An AUROC of 0.5 is chance, and 1 is perfect.",
        );
        let rows = self.validation.iter().flat_map(|pair| {
            pair.programs.iter().map(|one| {
                [
                    pair.cell_types.join(" and ").into(),
                    (&one.program).into(),
                    one.correlation.into(),
                    one.micro.into(),
                    one.macro_.into(),
                ]
            })
        });
        page.table(&Table::from_rows(
            "",
            ["Cell types", "Program", "Correlation", "AUROC, near", "AUROC, wider"],
            rows,
        ));
        page.paragraph("The AUROC with which likeness tells adjacent cells from distant ones:");
        let rows = self.validation.iter().map(|pair| {
            [
                pair.cell_types.join(" and ").into(),
                pair.adjacency.into(),
                pair.adjacency_pcs.into(),
                pair.adjacency_genes.into(),
            ]
        });
        page.table(&Table::from_rows(
            "",
            ["Cell types", "In programs", "In PCs", "In genes"],
            rows,
        ));
    }

    fn assumptions(&self) -> Vec<String> {
        let (design, search) = (self.fit.design(), &self.rules.search.settings);
        let mut all = Vec::new();
        if self.fit.scores().has_niches() {
            all.push("Differences between slides were left out of the search, and nearby niches were not taken as independent.".into());
        }
        let unused = self.cells.len().saturating_sub(self.fit.scores().cells().len());
        if unused > 0 {
            all.push(format!("{unused} cells of other types or samples were left out."));
        }
        for (lead, names) in [
            ("Samples held out of the fit", &design.exclude_samples),
            ("Genes excluded", &design.exclude_genes),
        ] {
            if !names.is_empty() {
                all.push(format!("{lead}: {}.", mcp_core::quoted(names)));
            }
        }
        all.push(format!(
            "At most {} programs were sought, with seed {}.",
            search.components, search.seed.0
        ));
        all
    }
}
