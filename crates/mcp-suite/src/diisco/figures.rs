//! The figures of a DIISCO fit. Each has a name and a caption. `time` is the label of the time axis.

use mcp_plot::{Arrow, Colour, Figure, HeatMap, Plot, rounded};

use super::{Band, EdgeSummary, Error, LigandReceptor, Network, Signalling, Values};

const MOST_SERIES: usize = 24;
const MOST_EFFECTS: usize = 12;
const MOST_ARROWS: usize = 25;

fn with_band(plot: Plot, times: &[f64], band: &Band, clip: impl Fn(f64) -> f64) -> Plot {
    let edges = Vec::from_iter(
        times
            .iter()
            .zip(band.intervals())
            .map(|(&time, (low, high))| [time, clip(low), clip(high)]),
    );
    plot.band(&edges, Colour::Blue).line(
        &Vec::from_iter(times.iter().zip(&band.mean).map(|(&time, &mean)| [time, clip(mean)])),
        Colour::Blue,
    )
}

fn effect_plot(network: &Network, edge: &EdgeSummary, time: &str) -> Result<Plot, Error> {
    let plot = Plot::new(
        format!("{} → {}{}", edge.source, edge.target, if edge.called { " (called)" } else { "" }),
        time,
        "Effect W",
    );
    Ok(with_band(
        plot.mark_y(0.0, ""),
        network.times(),
        network.effect(&edge.source, &edge.target)?,
        |value| value,
    ))
}

/// What the network predicts for each cell type, with the data.
pub fn dynamics(network: &Network, time: &str) -> Result<Figure, Error> {
    let amount = match network.kind() {
        Values::Abundances => "Abundance",
        Values::Percentages => "Percent of cells",
        _ if network.clip(2.0) < 2.0 => "Share of cells",
        _ => "Cells",
    };
    let plots = network.names().iter().take(MOST_SERIES).map(|name| {
        let plot = with_band(
            Plot::new(name, time, amount),
            network.times(),
            network.dynamics(name)?,
            |value| network.clip(value),
        );
        Ok(plot.points(&network.observed(name)?, Colour::Black))
    });
    let rest = if network.names().len() > MOST_SERIES {
        format!(" The first {MOST_SERIES} of {} types are shown.", network.names().len())
    } else {
        String::new()
    };
    let caption = format!(
        "The samples (dots), and what the network predicts for each cell type from the others, with 95% bands that leave out sampling noise.{rest}"
    );
    Ok(Figure::panels(&plots.collect::<Result<Vec<_>, Error>>()?).named("dynamics", caption))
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
        "Effects over time with 95% bands, for {} of {} edges, best evidence first. A band that excludes zero is not itself evidence of an interaction.",
        plots.len(),
        network.edges().len()
    );
    Ok(Figure::panels(&plots).named("effects", caption))
}

/// Each edge's effect, averaged over time.
pub fn mean_effects(network: &Network) -> Figure {
    let mut map = HeatMap::new(network.names().to_vec(), ["Source", "Target", "Mean effect W"]);
    for (target, edges) in network
        .names()
        .iter()
        .map(|name| (name, network.edges().iter().filter(move |edge| edge.target == *name)))
    {
        let (mut means, mut called) = (vec![f64::NAN; network.names().len()], Vec::new());
        for (edge, source) in
            edges.filter_map(|edge| Some((edge, network.names().binary_search(&edge.source).ok()?)))
        {
            means[source] = edge.mean;
            called.extend(edge.called.then_some(source));
        }
        map.row("", target, &means);
        called.into_iter().for_each(|source| map.dot(source));
    }
    map.figure().named("mean-effects", "The effect of each source on each target, averaged over time. A dot marks a called edge; white edges were not in the model.")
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
    let caption = format!(
        "The network at time {}: {} of {} edges, the called and then the strongest.",
        rounded(at),
        arrows.len(),
        network.edges().len()
    );
    Ok(Figure::network(&arrows, ["called", "not called"]).named("network", caption))
}

/// The edges' counts of pairs, with the threshold that made the prior; by default the knee.
pub fn prior(signalling: &Signalling, threshold: Option<f64>) -> Figure {
    let (level, mut counts) = (
        threshold.unwrap_or_else(|| signalling.knee()),
        Vec::from_iter(signalling.counts().map(|(_, _, count)| count)),
    );
    counts.sort_by(|a, b| b.total_cmp(a));
    let (allowed, others): (Vec<_>, Vec<_>) = counts
        .into_iter()
        .zip(1u32..)
        .map(|(count, rank)| [rank.into(), count])
        .partition(|&[_, count]| count >= level && count > 0.0);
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
