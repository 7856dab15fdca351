//! The figures of a DIALOGUE fit. Each has a name and a caption.

mod samples;
mod scores;

use lr_prior::{End, Signal, Signals, Trend};
use mcp_core::{Factor, LigandReceptor, nalgebra::DMatrix};
use mcp_plot::{Colour, Figure, HeatMap, Key, Map, Plot, rounded};
use mcp_programs::{Direction, Error, Fit, Program, Scores};

pub use samples::{associations, cells_per_sample, over_time, roc};
pub use scores::{components, components_by, pairs, phenotype, phenotype_in_donors, violins};

const MOST_MAPS: usize = 12;
const MOST_LINKS: usize = 30;
const MOST_SIGNALS: usize = 15;

/// What a figure draws scores from: a [`Fit`], or the [`Scores`] that applying one gave.
pub trait Scored {
    /// The scores.
    fn scores(&self) -> &Scores;

    /// Fails unless a list with this many rows can be that of the scored input.
    fn check_rows(&self, what: &'static str, rows: usize) -> Result<(), Error> {
        match self.scores().rows().last() {
            Some(&last) if last >= rows => Err(Error::NotFitted {
                what,
                difference: format!("there are {rows}, and row {last} was scored"),
            }),
            _ => Ok(()),
        }
    }

    /// Fails unless these can be the coordinates of the scored input.
    fn check_positions(&self, positions: &DMatrix<f64>) -> Result<(), Error> {
        self.scores().check_positions(positions)
    }
}

impl Scored for Scores {
    fn scores(&self) -> &Scores {
        self
    }
}

impl Scored for Fit {
    fn scores(&self) -> &Scores {
        self.scores()
    }

    fn check_rows(&self, what: &'static str, rows: usize) -> Result<(), Error> {
        self.check_rows(what, rows)
    }

    fn check_positions(&self, positions: &DMatrix<f64>) -> Result<(), Error> {
        self.check_positions(positions)
    }
}

/// A column's name, and each sample's class in it.
pub type Classes<'a> = (&'a str, &'a Factor);

/// The key to some classes, and the colour of each level; `None` if there are more classes than colours.
fn colours((name, labels): Classes<'_>) -> Option<(Key, Vec<Colour>)> {
    let mut key = Key { name: name.into(), classes: Vec::new() };
    let mut colours = vec![Colour::Grey; labels.levels().len()];
    for (at, class) in labels.classes().into_iter().enumerate() {
        colours[class] = *Colour::CLASSES.get(at)?;
        key.classes.push((labels.levels()[class].clone(), colours[class]));
    }
    Some((key, colours))
}

