//! One program's part of the report.

use std::collections::BTreeMap;

use mcp_core::{Table, Value};
use mcp_plot::{Figure, Page, rounded};
use mcp_programs::{Direction, Error, Findings, Program};

use super::{Report, figures};

/// More members than this are counted, not named.
const MOST_NAMED: usize = 8;

impl Report<'_> {
    /// A program's name, genes, cell types, correlates and standing.
    pub(super) fn glance<'a>(&self, program: &'a Program) -> [Value<'a>; 5] {
        let mut merits = BTreeMap::<(&str, Direction), f64>::new();
        for part in &program.parts {
            for (rank, gene) in part.leading_genes().take(30).enumerate() {
                *merits.entry((&gene.name, gene.direction)).or_default() += 1.0 / (rank + 5) as f64;
            }
        }
        let mut genes = Vec::from_iter(merits);
        genes.sort_by(|a, b| b.1.total_cmp(&a.1));
        let names: Vec<String> = genes
            .iter()
            .take(6)
            .map(|((name, direction), _)| {
                format!("{name}{}", if *direction == Direction::Up { '↑' } else { '↓' })
            })
            .collect();
        let set = self
            .fit
            .best_set(&program.name, self.sets)
            .map(|(set, direction, _)| format!("{} ({direction}): ", set.replace('_', " ")));
        let types = match program.parts.len() {
            count if count > MOST_NAMED => format!("{count} types"),
            _ => {
                Vec::from_iter(program.parts.iter().map(|part| part.cell_type.as_str())).join(", ")
            }
        };
        let correlates: Vec<String> = self
            .findings
            .correlates(&program.name)
            .iter()
            .take(3)
            .map(|one| one.phrase())
            .collect();
        let correlates = if correlates.is_empty() {
            "No association was found".into()
        } else {
            format!("It {}", correlates.join("; "))
        };
        [
            (&program.name).into(),
            (set.unwrap_or_default() + &names.join(", ")).into(),
            types.into(),
            correlates.into(),
            self.standing(program).into(),
        ]
    }

    fn standing(&self, program: &Program) -> String {
        let mut all = Vec::new();
        if !program.flags.is_empty() {
            all.push("Flagged; see below.".to_owned());
        }
        if let Some(r) = program.held_out_correlation {
            let word = match r {
                0.7.. => "Strong",
                0.4.. => "Moderate",
                0.15.. => "Weak",
                _ => "Unconfirmed",
            };
            all.push(format!("{word} in cross-validation (r = {r:.2})."));
        }
        let tests = self
            .held_out
            .iter()
            .flat_map(|held_out| &held_out.replication)
            .chain(&self.findings.replication);
        for test in tests.filter(|test| test.program == program.name && !test.p_value.is_nan()) {
            let word = if test.p_value <= 0.05 { "Replicates" } else { "Not confirmed" };
            all.push(format!(
                "{word} in new samples (r = {:.2}, p = {}).",
                test.correlation,
                rounded(test.p_value)
            ));
        }
        all.join(" ")
    }

    pub(super) fn program(&self, page: &mut Page, program: &Program) -> Result<(), Error> {
        page.heading(&program.name);
        let mut sentences = vec![format!("It joins {} cell types.", program.parts.len())];
        if let Some(share) = program.between_slides.filter(|_| !self.is_applied) {
            sentences.push(format!(
                "{:.0}% of it lies within slides, and {:.0}% between.",
                100.0 * (1.0 - share),
                100.0 * share
            ));
        }
        sentences.extend(self.findings.sentences(&program.name));
        page.paragraph(&sentences.join(" "));
        program
            .flags
            .iter()
            .for_each(|flag| page.warning(&format!("Treat it with caution: {flag}.")));
        genes(page, program);
        self.enrichment(page, program)?;
        self.scores(page, program, self.findings, "")?;
        let over_time = self
            .over_time
            .iter()
            .flat_map(|&(time, all)| all.iter().map(move |course| (time, course)));
        for (time, course) in over_time.filter(|(_, course)| course.name == program.name) {
            page.paragraph(&course.sentence());
            page.figure(&figures::over_time(course, time));
        }
        if !self.is_applied && program.parts.iter().any(|part| part.signature().next().is_some()) {
            let classes = self.findings.classes(&program.name);
            page.figure(&figures::top_genes_by(
                self.fit,
                program,
                classes.as_ref().map(|(name, labels)| (*name, labels)),
            ));
            page.folded("Genes that the cell types share", |page| {
                page.figure(&figures::shared_genes(program))
            });
        }
        self.signals(page, program);
        if let Some(held_out) = self.held_out {
            page.paragraph(&format!(
                "In the held-out samples: {}",
                held_out.sentences(&program.name).join(" ")
            ));
            self.scores(page, program, held_out, "held-out-")?;
        }
        Ok(())
    }

    /// The figures of some scores, whose names get a prefix.
    fn scores(
        &self,
        page: &mut Page,
        program: &Program,
        findings: &Findings<'_>,
        prefix: &str,
    ) -> Result<(), Error> {
        let scores = &*findings.scores;
        let add = |page: &mut Page, figure: Option<Figure>, suffix: &str| {
            let lead = if prefix.is_empty() { "" } else { "Held out: " };
            figure.into_iter().for_each(|figure| {
                page.figure(&figure.clone().named(
                    format!("{prefix}{}{suffix}", figure.name),
                    format!("{lead}{}", figure.caption),
                ))
            });
        };
        let classes = findings.classes(&program.name);
        let classes = classes.as_ref().map(|(name, labels)| (*name, labels));
        let members = program
            .parts
            .iter()
            .filter(|part| scores.cell_types().position(&part.cell_type).is_some())
            .count();
        if let Some(positions) = self.positions {
            add(page, Some(figures::maps(scores, program, positions)?), "");
        }
        if members >= 2 {
            add(page, Some(figures::components_by(scores, program, classes)?), "");
        }
        if members >= 3 && prefix.is_empty() && !scores.has_niches() {
            let pairs = figures::pairs(scores, program, classes)?;
            page.folded("Each pair of cell types", |page| add(page, Some(pairs), ""));
        }
        let has_cells = scores.cells().len()
            > scores.samples().levels().len() * scores.cell_types().levels().len();
        for (index, (name, column)) in findings.phenotypes.iter().enumerate() {
            let suffix = if index == 0 { String::new() } else { (index + 1).to_string() };
            add(
                page,
                figures::phenotype_in_donors(
                    scores,
                    program,
                    name,
                    column,
                    findings.donors.as_ref(),
                )?,
                &suffix,
            );
            add(
                page,
                figures::violins(scores, program, name, column)?.filter(|_| has_cells),
                &suffix,
            );
            if let Some(mcp_core::Column::Categorical(labels)) = scores
                .of_samples(&column.select(scores.rows()))
                .filter(|_| self.is_applied || !prefix.is_empty())
            {
                add(page, figures::roc(scores, program, (name, &labels))?, &suffix);
            }
        }
        Ok(())
    }

    fn enrichment(&self, page: &mut Page, program: &Program) -> Result<(), Error> {
        if self.sets.is_empty() {
            return Ok(());
        }
        let mut rows: Vec<[Value<'_>; 4]> = Vec::new();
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
        let mut lead = "The gene sets most enriched in its signatures:";
        if rows.is_empty() {
            let found = self
                .fit
                .ranked_enrichment(&program.name, None, self.sets)?
                .into_iter()
                .filter(|one| one.q_value <= 0.05);
            rows.extend(found.take(5).map(|one| {
                [
                    one.set.into(),
                    if one.auroc > 0.5 { "up" } else { "down" }.into(),
                    one.size.into(),
                    one.q_value.into(),
                ]
            }));
            lead = "No gene set is enriched in its signatures. These lie furthest out in the ranking of all its genes:";
        }
        page.paragraph(if rows.is_empty() {
            "No gene set is enriched in its genes."
        } else {
            lead
        });
        page.table(&Table::from_rows("", ["Gene set", "Direction", "Genes", "Adjusted p"], rows));
        Ok(())
    }

    fn signals(&self, page: &mut Page, program: &Program) {
        if !self.rules.signals.needs_expression {
            figures::ligand_receptor(program, self.pairs)
                .iter()
                .for_each(|figure| page.figure(figure));
            return;
        }
        let signals = self.fit.signals(program, self.pairs);
        let Some(figure) = figures::signals(program, &signals) else { return };
        page.figure(&figure);
        page.paragraph("The ligands and receptors that reach the most cell types through signature genes, and so could tie them together:");
        let rows = signals.mediators.iter().take(6).map(|one| {
            [
                one.gene.into(),
                one.cell_types.len().into(),
                one.paths.into(),
                one.is_in_program.into(),
            ]
        });
        page.table(&Table::from_rows(
            "",
            ["Mediator", "Cell types reached", "Paths", "In a signature"],
            rows,
        ));
    }
}

fn genes(page: &mut Page, program: &Program) {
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
}
