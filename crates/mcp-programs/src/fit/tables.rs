//! A fit as tables.

use mcp_core::{GeneSet, Table, Value};

use crate::{Direction, Error, Fit, Part, Program};

impl Fit {
    /// The tables `programs`, `genes`, `all_genes`, `weights`, `parts`, `links`, `scores`, `environment` and `notes`.
    pub fn tables(&self) -> Vec<Table<'_>> {
        let notes = self.opening().into_iter().chain(self.notes().iter().map(ToString::to_string));
        vec![
            self.program_table(),
            self.with_ids(self.gene_table()),
            self.with_ids(self.all_gene_table()),
            self.with_ids(self.weight_table()),
            self.part_table(),
            self.link_table(),
            self.scores().table(),
            self.environment_table(),
            Table::from_rows("notes", ["note"], notes.map(|note| [note.into()])),
        ]
    }

    /// Adds the column `gene_id`, if the genes have ids. A name that several genes share lists all of theirs.
    fn with_ids<'a>(&'a self, table: Table<'a>) -> Table<'a> {
        if self.0.gene_ids.is_empty() {
            return table;
        }
        let mut ids = std::collections::HashMap::<&str, Vec<&str>>::new();
        self.0
            .genes
            .iter()
            .zip(&self.0.gene_ids)
            .for_each(|(name, id)| ids.entry(name).or_default().push(id));
        let id = |gene: &Value<'_>| {
            ids.get(&*gene.to_string()).map_or(String::new(), |ids| ids.join(";")).into()
        };
        let column: Vec<Value<'_>> = table.column("gene").into_iter().flatten().map(id).collect();
        table.with_column("gene_id", column)
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = (&Program, &Part)> {
        self.programs()
            .iter()
            .flat_map(|program| program.parts.iter().map(move |part| (program, part)))
    }

    fn program_table(&self) -> Table<'_> {
        let mut rows = Vec::new();
        for candidate in self.candidates() {
            let program = self.program(&candidate.name).ok();
            let flags: Vec<String> = program
                .iter()
                .flat_map(|program| &program.flags)
                .map(ToString::to_string)
                .collect();
            rows.push([
                (&candidate.name).into(),
                candidate.p_value.into(),
                program.is_some().into(),
                candidate.reason().into(),
                candidate.correlation.into(),
                candidate.null_correlation.into(),
                optional(program.and_then(|program| program.held_out_correlation)),
                candidate.cell_types.join("; ").into(),
                flags.join("; ").into(),
                optional(program.and_then(|program| program.between_slides)),
                candidate.leading_text(10).into(),
                optional(program.and_then(|program| program.replication)),
            ]);
        }
        let header = [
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
            "leading_genes",
            "replication",
        ];
        Table::from_rows("programs", header, rows)
    }

    fn gene_table(&self) -> Table<'_> {
        let mut rows = Vec::new();
        for program in self.programs() {
            let sharing = program.sharing();
            for part in &program.parts {
                rows.extend(part.signature().map(|gene| {
                    [
                        (&program.name).into(),
                        (&part.cell_type).into(),
                        (&gene.name).into(),
                        gene.direction.to_string().into(),
                        gene.rank_score.into(),
                        gene.weight.into(),
                        gene.correlation.into(),
                        gene.support.into(),
                        optional(gene.stability),
                        sharing[&(gene.name.as_str(), gene.direction)].len().into(),
                    ]
                }));
            }
        }
        let header = [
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
        ];
        Table::from_rows("genes", header, rows)
    }

    fn weight_table(&self) -> Table<'_> {
        let mut rows = Vec::new();
        for (program, part) in self.parts() {
            for gene in part.weighted() {
                let numbers = [
                    gene.direction.sign() * gene.weight,
                    gene.mean,
                    gene.sd,
                    part.offset,
                    part.quality_slope,
                ];
                let [coefficient, mean, sd, offset, slope] = numbers.map(Value::from);
                rows.push([
                    (&program.name).into(),
                    (&part.cell_type).into(),
                    (&gene.name).into(),
                    coefficient,
                    mean,
                    sd,
                    offset,
                    slope,
                ]);
            }
        }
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
            rows,
        )
    }

    fn part_table(&self) -> Table<'_> {
        let rows = self.parts().map(|(program, part)| {
            [
                (&program.name).into(),
                (&part.cell_type).into(),
                part.signature().count().into(),
                part.variance_explained.into(),
                part.contamination.into(),
            ]
        });
        Table::from_rows(
            "parts",
            ["program", "cell_type", "genes", "variance_explained", "contamination"],
            rows,
        )
    }

    fn link_table(&self) -> Table<'_> {
        let mut rows = Vec::new();
        for (program, part) in self.parts() {
            for link in &part.links {
                let [name, own, partner] =
                    [&program.name, &part.cell_type, &link.cell_type].map(Value::from);
                rows.push([
                    name,
                    own,
                    partner,
                    link.effect.estimate.into(),
                    link.effect.p_value.into(),
                ]);
            }
        }
        Table::from_rows("links", ["program", "cell_type", "partner", "estimate", "p_value"], rows)
    }

    fn environment_table(&self) -> Table<'_> {
        let scores = self.scores();
        let rows = scores.environment().into_iter().enumerate().map(|(cell, score)| {
            [
                (&scores.cells()[cell]).into(),
                score.into(),
                scores.units().label(cell).unwrap_or_default().into(),
            ]
        });
        Table::from_rows("environment", ["cell", "environment_score", "unit"], rows)
    }

    /// The table `enrichment`: the sets that overlap each signature. An empty `cell_type` is all members together.
    pub fn enrichment_table<'a>(&'a self, sets: &'a [GeneSet]) -> Result<Table<'a>, Error> {
        let mut rows = Vec::new();
        for program in self.programs() {
            let members = program.parts.iter().map(|part| Some(part.cell_type.as_str()));
            for cell_type in std::iter::once(None).chain(members) {
                for direction in [Direction::Up, Direction::Down] {
                    let tests = self.enrichment(&program.name, cell_type, direction, sets)?;
                    rows.extend(tests.into_iter().filter(|found| !found.overlap.is_empty()).map(
                        |found| {
                            [
                                (&program.name).into(),
                                cell_type.unwrap_or_default().into(),
                                direction.to_string().into(),
                                found.set.into(),
                                found.p_value.into(),
                                found.q_value.into(),
                                found.size.into(),
                                found.overlap.join(" ").into(),
                            ]
                        },
                    ));
                }
            }
        }
        Ok(Table::from_rows(
            "enrichment",
            ["program", "cell_type", "direction", "set", "p_value", "q_value", "size", "genes"],
            rows,
        ))
    }
}

fn optional(number: Option<f64>) -> Value<'static> {
    number.unwrap_or(f64::NAN).into()
}
