//! Fitted networks as tables and in words.

use std::fmt;

use mcp_core::{Table, Value, stats};

use crate::{Diagnostics, EdgeSummary, Network};

/// The networks of all groups, or the only one. It displays as a summary in words.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Networks(Vec<Network>);

impl FromIterator<Network> for Networks {
    fn from_iter<I: IntoIterator<Item = Network>>(networks: I) -> Self {
        Self(Vec::from_iter(networks))
    }
}

impl Networks {
    /// The networks, in the order of their groups' names.
    pub fn networks(&self) -> &[Network] {
        &self.0
    }

    /// The network of a group.
    pub fn group(&self, name: &str) -> Result<&Network, mcp_core::Error> {
        let unknown =
            || mcp_core::Error::unknown("group", name, self.0.iter().filter_map(Network::group));
        self.0.iter().find(|network| network.group() == Some(name)).ok_or_else(unknown)
    }

    /// The network, if there is exactly one.
    pub fn only(&self) -> Result<&Network, mcp_core::Error> {
        mcp_core::Error::check_length("the list of groups", self.0.len(), 1).map(|()| &self.0[0])
    }

    fn pairs(&self) -> impl Iterator<Item = (&Network, &Network)> {
        self.0
            .iter()
            .enumerate()
            .flat_map(|(at, first)| self.0[at + 1..].iter().map(move |second| (first, second)))
    }

    /// A table with each network's rows, and a last column `group` if there are groups.
    fn table<'a, const N: usize, R: Iterator<Item = [Value<'a>; N]>>(
        &'a self,
        name: &str,
        header: [&str; N],
        rows: impl Fn(&'a Network) -> R,
    ) -> Table<'a> {
        let table = Table::from_rows(name, header, self.0.iter().flat_map(&rows));
        if self.0.iter().all(|network| network.group().is_none()) {
            return table;
        }
        table.with_column(
            "group",
            self.0.iter().flat_map(|network| {
                rows(network).map(|_| network.group().unwrap_or_default().into())
            }),
        )
    }

    /// The tables `interactions`, `edges`, `dynamics` and `notes`, and `comparison` if there are groups. Shares
    /// and their intervals are clipped to their possible range.
    pub fn tables(&self) -> Vec<Table<'_>> {
        let interactions = Table::joined(self.interactions());
        interactions.into_iter().chain(self.small_tables()).collect()
    }

    /// The table `interactions` in parts, the first without rows and then one for each edge. It has
    /// edges x times rows, which may be too many to hold at once.
    pub fn interactions<'a>(&'a self) -> impl Iterator<Item = Table<'a>> {
        let has_groups = self.0.iter().any(|network| network.group().is_some());
        let part = move |rows: Vec<_>, group: Option<&'a str>| {
            let table = Table::from_rows(
                "interactions",
                ["time", "source", "target", "mean", "sd", "lower", "upper"],
                rows,
            );
            match has_groups {
                true => {
                    table.with_column("group", std::iter::repeat(group.unwrap_or_default().into()))
                }
                false => table,
            }
        };
        let of_network = move |network: &'a Network| {
            network.edges().iter().zip(&network.0.effects).map(move |(edge, band)| {
                let rows = band.intervals().enumerate().map(|(at, (lower, upper))| {
                    let [time, mean, sd, lower, upper] =
                        [network.times()[at], band.mean[at], band.sd[at], lower, upper]
                            .map(Value::from);
                    [time, (&edge.source).into(), (&edge.target).into(), mean, sd, lower, upper]
                });
                part(rows.collect(), network.group())
            })
        };
        std::iter::once(part(Vec::new(), None)).chain(self.0.iter().flat_map(of_network))
    }

    /// All the [tables](Self::tables) but `interactions`.
    pub fn small_tables(&self) -> Vec<Table<'_>> {
        let edges = self.table(
            "edges",
            ["source", "target", "mean", "p_value", "called", "q_value", "sd"],
            |network| {
                network.edges().iter().map(
                    |EdgeSummary { source, target, mean, sd, p_value, q_value, called }| {
                        [
                            source.into(),
                            target.into(),
                            (*mean).into(),
                            (*p_value).into(),
                            (*called).into(),
                            (*q_value).into(),
                            (*sd).into(),
                        ]
                    },
                )
            },
        );
        let dynamics =
            self.table("dynamics", ["time", "cell_type", "mean", "lower", "upper"], |network| {
                let clip = |value: f64| network.clip(value).into();
                network.names().iter().zip(&network.0.dynamics).flat_map(move |(name, band)| {
                    band.intervals().enumerate().map(move |(at, (lower, upper))| {
                        [
                            network.times()[at].into(),
                            name.into(),
                            clip(band.mean[at]),
                            clip(lower),
                            clip(upper),
                        ]
                    })
                })
            });
        let differences = self.pairs().flat_map(|(first, second)| {
            first.shared_edges(second).map(move |(a, b)| {
                let (difference, sd) = (a.mean - b.mean, a.sd.hypot(b.sd));
                let [first, second] =
                    [first, second].map(|network| network.group().unwrap_or_default().into());
                [
                    first,
                    second,
                    (&a.source).into(),
                    (&a.target).into(),
                    difference.into(),
                    sd.into(),
                    stats::normal_tail(-difference / sd).into(),
                ]
            })
        });
        let comparison = Table::from_rows(
            "comparison",
            [
                "group",
                "other_group",
                "source",
                "target",
                "difference",
                "sd",
                "probability_positive",
            ],
            differences,
        );
        let notes = self.table("notes", ["note"], |network| {
            network
                .opening()
                .into_iter()
                .chain(network.notes().iter().map(ToString::to_string))
                .map(|note| [note.into()])
        });
        [edges, dynamics, notes]
            .into_iter()
            .chain((self.0.len() > 1).then_some(comparison))
            .collect()
    }
}

