//! A DIISCO fit in plain words.

use mcp_core::{Table, Value};
use mcp_plot::{Figure, Page, rounded};

use super::{Error, Network, Note, Results, Scale, figures};

const MOST_ROWS: usize = 15;
const MOST_PAIRS: usize = 3;

impl Results<'_> {
    /// What was found, how strong the evidence is and what was left out, with every figure.
    pub fn report(&self) -> Result<Page, Error> {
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
                std::iter::once(format!("The seed is {}.", self.pipeline.settings.seed.0))
                    .chain(network.notes().iter().map(ToString::to_string)),
            );
        }
        if let Some((signalling, prior)) = &self.signalling {
            page.heading("The prior");
            page.figure(&figures::prior(signalling, prior, self.pipeline.settings.threshold));
        }
        Ok(page)
    }

    fn findings(&self, page: &mut Page, network: &Network) {
        let (settings, edges) = (&self.pipeline.settings, network.ranked_edges());
        let (samples, rate) =
            (network.posterior().model().data().times().len(), rounded(100.0 * settings.fdr));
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
                "{called} of {} possible interactions are called, at a false discovery rate of {rate}%. A call says that two series are related, not which drives the other.",
                edges.len()
            ),
        };
        page.paragraph(&format!(
            "{found} The data are {samples} samples of {} cell types.",
            network.names().len()
        ));
        let is_grave =
            |note: &&Note| matches!(note, Note::NoTemporalSignal { .. } | Note::NotConverged);
        network.notes().iter().filter(is_grave).for_each(|note| page.warning(&note.to_string()));
        let unit = if settings.scale == Scale::None { "unit" } else { "standard deviation" };
        page.paragraph(&format!(
            "Each cell type is explained by the others, with effects W that change smoothly. An effect of -1 means that the target is one {unit} lower when the source is one higher. \
             These are {} edges, best evidence first:",
            if edges.len() > MOST_ROWS { format!("the first {MOST_ROWS}") } else { "all the".into() }
        ));
        let rows = edges.iter().take(MOST_ROWS).map(|edge| {
            let [mean, sd, p, q] =
                [edge.mean, edge.sd, edge.p_value, edge.q_value].map(Value::from);
            [(&edge.source).into(), (&edge.target).into(), mean, sd, p, q, edge.called.into()]
        });
        page.table(&Table::from_rows(
            "",
            ["Source", "Target", "Mean effect", "SD", "p", "Adjusted p", "Called"],
            rows,
        ));
    }

    fn figures(&self, network: &Network) -> Result<Vec<Figure>, Error> {
        let (settings, sampled) =
            (&self.pipeline.settings, network.posterior().model().data().times());
        let mut all = vec![figures::dynamics(network, &settings.time)?];
        if !network.edges().is_empty() {
            let at = settings.network_time.unwrap_or(sampled[sampled.len() / 2]);
            all.extend([
                figures::effects(network, &settings.time)?,
                figures::mean_effects(network),
                figures::network_at(network, at)?,
            ]);
        }
        for (signalling, _) in self.signalling.iter() {
            for (index, edge) in network.ranked_edges().into_iter().take(MOST_PAIRS).enumerate() {
                if let Some(best) = self
                    .pipeline
                    .rank_pairs(signalling, network, &edge.source, &edge.target)?
                    .first()
                {
                    let figure =
                        figures::pair(network, edge, signalling, best.pair, &settings.time)?;
                    all.push(figure.clone().named(format!("pair{}", index + 1), figure.caption));
                }
            }
        }
        Ok(all)
    }
}
