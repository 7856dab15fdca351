//! One program's scores: between cell types, and by a phenotype.

use std::collections::BTreeMap;

use mcp_core::{Column, Factor, stats};
use mcp_plot::{Colour, Dot, Figure, MOST_POINTS, Plot};
use mcp_programs::{Error, Program, Scores};

use super::{Classes, Scored, colours, members};

const MOST_CLASSES: usize = 40;
/// The members whose pairs are all drawn.
const MOST_PAIRED: usize = 6;

/// Each member's mean z-score in each unit, and how to draw the units.
struct Means<'a> {
    scores: &'a Scores,
    types: Vec<&'a str>,
    means: Vec<Vec<f64>>,
    classes: Option<Classes<'a>>,
}

impl<'a> Means<'a> {
    fn new(
        scores: &'a Scores,
        program: &'a Program,
        classes: Option<Classes<'a>>,
    ) -> Result<Self, Error> {
        let types = members(scores, program);
        let values = scores.standardised(&program.name)?;
        let means = types
            .iter()
            .map(|name| scores.means_by_unit(&values, name))
            .collect::<Result<_, _>>()?;
        Ok(Self { scores, types, means, classes: classes.filter(|_| !scores.has_niches()) })
    }

    fn scatter(&self, [x_label, y_label]: [&str; 2], x: &[f64], y: &[f64]) -> Plot {
        let units: Vec<usize> =
            (0..x.len()).filter(|&unit| !(x[unit] + y[unit]).is_nan()).collect();
        let [own, other] =
            [x, y].map(|values| Vec::from_iter(units.iter().map(|&unit| values[unit])));
        let plot = Plot::new(format!("r = {:.2}", stats::pearson(&own, &other)), x_label, y_label);
        if self.scores.has_niches() {
            return plot.points(
                &Vec::from_iter(units.iter().map(|&unit| [x[unit], y[unit]])),
                Colour::Blue,
            );
        }
        let (key, colours) = self.classes.and_then(colours).unzip();
        let dot = |&unit: &usize| {
            let class = |colours: &Vec<Colour>| {
                self.classes
                    .and_then(|(_, labels)| labels.code(unit))
                    .map_or(Colour::Grey, |class| colours[class])
            };
            Dot {
                at: [x[unit], y[unit]],
                label: self.scores.units().levels()[unit].clone(),
                colour: colours.as_ref().map_or(Colour::Blue, class),
                size: 1.0,
            }
        };
        plot.dots(units.iter().map(dot).collect()).with_key(key)
    }

    fn dot_is(&self) -> String {
        match (self.scores.has_niches(), self.scores.units().levels().len() > MOST_POINTS) {
            (true, true) => format!(
                "A dot is a niche's mean z-score, and at most {MOST_POINTS} are shown; r is over all, on all slides together."
            ),
            (true, false) => {
                "A dot is a niche's mean z-score; r is over all slides together.".into()
            }
            (false, _) => {
                "A dot is a sample's mean z-score, and shows its name under the pointer.".into()
            }
        }
    }
}

/// Each member's mean scores against those of the others.
pub fn components(scored: &impl Scored, program: &Program) -> Result<Figure, Error> {
    components_by(scored, program, None)
}

/// The same, with the samples coloured by their classes.
pub fn components_by(
    scored: &impl Scored,
    program: &Program,
    classes: Option<Classes<'_>>,
) -> Result<Figure, Error> {
    let all = Means::new(scored.scores(), program, classes)?;
    let mut plots = Vec::new();
    for (own, name) in
        all.types.iter().enumerate().take(if all.types.len() == 2 { 1 } else { usize::MAX })
    {
        let of_others = |unit: usize| {
            let others = all
                .means
                .iter()
                .enumerate()
                .filter(|&(other, _)| other != own)
                .map(|(_, means)| means[unit]);
            stats::mean(&Vec::from_iter(others.filter(|mean| !mean.is_nan())))
        };
        let other = if all.types.len() == 2 { all.types[1] } else { "The other types" };
        plots.push(all.scatter(
            [name, other],
            &all.means[own],
            &Vec::from_iter((0..all.means[own].len()).map(of_others)),
        ));
    }
    let caption =
        format!("{} in each cell type against the other members. {}", program.name, all.dot_is());
    Ok(Figure::panels(&plots).named(format!("{}-components", program.name), caption))
}

/// The paper's pair plot: each of the first six members against each other.
pub fn pairs(
    scored: &impl Scored,
    program: &Program,
    classes: Option<Classes<'_>>,
) -> Result<Figure, Error> {
    let all = Means::new(scored.scores(), program, classes)?;
    let shown = all.types.len().min(MOST_PAIRED);
    let mut plots = Vec::new();
    for first in 0..shown {
        for second in first + 1..shown {
            plots.push(all.scatter(
                [all.types[first], all.types[second]],
                &all.means[first],
                &all.means[second],
            ));
        }
    }
    let caption = format!(
        "{} in each pair among {shown} of its {} cell types. {}",
        program.name,
        all.types.len(),
        all.dot_is()
    );
    Ok(Figure::panels(&plots).named(format!("{}-pairs", program.name), caption))
}

/// Each member's mean scores by a column of the input. `None` if it has over 40 classes.
pub fn phenotype(
    scored: &impl Scored,
    program: &Program,
    name: &str,
    column: &Column,
) -> Result<Option<Figure>, Error> {
    phenotype_in_donors(scored, program, name, column, None)
}