impl fmt::Display for Networks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for network in &self.0 {
            network.group().map_or(Ok(()), |group| writeln!(f, "Group {group:?}"))?;
            writeln!(f, "{network}")?;
        }
        self.pairs().try_for_each(|(first, second)| {
            let (agreement, [first, second]) = (
                first.agreement(second),
                [first, second].map(|network| network.group().unwrap_or_default()),
            );
            writeln!(
                f,
                "The mean effects of {first:?} and {second:?} correlate {:.2} over {} edges.",
                agreement.pearson, agreement.edges
            )
        })
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 10;
        writeln!(f, "{}\n", self.opening().join("\n"))?;
        let samples = self.posterior().model().data().times().len();
        writeln!(
            f,
            "{samples} samples of {} from these {} series: {}.",
            self.kind(),
            self.names().len(),
            mcp_core::quoted(self.names())
        )?;
        if let Diagnostics::Sampler { r_hat, effective_draws } = self.posterior().diagnostics() {
            writeln!(
                f,
                "The sampler's largest R-hat is {r_hat:.2}, and its fewest effective draws {effective_draws:.0}."
            )?;
        }
        let edges = self.ranked_edges();
        match edges.iter().any(|edge| edge.p_value.is_nan()) {
            true => writeln!(f, "The {} edges were not tested.", edges.len())?,
            false => writeln!(
                f,
                "{} of {} edges are called against surrogate series.",
                edges.iter().filter(|edge| edge.called).count(),
                edges.len()
            )?,
        }
        for EdgeSummary { source, target, mean, sd, p_value, q_value, called, .. } in
            edges.iter().take(SHOWN)
        {
            writeln!(
                f,
                "  {source} -> {target}: mean effect {mean:.2} (sd {sd:.2}), p = {p_value:.3}, adjusted {q_value:.2}{}",
                if *called { ", called" } else { "" }
            )?;
        }
        if edges.len() > SHOWN {
            writeln!(f, "  and {} more", edges.len() - SHOWN)?;
        }
        self.notes().iter().try_for_each(|note| writeln!(f, "{note}"))
    }
}