/// The scored types that take part in a program. Bulk samples have one type, which is no member.
fn members<'a>(scores: &'a Scores, program: &'a Program) -> Vec<&'a str> {
    let scored =
        program.parts.iter().filter(|part| part.is_scored()).map(|part| part.cell_type.as_str());
    let present: Vec<&str> =
        scored.filter(|name| scores.cell_types().position(name).is_some()).collect();
    match scores.cell_types().levels() {
        [only] if present.is_empty() => vec![only],
        _ => present,
    }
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

/// The best genes of each member, by sample or by group of niches.
pub fn top_genes(fit: &Fit, program: &Program) -> Figure {
    top_genes_by(fit, program, None)
}

/// The same under a bar of the samples' classes.
pub fn top_genes_by(fit: &Fit, program: &Program, classes: Option<Classes<'_>>) -> Figure {
    let across = if fit.scores().has_niches() {
        "Niches, by percentile of the score"
    } else {
        "Sample, by rising score"
    };
    let mut map =
        HeatMap::new(program.ordered_units.clone(), [across, "Gene", "Mean expression (z)"]);
    for part in &program.parts {
        let room = (60 / program.parts.len()).max(4);
        let of_direction =
            |direction| part.top_genes().filter(move |(gene, _)| gene.direction == direction);
        let down = of_direction(Direction::Down).count().min(room.div_ceil(3));
        let up = of_direction(Direction::Up).count().min(room - down);
        for (gene, means) in of_direction(Direction::Up)
            .take(up)
            .chain(of_direction(Direction::Down).take(room - up))
        {
            let arrow = if gene.direction == Direction::Up { '↑' } else { '↓' };
            map.row(&part.cell_type, &format!("{} {arrow}", gene.name), means);
        }
    }
    if let Some(classes) = classes.filter(|_| !fit.scores().has_niches())
        && let Some((key, colours)) = colours(classes)
    {
        let colour = |sample: &String| {
            Some(colours[classes.1.code(fit.scores().samples().position(sample)?)?])
        };
        map.bar(key, program.ordered_units.iter().map(colour).collect());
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

/// The members' scores on the first slides, seen from above. `positions` has a row for each cell of the input.
pub fn maps(
    scored: &impl Scored,
    program: &Program,
    positions: &DMatrix<f64>,
) -> Result<Figure, Error> {
    let shown = (MOST_MAPS / members(scored.scores(), program).len().max(1)).clamp(1, 3);
    maps_of(
        scored,
        program,
        positions,
        &Vec::from_iter(scored.scores().samples().levels().iter().take(shown).map(String::as_str)),
    )
}

/// The same on the named slides.
pub fn maps_of(
    scored: &impl Scored,
    program: &Program,
    positions: &DMatrix<f64>,
    slides: &[&str],
) -> Result<Figure, Error> {
    scored.check_positions(positions)?;
    let scores = scored.scores();
    let types = members(scores, program);
    let values = scores.standardised(&program.name)?;
    let groups = scores.samples().groups();
    let place = |cell: usize| {
        [0, 1].map(|axis| positions.get((scores.rows()[cell], axis)).copied().unwrap_or(f64::NAN))
    };
    let mut maps = Vec::new();
    for &slide in slides {
        let unknown = || mcp_core::Error::unknown("scored slide", slide, scores.samples().levels());
        let cells = &groups[scores.samples().position(slide).ok_or_else(unknown)?];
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
    let caption = format!(
        "{} on {} of {} slides. A dot is a cell; where there are over 3,000, they are averaged in squares. Grey is a score of zero, and white has no cell of the type.",
        program.name,
        slides.len(),
        groups.len()
    );
    let columns = match types.len() {
        2 => 4,
        count => count.div_ceil(count.div_ceil(4).max(1)),
    };
    Ok(Figure::maps(&maps, columns.min(maps.len()), 2.0, "Score (z)")
        .named(format!("{}-maps", program.name), caption))
}

/// A program's first signals, with the direction of each end. `None` if there are none.
pub fn signals(program: &Program, signals: &Signals<'_>) -> Option<Figure> {
    let label = |end: &End<'_>| {
        let arrow = match end.trend {
            Trend::Up => " ↑",
            Trend::Down => " ↓",
            Trend::Expressed => "",
        };
        end.genes.join("+") + arrow
    };
    let mut links = Vec::new();
    for Signal { ligand, receptor, .. } in signals.signals.iter().take(MOST_SIGNALS) {
        links.extend(ligand.cell_types.iter().map(|&name| (0, name.into(), label(ligand))));
        links.push((1, label(ligand), label(receptor)));
        links.extend(receptor.cell_types.iter().map(|&name| (2, label(receptor), name.into())));
    }
    let caption = format!(
        "{} of the {} ligand-receptor pairs of {} whose two ends are expressed, those that rise at both first. An arrow says that a gene rises or falls with the program; one without is only expressed. These are leads, not tests.",
        signals.signals.len().min(MOST_SIGNALS),
        signals.signals.len(),
        program.name
    );
    (!links.is_empty()).then(|| {
        Figure::layers(&["Sender", "Ligand", "Receptor", "Receiver"], &links)
            .named(format!("{}-ligands", program.name), caption)
    })
}

/// The paper's network: the ligands and receptors that touch a program's genes. `None` if there are none.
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