/// The same, with lines that join the samples of a donor. `donors` has each sample's.
pub fn phenotype_in_donors(
    scored: &impl Scored,
    program: &Program,
    name: &str,
    column: &Column,
    donors: Option<&Factor>,
) -> Result<Option<Figure>, Error> {
    scored.check_rows("values of the phenotype", column.len())?;
    let scores = scored.scores();
    let column = column.select(scores.rows());
    let classes: Vec<String> = match &column {
        Column::Categorical(labels) => {
            labels.classes().into_iter().map(|class| labels.levels()[class].clone()).collect()
        }
        Column::Numeric(_) => Vec::new(),
    };
    if classes.len() > MOST_CLASSES {
        return Ok(None);
    }
    let place = |cell: usize| match &column {
        Column::Numeric(values) => values[cell],
        Column::Categorical(labels) => classes
            .iter()
            .position(|class| labels.label(cell) == Some(class))
            .map_or(f64::NAN, |at| at as f64),
    };
    let values = scores.standardised(&program.name)?;
    let mut plots = Vec::new();
    for cell_type in members(scores, program) {
        let code = scores.cell_types().position(cell_type);
        let mut sums = BTreeMap::<(usize, u64), [f64; 2]>::new();
        for (cell, sample) in scores.samples().codes().flatten().enumerate() {
            if scores.cell_types().code(cell) == code && column.is_present(cell) {
                let [sum, count] = sums.entry((sample, place(cell).to_bits())).or_default();
                *sum += values[cell];
                *count += 1.0;
            }
        }
        let means: Vec<(usize, [f64; 2])> = sums
            .into_iter()
            .map(|((sample, x), [sum, count])| (sample, [f64::from_bits(x), sum / count]))
            .collect();
        plots.push(by_value(
            Plot::new(cell_type, name, "Mean score (z)"),
            scores,
            &means,
            &classes,
            donors,
        ));
    }
    let mut caption = format!("{} by {name}. A dot is the mean of a sample's cells.", program.name);
    if donors.is_some_and(|donors| donors.levels().len() < donors.len()) {
        caption += " Faint lines join a donor's samples.";
    }
    if !classes.is_empty() {
        caption += " Black lines are medians.";
    }
    Ok(Some(Figure::panels(&plots).named(format!("{}-phenotype", program.name), caption)))
}

/// Draws each sample's value and mean score. With classes, the value is a class's position.
fn by_value(
    mut plot: Plot,
    scores: &Scores,
    means: &[(usize, [f64; 2])],
    classes: &[String],
    donors: Option<&Factor>,
) -> Plot {
    let mut dots = Vec::new();
    let mut by_donor = BTreeMap::<usize, Vec<[f64; 2]>>::new();
    for &(sample, [x, y]) in means {
        let donor = donors.and_then(|donors| donors.code(sample));
        // Steps of the golden ratio spread the dots evenly, without a seed.
        let spread = if classes.is_empty() {
            0.0
        } else {
            0.4 * ((0.5 + 0.618_034 * sample as f64).fract() - 0.5)
        };
        let colour = if (1..=Colour::CLASSES.len()).contains(&classes.len()) {
            Colour::CLASSES[x as usize]
        } else {
            Colour::Blue
        };
        dots.push(Dot {
            at: [x + spread, y],
            label: scores.samples().levels()[sample].clone(),
            colour,
            size: 1.0,
        });
        donor
            .into_iter()
            .for_each(|donor| by_donor.entry(donor).or_default().push([x + spread, y]));
    }
    for points in by_donor.values_mut().filter(|points| points.len() > 1).take(100) {
        points.sort_by(|a, b| a[0].total_cmp(&b[0]));
        plot = plot.join(points);
    }
    for class in (0..classes.len()).map(|class| class as f64) {
        let median = stats::quantile(
            &mut Vec::from_iter(
                means.iter().filter(|mean| mean.1[0] == class).map(|mean| mean.1[1]),
            ),
            0.5,
        );
        plot = plot.line(&[[class - 0.35, median], [class + 0.35, median]], Colour::Black);
    }
    plot.dots(dots).with_categories(classes)
}

/// The paper's split violins: the cells' scores in each member, by a column of the input. `None` unless it has two classes.
pub fn violins(
    scored: &impl Scored,
    program: &Program,
    name: &str,
    column: &Column,
) -> Result<Option<Figure>, Error> {
    scored.check_rows("values of the phenotype", column.len())?;
    let scores = scored.scores();
    let Column::Categorical(labels) = column.select(scores.rows()) else { return Ok(None) };
    let Some((key, colours)) = colours((name, &labels)).filter(|_| labels.levels().len() == 2)
    else {
        return Ok(None);
    };
    let values = scores.standardised(&program.name)?;
    let types: Vec<String> = members(scores, program).into_iter().map(String::from).collect();
    let mut plot = Plot::new("", "", "Score (z)").with_categories(&types).with_key(Some(key));
    for (at, cell_type) in types.iter().enumerate() {
        let code = scores.cell_types().position(cell_type);
        for (class, reach) in labels.classes().into_iter().zip([-0.42, 0.42]) {
            let own = (0..values.len()).filter(|&cell| {
                scores.cell_types().code(cell) == code && labels.code(cell) == Some(class)
            });
            plot = plot.violin(
                at as f64,
                reach,
                &Vec::from_iter(own.map(|cell| values[cell])),
                colours[class],
            );
        }
    }
    let caption = format!(
        "The cells' scores in {} by {name}, with their medians. The test counts samples, not cells.",
        program.name
    );
    Ok(Some(Figure::panels(&[plot]).named(format!("{}-violins", program.name), caption)))
}
