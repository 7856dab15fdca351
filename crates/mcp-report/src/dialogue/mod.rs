//! A DIALOGUE fit in plain words.

pub mod figures;
mod program;

use mcp_core::{GeneSet, LigandReceptor, Table, Value, nalgebra::DMatrix};
use mcp_dynamics::ScoreCourse;
use mcp_plot::Page;
use mcp_programs::{Error, Findings, Fit, Rules, Validation, rules::Method};

/// A table of more samples than this is left to the file.
const MOST_SAMPLES: usize = 300;

/// Everything that a report shows.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    /// The fit.
    pub fit: &'a Fit,
    /// Its rules.
    pub rules: &'a Rules,
    /// The input and the design, in sentences.
    pub opening: &'a [String],
    /// The rows of the input.
    pub rows: usize,
    /// Their coordinates, if the units are niches.
    pub positions: Option<&'a DMatrix<f64>>,
    /// The scores, and what they go with.
    pub findings: &'a Findings<'a>,
    /// Whether those are of other cells than the fitted ones.
    pub is_applied: bool,
    /// The same in held-out samples.
    pub held_out: Option<&'a Findings<'a>>,
    /// The column of times, and the programs over them.
    pub over_time: Option<(&'a str, &'a [ScoreCourse])>,
    /// The paper's checks on held-out slides, if any.
    pub validation: &'a [Validation],
    /// Gene sets to test the signatures against.
    pub sets: &'a [GeneSet],
    /// Ligand-receptor pairs to look for.
    pub pairs: &'a [LigandReceptor],
}

impl Report<'_> {
    /// What each program is, what it goes with and how far to trust it; then the data, and the evidence for the search.
    pub fn page(&self) -> Result<Page, Error> {
        let mut page = Page::new(if self.is_applied {
            "Multicellular programs in new data"
        } else {
            "Multicellular programs"
        });
        page.list(self.opening);
        self.overview(&mut page);
        self.fit.programs().iter().try_for_each(|program| self.program(&mut page, program))?;
        self.held_out_slides(&mut page);
        self.data(&mut page);
        if !self.is_applied {
            page.heading("What was assumed and left out");
            page.list(
                self.assumptions()
                    .into_iter()
                    .chain(self.fit.notes().iter().map(ToString::to_string)),
            );
            self.candidates(&mut page);
        }
        Ok(page)
    }

    fn overview(&self, page: &mut Page) {
        let units =
            if self.findings.scores.has_niches() { "niches within a slide" } else { "samples" };
        let found = match self.fit.programs().len() {
            count if self.is_applied => format!("The fit has {count} program{}.", if count == 1 { "" } else { "s" }),
            0 => "No program was found: no candidate fits better than it does in shuffled data. That does not show that there is none; small studies have little power.".into(),
            1 => "One program was found.".into(),
            count => format!("{count} programs were found."),
        };
        page.heading("What was found");
        page.paragraph(&format!(
            "{found} The data are {}. A program is a set of genes in each of several cell types, whose expression rises and falls together across {units}.",
            self.findings.scores
        ));
        if self.rules.search.method == Method::Published {
            page.warning("This run reproduces the published method, which reports programs in many data sets that have none.");
        }
        let rows = self.fit.programs().iter().map(|program| self.glance(program));
        page.table(&Table::from_rows(
            "",
            ["Program", "What it is", "Cell types", "What it goes with", "How far to trust it"],
            rows,
        ));
        if self.findings.survey.iter().any(|one| !one.p_value.is_nan())
            && self.findings.scores.samples().levels().len() >= 6
        {
            figures::associations(&self.findings.survey)
                .iter()
                .for_each(|figure| page.figure(figure));
        }
    }

    fn data(&self, page: &mut Page) {
        let by_sample = self.findings.scores.by_sample();
        let (samples, types) = (by_sample.samples(), by_sample.cell_types());
        if by_sample.cells().max() > 1.0 {
            page.heading("The cells");
            page.figure(&figures::cells_per_sample(&by_sample));
            let header = std::iter::once("Sample".into()).chain(types.iter().cloned()).collect();
            let value = |row: usize, column: usize| {
                if column == 0 {
                    (&samples[row]).into()
                } else {
                    by_sample.cells()[(row, column - 1)].into()
                }
            };
            if samples.len() <= MOST_SAMPLES {
                page.folded("The cells of each sample and type", |page| {
                    page.table(&Table::from_fn("", header, samples.len(), value))
                });
            }
        }
        let programs = self.fit.programs();
        if self.is_applied || programs.is_empty() {
            return;
        }
        page.heading("Variance explained");
        page.paragraph("The percentage of each cell type's variance that a program's score explains. A blank is a type that is no member.");
        let header = std::iter::once("Cell type".into())
            .chain(programs.iter().map(|program| program.name.clone()))
            .collect();
        page.table(&Table::from_fn("", header, types.len(), |row, column| match column {
            0 => (&types[row]).into(),
            _ => programs[column - 1]
                .part(&types[row])
                .map_or(f64::NAN, |part| 100.0 * part.variance_explained)
                .into(),
        }));
    }

    fn candidates(&self, page: &mut Page) {
        let fit = self.fit;
        page.heading("The search");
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

    fn held_out_slides(&self, page: &mut Page) {
        if self.validation.is_empty() {
            return;
        }
        page.heading("On slides that were not fitted");
        page.folded("The paper's checks, for each pair of cell types", |page| {
            self.validation(page)
        });
    }

    fn validation(&self, page: &mut Page) {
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
        let unused = self.rows.saturating_sub(self.fit.scores().cells().len());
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
