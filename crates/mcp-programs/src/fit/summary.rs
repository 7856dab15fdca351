//! A fit in words.

use std::fmt;

use mcp_pmd::{Origin, Verdict};

use crate::{Candidate, Fit, Program};

impl Candidate {
    /// The first `count` of each cell type's [leading genes](Self::leading_genes), as one line.
    pub fn leading_text(&self, count: usize) -> String {
        let of_type = |(cell_type, genes): &(String, Vec<String>)| {
            format!("{cell_type}: {}", genes[..count.min(genes.len())].join(" "))
        };
        self.leading_genes.iter().map(of_type).collect::<Vec<_>>().join("; ")
    }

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
            Verdict::Uncorrelated => {
                "not reported: its cell types correlate no better than in shuffled data"
            }
            _ => "not significant: shuffled data fit as well",
        }
    }
}

impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n\n{}.", self.opening().join("\n"), self.scores())?;
        writeln!(
            f,
            "{} of {} candidate programs are reported.",
            self.programs().len(),
            self.candidates().len()
        )?;
        for candidate in self.candidates() {
            let Candidate { name, p_value, correlation, null_correlation, .. } = candidate;
            let reason = candidate.reason();
            writeln!(
                f,
                "\n{name}: {reason} (p = {p_value:.3}; correlation {correlation:.2}, shuffled {null_correlation:.2})"
            )?;
            if let Ok(program) = self.program(name) {
                describe(f, program)?;
            }
        }
        if !self.notes().is_empty() {
            writeln!(f, "\nNotes")?;
        }
        self.notes().iter().try_for_each(|note| writeln!(f, "  {note}"))
    }
}

fn describe(f: &mut fmt::Formatter<'_>, program: &Program) -> fmt::Result {
    if let Some(held_out) = program.held_out_correlation {
        writeln!(f, "  Cross-validated correlation {held_out:.2}")?;
    }
    if let Some(replication) = program.replication {
        writeln!(f, "  Correlation on the held-out slides {replication:.2}")?;
    }
    if let Some(share) = program.between_slides {
        writeln!(
            f,
            "  {:.0}% of it lies within slides, and {:.0}% between",
            100.0 * (1.0 - share),
            100.0 * share
        )?;
    }
    for flag in &program.flags {
        writeln!(f, "  FLAGGED: {flag}")?;
    }
    for part in &program.parts {
        let best: Vec<String> = part
            .leading_genes()
            .take(5)
            .map(|gene| format!("{} {}", gene.name, gene.direction))
            .collect();
        let lead = match part.signature().count() {
            0 if !part.is_scored() => "no genes".into(),
            0 => "no gene passes the tests; the score rests on ".into(),
            1 => "1 gene, ".into(),
            count => format!("{count} genes; first "),
        };
        writeln!(f, "  {}: {lead}{}", part.cell_type, best.join(", "))?;
    }
    Ok(())
}
