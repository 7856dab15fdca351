//! A fit as tables and in words.

use std::fmt;

use mcp_core::Table;
use mcp_pmd::Verdict;

use crate::{Candidate, Fit, Gene, Part};

impl Candidate {
    /// Why it is or is not reported, in words.
    pub fn reason(&self) -> &'static str {
        match self.verdict {
            Verdict::Reported if self.from_pair => {
                "significant, in the search of pairs of cell types"
            }
            Verdict::Reported => "significant",
            Verdict::AfterNotSignificant => "follows a candidate that is not significant",
            _ => "not significant: shuffled data fit as well",
        }
    }
}

impl Fit {
    /// The tables `programs`, `genes`, `weights`, `scores` and `notes`.
    pub fn tables(&self) -> Vec<Table<'_>> {
        let programs = self.candidates().iter().map(|candidate| {
            let Candidate {
                name, p_value, verdict, correlation, null_correlation, cell_types, ..
            } = candidate;
            let reported = *verdict == Verdict::Reported;
            [
                name.into(),
                (*p_value).into(),
                reported.into(),
                candidate.reason().into(),
                (*correlation).into(),
                (*null_correlation).into(),
                cell_types.join("; ").into(),
            ]
        });
        let all = || {
            self.programs().iter().flat_map(|program| {
                program.parts.iter().flat_map(move |part| {
                    part.candidates.iter().map(move |gene| (&program.name, part, gene))
                })
            })
        };
        let genes = all().filter(|(_, _, gene)| gene.in_signature).map(|(program, part, gene)| {
            let Gene { name, direction, rank_score, weight, correlation, support, .. } = gene;
            [
                program.into(),
                (&part.cell_type).into(),
                name.into(),
                direction.to_string().into(),
                (*rank_score).into(),
                (*weight).into(),
                (*correlation).into(),
                (*support).into(),
            ]
        });
        let weights =
            all().filter(|(_, _, gene)| gene.weight > 0.0).map(|(program, part, gene)| {
                let Part { cell_type, offset, quality_slope, .. } = part;
                let signed = gene.direction.sign() * gene.weight;
                [
                    program.into(),
                    cell_type.into(),
                    (&gene.name).into(),
                    signed.into(),
                    gene.mean.into(),
                    gene.sd.into(),
                    (*offset).into(),
                    (*quality_slope).into(),
                ]
            });
        let notes = std::iter::once(format!("The values are {}.", self.scale()))
            .chain(self.notes().iter().map(ToString::to_string));
        vec![
            Table::from_rows(
                "programs",
                [
                    "program",
                    "p_value",
                    "reported",
                    "reason",
                    "correlation",
                    "null_correlation",
                    "cell_types",
                ],
                programs,
            ),
            Table::from_rows(
                "genes",
                [
                    "program",
                    "cell_type",
                    "gene",
                    "direction",
                    "rank_score",
                    "weight",
                    "correlation",
                    "support",
                ],
                genes,
            ),
            Table::from_rows(
                "weights",
                [
                    "program",
                    "cell_type",
                    "gene",
                    "coefficient",
                    "mean",
                    "sd",
                    "offset",
                    "quality_slope",
                ],
                weights,
            ),
            self.scores().table(),
            Table::from_rows("notes", ["note"], notes.map(|note| [note.into()])),
        ]
    }
}

impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scores = self.scores();
        let (cells, types, samples) = (
            scores.cells().len(),
            scores.cell_types().levels().len(),
            scores.samples().levels().len(),
        );
        writeln!(
            f,
            "{cells} cells of {types} types in {samples} samples. The values are {}.",
            self.scale()
        )?;
        writeln!(
            f,
            "{} of {} candidate programs are reported.",
            self.programs().len(),
            self.candidates().len()
        )?;
        for candidate in self.candidates() {
            let Candidate { name, p_value, correlation, null_correlation, .. } = candidate;
            writeln!(
                f,
                "\n{name}: {} (p = {p_value:.3}; correlation {correlation:.2}, shuffled {null_correlation:.2})",
                candidate.reason()
            )?;
            for part in self.program(name).iter().flat_map(|program| &program.parts) {
                let best: Vec<String> = part
                    .signature()
                    .take(5)
                    .map(|gene| format!("{} {}", gene.name, gene.direction))
                    .collect();
                writeln!(
                    f,
                    "  {}: {} genes{}{}",
                    part.cell_type,
                    part.signature().count(),
                    if best.is_empty() { "" } else { "; first " },
                    best.join(", ")
                )?;
            }
        }
        if !self.notes().is_empty() {
            writeln!(f, "\nNotes")?;
        }
        self.notes().iter().try_for_each(|note| writeln!(f, "  {note}"))
    }
}
