//! Fitted networks as tables and in words.

use std::fmt;

use mcp_core::{Table, Value, stats};

use gprn_vi::{Diagnostics, EdgeSummary};

use crate::{Curve, GroupFit};

const CURVES: [&str; 5] = ["time", "cell_type", "mean", "lower", "upper"];

/// The networks of all groups, or the only one. It displays as a summary in words.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Networks(Vec<GroupFit>);

impl FromIterator<GroupFit> for Networks {
    fn from_iter<I: IntoIterator<Item = GroupFit>>(networks: I) -> Self {
        Self(Vec::from_iter(networks))
    }
}

impl Networks {
    /// The networks, in the order of their groups' names.
    pub fn networks(&self) -> &[GroupFit] {
        &self.0
    }

    /// The network of a group.
    pub fn group(&self, name: &str) -> Result<&GroupFit, mcp_core::Error> {
        let unknown =
            || mcp_core::Error::unknown("group", name, self.0.iter().filter_map(GroupFit::group));
        self.0.iter().find(|network| network.group() == Some(name)).ok_or_else(unknown)
    }

    /// The network, if there is exactly one.
    pub fn only(&self) -> Result<&GroupFit, mcp_core::Error> {
        mcp_core::Error::check_length("the list of groups", self.0.len(), 1).map(|()| &self.0[0])
    }

    fn pairs(&self) -> impl Iterator<Item = (&GroupFit, &GroupFit)> {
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
        rows: impl Fn(&'a GroupFit) -> R,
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

    /// The tables `interactions`, `edges`, `dynamics` and `notes`, `comparison` if there are groups, and
    /// `trajectories` and `changes`.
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
        let of_network = move |network: &'a GroupFit| {
            network.edges().iter().zip(&network.parts().effects).map(move |(edge, band)| {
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
        let notes = self.table("notes", ["note"], |network| {
            let notes = network.notes().iter().map(ToString::to_string);
            network.opening().into_iter().chain(notes).map(|note| [note.into()])
        });
        let mut all = vec![self.edges(), self.dynamics(), notes];
        if self.0.len() > 1 {
            all.push(self.comparison());
        }
        if self.0.iter().all(|network| network.trajectories().is_some()) {
            all.extend([self.trajectories(), self.changes()]);
        }
        all
    }

    fn edges(&self) -> Table<'_> {
        self.table(
            "edges",
            ["source", "target", "mean", "p_value", "called", "q_value", "sd", "correlation"],
            |network| {
                network.edges().iter().map(|edge| {
                    let [mean, p_value, q_value, sd] =
                        [edge.mean, edge.p_value, edge.q_value, edge.sd].map(Value::from);
                    [
                        (&edge.source).into(),
                        (&edge.target).into(),
                        mean,
                        p_value,
                        edge.called.into(),
                        q_value,
                        sd,
                        edge.correlation.unwrap_or(f64::NAN).into(),
                    ]
                })
            },
        )
    }

    fn dynamics(&self) -> Table<'_> {
        self.table("dynamics", CURVES, |network| {
            curve_rows(network.names(), network.times(), &network.predictions()).into_iter()
        })
    }

    fn trajectories(&self) -> Table<'_> {
        self.table("trajectories", CURVES, |network| {
            network
                .trajectories()
                .into_iter()
                .flat_map(|own| curve_rows(network.names(), own.times(), own.curves()))
        })
    }

    fn changes(&self) -> Table<'_> {
        let header =
            ["cell_type", "p_value", "q_value", "groups_p_value", "groups_q_value", "network_r2"];
        self.table("changes", header, |network| {
            let changes = network.trajectories().into_iter().flat_map(|own| own.changes());
            changes.zip(network.explained()).map(|(change, explained)| {
                let [groups_p, groups_q] = change.between_groups.unwrap_or([f64::NAN; 2]);
                [
                    (&change.cell_type).into(),
                    change.p_value.into(),
                    change.q_value.into(),
                    groups_p.into(),
                    groups_q.into(),
                    explained.into(),
                ]
            })
        })
    }

    fn comparison(&self) -> Table<'_> {
        let mut rows = Vec::new();
        for (first, second) in self.pairs() {
            for (a, b) in first.shared_edges(second) {
                let difference = a.mean - b.mean;
                let sd = a.sd.hypot(b.sd);
                let [group, other] =
                    [first, second].map(|network| network.group().unwrap_or_default().into());
                let positive = stats::normal_tail(-difference / sd);
                rows.push([
                    group,
                    other,
                    (&a.source).into(),
                    (&a.target).into(),
                    difference.into(),
                    sd.into(),
                    positive.into(),
                ]);
            }
        }
        let header = [
            "group",
            "other_group",
            "source",
            "target",
            "difference",
            "sd",
            "probability_positive",
        ];
        Table::from_rows("comparison", header, rows)
    }
}

fn curve_rows<'a>(names: &'a [String], times: &[f64], curves: &[Curve]) -> Vec<[Value<'a>; 5]> {
    let mut rows = Vec::new();
    for (name, curve) in names.iter().zip(curves) {
        for (at, &time) in times.iter().enumerate() {
            rows.push([
                time.into(),
                name.into(),
                curve.mean[at].into(),
                curve.lower[at].into(),
                curve.upper[at].into(),
            ]);
        }
    }
    rows
}

impl GroupFit {
    /// How many types change and differ between groups, and how well the network fits, in sentences.
    pub fn overview(&self) -> Vec<String> {
        let mut all = Vec::new();
        if let Some(own) = self.trajectories() {
            let types = own.changes().len();
            let changing = own.changes().iter().filter(|change| change.q_value <= 0.05).count();
            all.push(format!(
                "{changing} of {types} types change over time, at a false discovery rate of 5%."
            ));
            let between: Vec<[f64; 2]> =
                own.changes().iter().filter_map(|change| change.between_groups).collect();
            if !between.is_empty() {
                all.push(format!(
                    "{} differ between the groups.",
                    between.iter().filter(|[_, q_value]| *q_value <= 0.05).count()
                ));
            }
        }
        let mut explained = self.explained();
        let worst = stats::order(&explained)[0];
        let least = 100.0 * explained[worst];
        all.push(format!(
            "The network accounts for {:.0}% of the median type's variance, and least for {:?}, at {least:.0}%.",
            100.0 * stats::quantile(&mut explained, 0.5),
            self.names()[worst],
        ));
        all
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

impl fmt::Display for GroupFit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 10;
        writeln!(f, "{}\n", self.opening().join("\n"))?;
        let samples = self.posterior().model().data().times().len();
        writeln!(
            f,
            "{samples} {} of {} from these {} series: {}.",
            if self.response() == gprn_vi::Response::Growth {
                "intervals between samples"
            } else {
                "samples"
            },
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
        writeln!(f, "{}", self.overview().join(" "))?;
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
        for EdgeSummary {
            source, target, mean, sd, p_value, q_value, called, correlation, ..
        } in edges.iter().take(SHOWN)
        {
            writeln!(
                f,
                "  {source} -> {target}: mean effect {mean:.2} (sd {sd:.2}){}, p = {p_value:.3}, adjusted {q_value:.2}{}",
                correlation.map_or(String::new(), |value| format!(", correlation {value:.2}")),
                if *called { ", called" } else { "" }
            )?;
        }
        if edges.len() > SHOWN {
            writeln!(f, "  and {} more", edges.len() - SHOWN)?;
        }
        self.notes().iter().try_for_each(|note| writeln!(f, "{note}"))
    }
}
