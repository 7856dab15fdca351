//! The figures of a DIISCO fit. Each has a name and a caption. `time` is the label of the time axis.

use mcp_plot::{Arrow, Colour, Dot, Figure, HeatMap, Plot, Snapshot};

use lr_prior::{LigandReceptor, Prior, Signalling};
use mcp_dynamics::{
    Curve, Error, GroupFit, Values,
    gprn::{Band, EdgeSummary, Network, Response},
};

use crate::curves::{time_plot, with_curve};

/// The effect, in standard deviations, below which the colours stay pale.
const LEAST_DARK: f64 = 1.0;
const MOST_SERIES: usize = 24;
const MOST_EFFECTS: usize = 12;
const MOST_ARROWS: usize = 25;

fn so_many(shown: usize, network: &Network) -> String {
    match network.edges().len() {
        all if shown < all => format!("{shown} of the {all} edges"),
        _ => "every edge".into(),
    }
}

/// The cell types, with numbered clusters in the order of their numbers.
fn in_order(network: &Network) -> Vec<String> {
    let mut names = network.names().to_vec();
    names.sort_by_key(|name| name.parse().unwrap_or(u64::MAX));
    names
}

fn with_band(plot: Plot, times: &[f64], band: &Band) -> Plot {
    let mut curve = Curve::default();
    curve.mean = band.mean.clone();
    (curve.lower, curve.upper) = band.intervals().unzip();
    with_curve(plot, times, &curve, Colour::Blue)
}

fn sampled(network: &Network) -> &[f64] {
    network.posterior().model().data().times()
}

fn effect_plot(network: &Network, edge: &EdgeSummary, time: &str) -> Result<Plot, Error> {
    let plot = time_plot(
        format!("{} → {}{}", edge.source, edge.target, if edge.called { " (called)" } else { "" }),
        time,
        "Effect W",
        sampled(network),
    );
    Ok(with_band(
        plot.mark_y(0.0, ""),
        network.times(),
        network.effect(&edge.source, &edge.target)?,
    ))
}

fn amount(network: &GroupFit) -> &'static str {
    match network.kind() {
        Values::Abundances => "Abundance",
        Values::Percentages => "Percent of cells",
        _ if network.whole().is_some() => "Share of cells",
        _ => "Cells",
    }
}

/// Dots whose areas follow the samples' cells, if each has a count.
fn sized(points: &[[f64; 2]], cells: &[f64]) -> Vec<Dot> {
    let usual = mcp_core::stats::mean(cells);
    let dot = |(sample, &at): (usize, &[f64; 2])| match cells.len() == points.len() {
        true => Dot {
            at,
            label: format!("{} cells", cells[sample]),
            colour: Colour::Black,
            size: cells[sample] / usual,
        },
        false => Dot { at, label: format!("time {}", at[0]), colour: Colour::Black, size: 1.0 },
    };
    points.iter().enumerate().map(dot).collect()
}

/// A panel for each of the first cell types, from its position.
fn by_type(
    network: &Network,
    plot: impl Fn(usize) -> Result<Plot, Error>,
    name: &str,
    caption: &str,
) -> Result<Figure, Error> {
    let names = network.names();
    let positions = in_order(network)
        .into_iter()
        .take(MOST_SERIES)
        .filter_map(|name| names.binary_search(&name).ok());
    let plots = positions.map(plot).collect::<Result<Vec<_>, _>>()?;
    let mut caption = caption.to_owned();
    if names.len() > MOST_SERIES {
        caption += &format!(" The first {MOST_SERIES} of {} types are shown.", names.len());
    }
    Ok(Figure::panels(&plots).named(name, caption))
}

