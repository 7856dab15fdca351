//! A DIISCO fit in plain words.

pub mod figures;

use lr_prior::Signalling;
use mcp_core::{Prior, Table, Value};
use mcp_dynamics::{Error, GroupFit, Networks, Note, Rules, Scaling, gprn::Response, rank_pairs};
use mcp_plot::{Figure, Page, rounded};

const MOST_ROWS: usize = 15;
const MOST_PAIRS: usize = 3;

/// Everything that a report shows.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    /// The fit.
    pub fit: &'a Networks,
    /// Its rules.
    pub rules: &'a Rules,
    /// The ligand-receptor counts and the prior that they gave, if that is how it was built.
    pub signalling: Option<(&'a Signalling, &'a Prior)>,
    /// The label of the time axis.
    pub time: &'a str,
    /// The time at which to draw the network; by default four sampled times from first to last.
    pub network_time: Option<f64>,
}

impl Report<'_> {
    /// What was found, how strong the evidence is and what was left out, with every figure.
    pub fn page(&self) -> Result<Page, Error> {
        let mut page = Page::new("Interactions over time");
        for (index, network) in self.fit.networks().iter().enumerate() {
            let prefix = network.group().map_or(String::new(), |_| format!("group{}-", index + 1));
            network.group().iter().for_each(|group| page.heading(&format!("Group {group}")));
            page.list(network.opening());
            self.findings(&mut page, network);
            for figure in self.figures(network)? {
                page.figure(
                    &figure.clone().named(format!("{prefix}{}", figure.name), figure.caption),
                );
            }
            page.heading(
                &network.group().map_or("What was assumed and left out".into(), |group| {
                    format!("What was assumed and left out in {group}")
                }),
            );
            page.list(
                std::iter::once(format!("The seed is {}.", self.rules.network.seed.0))
                    .chain(network.notes().iter().map(ToString::to_string)),
            );
        }
        if let Some((signalling, prior)) = self.signalling {
            page.heading("The prior");
            page.figure(&figures::prior(signalling, prior, self.rules.threshold));
        }
        Ok(page)
    }

    fn findings(&self, page: &mut Page, network: &GroupFit) {
        let (settings, edges) = (&self.rules.network, network.ranked_edges());
        let (samples, rate) =
            (network.posterior().model().data().times().len(), rounded(100.0 * settings.fdr));
        let is_growth = network.response() == Response::Growth;
        let found = match edges.iter().filter(|edge| edge.called).count() {
            _ if settings.surrogates == 0 => {
                format!("The {} possible interactions were not tested.", edges.len())
            }
            0 => format!(
                "No interaction is called: at a false discovery rate of {rate}%, none of the {} possible ones stands out from what unrelated series give. \
                 That does not show that there is none; short series have little power. The effects below describe the data, and are not evidence.",
                edges.len()
            ),
            called => format!(
                "{called} of {} possible interactions are called, at a false discovery rate of {rate}%. {}",
                edges.len(),
                if is_growth {
                    "A call says that the source's level foretells the target's growth; an unmeasured cause can do that too."
                } else {
                    "A call says that two series are related, not which drives the other."
                }
            ),
        };
        page.paragraph(&format!(
            "{found} The data are {samples} {} of {} cell types. {}",
            if is_growth { "intervals between samples" } else { "samples" },
            network.names().len(),
            network.overview().join(" ")
        ));
        let is_grave = |note: &&Note| {
            matches!(
                note,
                Note::NoTemporalSignal { .. }
                    | Note::NotConverged
                    | Note::TooFewShares
                    | Note::FourShares
                    | Note::CallsBeyondTheNetwork { .. }
                    | Note::GrowthShowsMore { .. }
                    | Note::HyperparametersNotConverged
            )
        };
        network.notes().iter().filter(is_grave).for_each(|note| page.warning(&note.to_string()));
        let response = if is_growth { "the target's rate of growth" } else { "the target" };
        let unit = if self.rules.scale == Scaling::None { "unit" } else { "standard deviation" };
        page.paragraph(&format!(
            "Each cell type is explained by the others, with effects W that change smoothly. An effect of -1 means that {response} is one {unit} lower when the source is one higher. \
             These are {} edges, best evidence first:",
            if edges.len() > MOST_ROWS { format!("the first {MOST_ROWS}") } else { "all the".into() }
        ));
        let rows = edges.iter().take(MOST_ROWS).map(|edge| {
            let [mean, sd, p, q] =
                [edge.mean, edge.sd, edge.p_value, edge.q_value].map(Value::from);
            [
                (&edge.source).into(),
                (&edge.target).into(),
                mean,
                sd,
                edge.correlation.unwrap_or(f64::NAN).into(),
                p,
                q,
                edge.called.into(),
            ]
        });
        page.table(&Table::from_rows(
            "",
            ["Source", "Target", "Mean effect", "SD", "Correlation", "p", "Adjusted p", "Called"],
            rows,
        ));
    }

    fn figures(&self, network: &GroupFit) -> Result<Vec<Figure>, Error> {
        let sampled = network.posterior().model().data().times();
        let mut all = Vec::from_iter(figures::trajectories(network, self.time)?);
        all.push(figures::dynamics(network, self.time)?);
        if !network.edges().is_empty() {
            let sampled = mcp_dynamics::gprn::distinct(sampled);
            let times = mcp_dynamics::gprn::distinct(
                &[0, 1, 2, 3].map(|third| sampled[third * (sampled.len() - 1) / 3]),
            );
            all.extend([
                figures::effects(network, self.time)?,
                figures::mean_effects(network),
                match self.network_time {
                    Some(at) => figures::network_at(network, at)?,
                    None => figures::networks_at(network, &times)?,
                },
            ]);
        }
        for (signalling, _) in self.signalling.iter() {
            for (index, edge) in network.ranked_edges().into_iter().take(MOST_PAIRS).enumerate() {
                if let Some(best) =
                    rank_pairs(signalling, network, &edge.source, &edge.target)?.first()
                {
                    let figure = figures::pair(network, edge, signalling, best.pair, self.time)?;
                    all.push(figure.clone().named(format!("pair{}", index + 1), figure.caption));
                }
            }
        }
        Ok(all)
    }
}
