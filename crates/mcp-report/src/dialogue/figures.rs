//! The figures of a DIALOGUE fit. Each has a name and a caption.

use mcp_core::{Column, LigandReceptor, nalgebra::DMatrix};
use mcp_plot::{Colour, Figure, HeatMap, MOST_POINTS, Map, Plot, rounded};

use mcp_programs::{Error, Fit, Program};

use super::points;

const MOST_MAPS: usize = 12;
const MOST_LINKS: usize = 30;
const MOST_CLASSES: usize = 40;

fn members(program: &Program) -> Vec<&str> {
    program
        .parts
        .iter()
        .filter(|part| part.is_scored())
        .map(|part| part.cell_type.as_str())
        .collect()
}

/// Each candidate's test statistic against its null.
pub fn null_distributions(fit: &Fit) -> Figure {
    let plots = fit.candidates().iter().take(24).map(|candidate| {
        Plot::new(
            format!("{}, p = {}", candidate.name, rounded(candidate.p_value)),
            "Test statistic",
            "Shuffled data sets",
        )
        .histogram(&candidate.null_statistics, Colour::Grey)
        .mark_x(candidate.statistic, "data")
    });
    Figure::panels(&Vec::from_iter(plots)).named(
        "null",
        "Each candidate against data in which the cell types were made unrelated (grey). A real program lies to the right of nearly all of them.",
    )
}

/// Each member's mean scores against those of the others.
pub fn components(fit: &Fit, program: &Program) -> Result<Figure, Error> {
    let (types, unit) =
        (members(program), if fit.scores().has_niches() { "niche" } else { "sample" });
    let plots = types
        .iter()
        .zip(points::against_partners(fit.scores(), &program.name, &types)?)
        .map(|(&name, points)| {
            let other = if types.len() == 2 { types[1] } else { "the other types" };
            Plot::new(name, "Mean score (z)", format!("Mean score in {other} (z)"))
                .points(&points, Colour::Blue)
        });
    let plots: Vec<_> = plots.take(if types.len() == 2 { 1 } else { usize::MAX }).collect();
    let thinned = (fit.scores().units().levels().len() > MOST_POINTS)
        .then(|| format!("; at most {MOST_POINTS} are shown"));
    let caption = format!(
        "{} in each cell type against the other members. A dot is a {unit}{}.",
        program.name,
        thinned.unwrap_or_default()
    );
    Ok(Figure::panels(&plots).named(format!("{}-components", program.name), caption))
}

/// The best genes of each member, by sample or by group of niches.
pub fn top_genes(fit: &Fit, program: &Program) -> Figure {
    let across = if fit.scores().has_niches() {
        "Niches, by percentile of the score"
    } else {
        "Sample, by rising score"
    };
    let mut map =
        HeatMap::new(program.ordered_units.clone(), [across, "Gene", "Mean expression (z)"]);
    for part in &program.parts {
        let mut rows: Vec<_> = part
            .signature()
            .zip(&part.top_gene_means)
            .take((60 / program.parts.len()).max(3))
            .collect();
        rows.sort_by_key(|(gene, _)| gene.direction);
        rows.into_iter().for_each(|(gene, means)| map.row(&part.cell_type, &gene.name, means));
    }
    map.figure().named(
        format!("{}-genes", program.name),
        format!("The best signature genes of {} in each cell type. A cell type that is absent is left blank.", program.name),
    )
}

/// How many of each member's genes the others share.
pub fn shared_genes(program: &Program) -> Figure {
    let sharing = program.sharing();
    let bars = program.parts.iter().map(|part| {
        let types = || sharing.values().filter(|types| types.contains(&part.cell_type.as_str()));
        (
            part.cell_type.clone(),
            [
                types().filter(|types| types.len() == 1).count(),
                types().filter(|types| types.len() > 1).count(),
            ],
        )
    });
    Figure::bars(
        &Vec::from_iter(bars),
        [("only in this type", Colour::Blue), ("shared with another type", Colour::Vermilion)],
        "Signature genes",
    )
    .named(
        format!("{}-sharing", program.name),
        format!(
            "Specific and shared genes of {}. A shared gene moves the same way in another member.",
            program.name
        ),
    )
}