/// Each cell type's own curve, with the data. A fit that was saved in format version 1 has none.
pub fn trajectories(network: &GroupFit, time: &str) -> Result<Option<Figure>, Error> {
    let Some(own) = network.trajectories() else { return Ok(None) };
    let plot = |position: usize| {
        let change = &own.changes()[position];
        let title = format!("{} (q = {})", change.cell_type, mcp_plot::rounded(change.q_value));
        let observed = own.observed(position);
        let plot = time_plot(
            title,
            time,
            amount(network),
            &Vec::from_iter(observed.iter().map(|point| point[0])),
        );
        Ok(with_curve(plot, own.times(), &own.curves()[position], Colour::Blue)
            .dots(sized(&observed, own.sizes())))
    };
    let caption = "The samples (dots, larger where more cells were counted), and each cell type's own curve with its 95% band. The adjusted p-value q is that of a change over time.";
    by_type(network, plot, "trajectories", caption).map(Some)
}

/// What the network predicts for each cell type, with the data.
pub fn dynamics(network: &GroupFit, time: &str) -> Result<Figure, Error> {
    let label = if network.response() == Response::Growth {
        "Growth per unit of time"
    } else {
        amount(network)
    };
    let predictions = network.predictions();
    let explained = network.explained();
    let plot = |position: usize| {
        let name = &network.names()[position];
        let title = format!("{name} (R² = {:.2})", explained[position]);
        let plot = with_curve(
            time_plot(title, time, label, sampled(network)),
            network.times(),
            &predictions[position],
            Colour::Blue,
        );
        Ok(plot.dots(sized(
            &network.observed(name)?,
            network.trajectories().map_or(&[], |own| own.sizes()),
        )))
    };
    let caption = "The samples (dots), and what the network predicts for each cell type from the others, with 95% bands that leave out sampling noise. Where R² is low, the network misses what moves that type.";
    by_type(network, plot, "dynamics", caption)
}

/// W(t) of the edges with the best evidence.
pub fn effects(network: &Network, time: &str) -> Result<Figure, Error> {
    let plots = network
        .ranked_edges()
        .into_iter()
        .take(MOST_EFFECTS)
        .map(|edge| effect_plot(network, edge, time))
        .collect::<Result<Vec<_>, _>>()?;
    let caption = format!(
        "Effects over time with 95% bands, for {}, best evidence first. A band that excludes zero is not itself evidence of an interaction.",
        so_many(plots.len(), network)
    );
    Ok(Figure::panels(&plots).named("effects", caption))
}

/// Each edge's effect, averaged over time.
pub fn mean_effects(network: &Network) -> Figure {
    let names = in_order(network);
    let mut map = HeatMap::new(names.clone(), ["Source", "Target", "Mean effect W"]);
    // Effects in the user's own units have no natural size.
    if network.parts().units.iter().any(|&units| units != (0.0, 1.0)) {
        map.cover(LEAST_DARK);
    }
    let edges = std::collections::HashMap::<_, _>::from_iter(
        network.edges().iter().map(|edge| ((&edge.source, &edge.target), edge)),
    );
    for target in &names {
        let row = Vec::from_iter(names.iter().map(|source| edges.get(&(source, target))));
        map.row(
            "",
            target,
            &Vec::from_iter(row.iter().map(|edge| edge.map_or(f64::NAN, |edge| edge.mean))),
        );
        (0..row.len())
            .filter(|&source| row[source].is_some_and(|edge| edge.called))
            .for_each(|source| map.dot(source));
    }
    map.figure().named("mean-effects", "The effect of each source on each target, averaged over time. A dot marks a called edge; a blank square is an edge that the model does not have.")
}

/// The strongest effects at one time.
pub fn network_at(network: &Network, at: f64) -> Result<Figure, Error> {
    let arrows = network.edges().iter().zip(network.effects_at(at)?).map(|(edge, effect)| Arrow {
        source: edge.source.clone(),
        target: edge.target.clone(),
        effect,
        is_solid: edge.called,
    });
    let mut arrows: Vec<_> = arrows.collect();
    arrows.sort_by(|a, b| {
        b.is_solid.cmp(&a.is_solid).then(b.effect.abs().total_cmp(&a.effect.abs()))
    });
    arrows.truncate(MOST_ARROWS);
    let is_inside = network.times().iter().any(|&time| time <= at)
        && network.times().iter().any(|&time| time >= at);
    let caution = if is_inside {
        ""
    } else {
        " That time lies outside the data, so the effects are extrapolated."
    };
    let caption = format!(
        "The network at time {at}, with {}. Called edges and strong ones come first.{caution}",
        so_many(arrows.len(), network)
    );
    Ok(Figure::network(&arrows, ["called", "not called"]).named("network", caption))
}

