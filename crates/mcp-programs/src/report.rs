//! A fit as tables and in words.

use std::fmt;

use mcp_core::Table;
use mcp_pmd::{Origin, Verdict};

use crate::{Candidate, Fit, Gene, Part};

impl Candidate {
    /// Why it is or is not reported, in words.
    pub fn reason(&self) -> &'static str {
        match self.verdict {
            Verdict::Reported if self.origin == Origin::SingleFeatures => {
                "significant, in the search of single features"
            }
            Verdict::Reported if self.origin == Origin::Pair => {
                "significant, in the search of pairs of cell types"
            }
            Verdict::Reported => "significant",
            Verdict::AfterNotSignificant => "not reported: an earlier candidate is not significant",
            _ => "not significant: shuffled data fit as well",
        }
    }
}

impl Fit {
    /// The tables `programs`, `genes`, `weights`, `parts`, `links`, `scores`, `environment` and `notes`.
    pub fn tables(&self) -> Vec<Table<'_>> {
        let programs = self.candidates().iter().map(|candidate| {
            let Candidate {
                name, p_value, verdict, correlation, null_correlation, cell_types, ..
            } = candidate;
            let (reported, program) = (*verdict == Verdict::Reported, self.program(name).ok());
            let held_out =
                program.and_then(|program| program.held_out_correlation).unwrap_or(f64::NAN);
            let flags = program
                .iter()
                .flat_map(|program| &program.flags)
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join("; ");
            [
                name.into(),
                (*p_value).into(),
                reported.into(),
                candidate.reason().into(),
                (*correlation).into(),
                (*null_correlation).into(),
                held_out.into(),
                cell_types.join("; ").into(),
                flags.into(),
                program.and_then(|program| program.between_slides).unwrap_or(f64::NAN).into(),
            ]
        });
        let all = || {
            self.programs().iter().flat_map(|program| {
                program.parts.iter().flat_map(move |part| {
                    part.candidates.iter().map(move |gene| (&program.name, part, gene))
                })
            })
        };
        let sharing: std::collections::HashMap<_, _> =
            self.programs().iter().map(|program| (&program.name, program.sharing())).collect();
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
                gene.stability.unwrap_or(f64::NAN).into(),
                sharing[program][&(name.as_str(), *direction)].len().into(),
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
        let members = || {
            self.programs()
                .iter()
                .flat_map(|program| program.parts.iter().map(move |part| (&program.name, part)))
        };
        let parts = members().map(|(program, part)| {
            [
                program.into(),
                (&part.cell_type).into(),
                part.signature().count().into(),
                part.variance_explained.into(),
                part.contamination.into(),
            ]
        });
        let links = members().flat_map(|(program, part)| {
            part.links.iter().map(move |link| {
                [
                    program.into(),
                    (&part.cell_type).into(),
                    (&link.cell_type).into(),
                    link.effect.estimate.into(),
                    link.effect.p_value.into(),
                ]
            })
        });
        let scores = self.scores();
        let environment = scores.environment().into_iter().enumerate().map(|(cell, score)| {
            [
                (&scores.cells()[cell]).into(),
                score.into(),
                scores.units().label(cell).unwrap_or_default().into(),
            ]
        });
        let notes = self.opening().into_iter().chain(self.notes().iter().map(ToString::to_string));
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
                    "held_out_correlation",
                    "cell_types",
                    "flags",
                    "between_slides",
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
                    "stability",
                    "shared_by",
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
            Table::from_rows(
                "parts",
                ["program", "cell_type", "genes", "variance_explained", "contamination"],
                parts,
            ),
            Table::from_rows(
                "links",
                ["program", "cell_type", "partner", "estimate", "p_value"],
                links,
            ),
            self.scores().table(),
            Table::from_rows("environment", ["cell", "environment_score", "unit"], environment),
            Table::from_rows("notes", ["note"], notes.map(|note| [note.into()])),
        ]
    }
}

impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for sentence in self.opening() {
            writeln!(f, "{sentence}")?;
        }
        writeln!(f, "\n{}.", self.scores())?;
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
            let Ok(program) = self.program(name) else { continue };
            program.held_out_correlation.map_or(Ok(()), |held_out| {
                writeln!(f, "  Cross-validated correlation {held_out:.2}")
            })?;
            program.between_slides.map_or(Ok(()), |share| {
                writeln!(
                    f,
                    "  {:.0}% of it lies within slides, and {:.0}% between",
                    100.0 * (1.0 - share),
                    100.0 * share
                )
            })?;
            program.flags.iter().try_for_each(|flag| writeln!(f, "  FLAGGED: {flag}"))?;
            for part in &program.parts {
                let best = part
                    .leading_genes()
                    .take(5)
                    .map(|gene| format!("{} {}", gene.name, gene.direction));
                let lead = match part.signature().count() {
                    0 if !part.is_scored() => "no genes".into(),
                    0 => "no gene passes the tests; the score rests on ".into(),
                    1 => "1 gene, ".into(),
                    count => format!("{count} genes; first "),
                };
                writeln!(f, "  {}: {lead}{}", part.cell_type, Vec::from_iter(best).join(", "))?;
            }
        }
        if !self.notes().is_empty() {
            writeln!(f, "\nNotes")?;
        }
        self.notes().iter().try_for_each(|note| writeln!(f, "  {note}"))
    }
}