/// Each member's mean scores by a column of the fitted cells. `None` if it has over 40 classes.
pub fn phenotype(
    fit: &Fit,
    program: &Program,
    name: &str,
    column: &Column,
) -> Result<Option<Figure>, Error> {
    fit.check_rows("values of the phenotype", column.len())?;
    let mut plots = Vec::new();
    for cell_type in members(program) {
        let (plot, points) = (
            Plot::new(cell_type, name, "Mean score (z)"),
            points::by_phenotype(fit.scores(), &program.name, cell_type, column)?,
        );
        plots.push(match column {
            Column::Numeric(_) => plot.points(&points, Colour::Blue),
            Column::Categorical(labels) if labels.levels().len() > MOST_CLASSES => return Ok(None),
            Column::Categorical(labels) => {
                let of_class = |code: usize| {
                    points
                        .iter()
                        .filter(|point| point[0] == code as f64)
                        .map(|point| point[1])
                        .collect()
                };
                let class = |code: usize| (labels.levels()[code].clone(), of_class(code));
                plot.strips(&Vec::from_iter(labels.classes().into_iter().map(class)), Colour::Blue)
            }
        });
    }
    let caption = format!(
        "{} by {name}. A dot is the mean of a sample's cells, and a line the median of those.",
        program.name
    );
    Ok(Some(Figure::panels(&plots).named(format!("{}-phenotype", program.name), caption)))
}

/// The members' scores on the first slides, seen from above. `positions` has a row for each cell of the input.
pub fn maps(fit: &Fit, program: &Program, positions: &DMatrix<f64>) -> Result<Figure, Error> {
    fit.check_positions(positions)?;
    let (scores, types) = (fit.scores(), members(program));
    let (values, shown) =
        (scores.standardised(&program.name)?, (MOST_MAPS / types.len().max(1)).clamp(1, 3));
    let place = |cell: usize| {
        [0, 1].map(|axis| positions.get((scores.rows()[cell], axis)).copied().unwrap_or(f64::NAN))
    };
    let mut maps = Vec::new();
    for (slide, cells) in
        scores.samples().levels().iter().zip(scores.samples().groups()).take(shown)
    {
        let frame = Map::frame(cells.iter().map(|&cell| place(cell)));
        for &name in &types {
            let own = cells.iter().filter(|&&cell| scores.cell_types().label(cell) == Some(name));
            maps.push(Map::new(
                format!("{name}, {slide}"),
                frame,
                &Vec::from_iter(own.map(|&cell| [place(cell)[0], place(cell)[1], values[cell]])),
            ));
        }
    }
    let slides = scores.samples().levels().len();
    let caption = format!(
        "{} on {} of {slides} slides. Cells are averaged in squares, and white squares have none.",
        program.name,
        shown.min(slides)
    );
    let columns = match types.len() {
        2 => 4,
        count => count.div_ceil(count.div_ceil(4).max(1)),
    };
    Ok(Figure::maps(&maps, columns.min(maps.len()), 2.0, "Score (z)")
        .named(format!("{}-maps", program.name), caption))
}

/// The ligands and receptors that touch a program's genes. `None` if there are none.
pub fn ligand_receptor(program: &Program, pairs: &[LigandReceptor]) -> Option<Figure> {
    let all = lr_prior::ProgramNetwork::new(program.members_and_genes(), pairs).links;
    let mut links = Vec::new();
    for link in all.iter().take(MOST_LINKS) {
        links.extend(link.sources.iter().map(|&name| (0, name.into(), link.ligand.into())));
        links.push((1, link.ligand.into(), link.receptor.into()));
        links.extend(link.targets.iter().map(|&name| (2, link.receptor.into(), name.into())));
    }
    let caption = format!(
        "{} of the {} ligand-receptor pairs that touch {}, those with both ends in its signatures first. A cell type is joined to the genes in its signature.",
        all.len().min(MOST_LINKS),
        all.len(),
        program.name
    );
    (!all.is_empty()).then(|| {
        Figure::layers(&["Cell type", "Ligand", "Receptor", "Cell type"], &links)
            .named(format!("{}-ligands", program.name), caption)
    })
}