/// The edges with the best evidence at several times, with each type's node sized by its abundance.
pub fn networks_at(network: &GroupFit, times: &[f64]) -> Result<Figure, Error> {
    let shown: Vec<&EdgeSummary> = network.ranked_edges().into_iter().take(MOST_ARROWS).collect();
    let amounts = network.trajectories().map(|own| own.at(times)).transpose()?.unwrap_or_default();
    let largest = amounts.iter().flat_map(|curve| &curve.mean).copied().fold(0.0, f64::max);
    let mut snapshots = Vec::new();
    for (at, &time) in times.iter().enumerate() {
        let effects = network
            .edges()
            .iter()
            .zip(network.effects_at(time)?)
            .filter(|(edge, _)| shown.iter().any(|&own| std::ptr::eq(own, *edge)));
        let arrow = |(edge, effect): (&EdgeSummary, f64)| Arrow {
            source: edge.source.clone(),
            target: edge.target.clone(),
            effect,
            is_solid: edge.called,
        };
        let sizes = network
            .names()
            .iter()
            .zip(&amounts)
            .map(|(name, curve)| (name.clone(), curve.mean[at] / largest));
        snapshots.push(Snapshot {
            title: format!("Time {time}"),
            arrows: effects.map(arrow).collect(),
            sizes: sizes.collect(),
        });
    }
    let caption = format!(
        "The network over time, with {}, best evidence first. A node's area is the type's abundance.",
        so_many(shown.len(), network)
    );
    Ok(Figure::networks(&snapshots, ["called", "not called"]).named("network", caption))
}

/// The edges' counts of pairs, with the threshold that made the prior; by default the knee.
pub fn prior(signalling: &Signalling, prior: &Prior, threshold: Option<f64>) -> Figure {
    let (level, mut counts) =
        (threshold.unwrap_or_else(|| signalling.knee()), Vec::from_iter(signalling.counts()));
    counts.sort_by(|a, b| b.2.total_cmp(&a.2));
    let [allowed, others] = [true, false].map(|is_allowed| {
        let edges = counts
            .iter()
            .zip(1u32..)
            .filter(|((source, target, _), _)| prior.allows(source, target) == is_allowed);
        Vec::from_iter(edges.map(|(edge, rank)| [rank.into(), edge.2]))
    });
    let plot = Plot::new("The prior", "Edge, by rank", "Active pairs per time")
        .points(&others, Colour::Grey)
        .points(&allowed, Colour::Blue);
    let caption = format!(
        "Ligand-receptor pairs that are active on each edge. The {} edges in blue were allowed, and the {} in grey were not.",
        allowed.len(),
        others.len()
    );
    Figure::panels(&[plot.mark_y(level, if threshold.is_some() { "threshold" } else { "knee" })])
        .named("prior", caption)
}

/// An edge's W(t), beside a ligand in its source and a receptor in its target.
pub fn pair(
    network: &Network,
    edge: &EdgeSummary,
    signalling: &Signalling,
    pair: &LigandReceptor,
    time: &str,
) -> Result<Figure, Error> {
    let [ligand, receptor] = [
        (&pair.ligand, &edge.source, Colour::Vermilion),
        (&pair.receptor, &edge.target, Colour::Green),
    ]
    .map(|(genes, cell_type, colour)| {
        let points = signalling.expression(cell_type, genes);
        Plot::new(format!("{} in {cell_type}", genes.join("+")), time, "Mean expression")
            .line(&points, colour)
            .points(&points, colour)
    });
    let caption = "An effect, beside the ligand and the receptor whose expression follows it best. The pair was picked from many, so this is a lead and not a test.";
    Ok(Figure::panels(&[effect_plot(network, edge, time)?, ligand, receptor])
        .named("pair", caption))
}
