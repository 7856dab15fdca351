//! The samples: their cells, what their scores go with, and their course over time.

use mcp_core::stats;
use mcp_dynamics::ScoreCourse;
use mcp_plot::{Colour, Dot, Figure, HeatMap, Key, Plot};
use mcp_programs::{Correlate, Error, Program, SampleScores};

use super::{Classes, Scored, members};
use crate::curves::{time_plot, with_curve};

const MOST_COLUMNS: usize = 60;

/// Every program against everything that describes the samples. `None` if nothing does.
pub fn associations(survey: &[Correlate]) -> Option<Figure> {
    let (mut programs, mut columns) = (Vec::new(), Vec::new());
    for one in survey {
        for (known, name) in [(&mut programs, &one.program), (&mut columns, &one.column)] {
            if !known.contains(name) {
                known.push(name.clone());
            }
        }
    }
    let mut map = HeatMap::new(programs.clone(), ["Program", "", "Correlation"]);
    map.cover(1.0);
    for column in columns.iter().take(MOST_COLUMNS) {
        let row: Vec<Option<&Correlate>> = programs
            .iter()
            .map(|program| {
                survey.iter().find(|one| one.program == *program && one.column == *column)
            })
            .collect();
        let class = row.iter().flatten().find_map(|one| one.class.as_ref());
        let label = class.map_or(column.clone(), |class| format!("{column}: {class}"));
        let signed = |one: &Correlate| {
            one.variance_explained.sqrt() * if one.effect < 0.0 { -1.0 } else { 1.0 }
        };
        map.row("", &label, &Vec::from_iter(row.iter().map(|one| one.map_or(f64::NAN, signed))));
        (0..row.len())
            .filter(|&at| row[at].is_some_and(|one| one.q_value <= 0.05))
            .for_each(|at| map.dot(at));
    }
    let caption = "How each program's sample scores go with what is known of the samples. For a column of several classes the correlation has no sign, and is red. \
        A dot marks a false discovery rate of 5% over the whole map, in a test that allows for donors, batches and covariates; the colours do not.";
    (!survey.is_empty()).then(|| map.figure().named("associations", caption))
}

/// The cells of each type in each sample.
pub fn cells_per_sample(by_sample: &SampleScores) -> Figure {
    let mut dots = Vec::new();
    for (at, cells) in by_sample.cells().column_iter().enumerate() {
        for (sample, (name, count)) in by_sample.samples().iter().zip(&cells).enumerate() {
            let spread = 0.6 * ((0.5 + 0.618_034 * sample as f64).fract() - 0.5);
            dots.push(Dot {
                at: [at as f64 + spread, *count],
                label: format!("{name}: {count}"),
                colour: Colour::Blue,
                size: 1.0,
            });
        }
    }
    let plot = Plot::new("", "", "Cells in a sample")
        .with_categories(by_sample.cell_types())
        .mark_y(0.0, "")
        .dots(dots);
    Figure::panels(&[plot]).named(
        "cells",
        "The cells of each type. A dot is a sample, and shows its name under the pointer.",
    )
}

/// How well the samples' scores tell two classes apart, in all members together and in each. `None` unless there are two classes.
pub fn roc(
    scored: &impl Scored,
    program: &Program,
    (name, labels): Classes<'_>,
) -> Result<Option<Figure>, Error> {
    let [_, second] = labels.classes()[..] else { return Ok(None) };
    let by_sample = scored.scores().by_sample();
    let curve = |cell_type: Option<&str>| -> Result<_, Error> {
        let scores = by_sample.program(&program.name, cell_type)?;
        let known = (0..scores.len().min(labels.len()))
            .filter(|&sample| !scores[sample].is_nan() && labels.code(sample).is_some());
        let (scores, is_second): (Vec<f64>, Vec<bool>) =
            known.map(|sample| (scores[sample], labels.code(sample) == Some(second))).unzip();
        let positives = is_second.iter().filter(|&&is_second| is_second).count() as f64;
        let steps = [1.0 / (scores.len() as f64 - positives), 1.0 / positives];
        let (mut points, mut point) = (vec![[0.0; 2]], [0.0; 2]);
        for tied in stats::order(&scores).chunk_by(|&a, &b| scores[a] == scores[b]).rev() {
            tied.iter()
                .map(|&sample| usize::from(is_second[sample]))
                .for_each(|axis| point[axis] += steps[axis]);
            points.push(point);
        }
        Ok((points, stats::auroc(&scores, &is_second)))
    };
    let (together, auroc) = curve(None)?;
    let mut plot =
        Plot::new(format!("AUROC {auroc:.2}"), "False positive rate", "True positive rate")
            .line(&[[0.0; 2], [1.0; 2]], Colour::Grey);
    for cell_type in members(scored.scores(), program) {
        plot = plot.join(&curve(Some(cell_type))?.0);
    }
    let caption = format!(
        "How well a high score in {} picks out the samples whose {name} is {}: all members together in blue, and each alone in grey. Below the diagonal, a low score does.",
        program.name,
        labels.levels()[second]
    );
    Ok(Some(
        Figure::panels(&[plot.line(&together, Colour::Blue)])
            .named(format!("{}-roc", program.name), caption),
    ))
}

/// A program's sample scores over time, in each group if there are any. `time` labels the axis.
pub fn over_time(course: &ScoreCourse, time: &str) -> Figure {
    let sampled: Vec<f64> = course.together.observed(0).iter().map(|point| point[0]).collect();
    let mut plot = time_plot(&course.name, time, "Sample score", &sampled);
    let mut curves = vec![(&course.together, Colour::Blue)];
    if (1..=Colour::CLASSES.len()).contains(&course.groups.len()) {
        curves = course.groups.iter().map(|group| &group.1).zip(Colour::CLASSES).collect();
        plot = plot.with_key(Some(Key {
            name: "Group".into(),
            classes: course
                .groups
                .iter()
                .map(|group| group.0.clone())
                .zip(Colour::CLASSES)
                .collect(),
        }));
    }
    for (own, colour) in curves {
        plot = with_curve(plot, own.times(), &own.curves()[0], colour)
            .points(&own.observed(0), colour);
    }
    let caption = format!(
        "{} over time, with the 95% band of the curve that the donors have in common. A dot is a sample.",
        course.name
    );
    Figure::panels(&[plot]).named(format!("{}-time", course.name), caption)
}
