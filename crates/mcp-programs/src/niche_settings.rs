use mcp_core::{Cells, Error, nalgebra::DMatrix};
use mcp_spatial::{CellCount, Diameter, NearestPairs, NicheBuilder};
use serde::{Deserialize, Serialize};

/// The settings' table `[niches]`: the units are niches within each sample, which is a slide.
///
/// Give one of `diameter`, `cells` and `max_distance`. Lengths are in the unit of the coordinates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct NicheSettings {
    /// Square or cubic patches that are this far across.
    pub diameter: Option<f64>,
    /// Patches of about this many of the analysed cells.
    pub cells: Option<usize>,
    /// Each cell with its nearest neighbour of another type, up to this distance.
    pub max_distance: Option<f64>,
    /// One embedding, or two or three columns. By default the embedding `spatial` or `X_spatial`,
    /// else the columns `x`, `y` and, if there is one, `z`.
    pub coordinates: Vec<String>,
}

impl NicheSettings {
    /// Where coordinates are looked for by default, before the columns `x`, `y` and `z`.
    pub const USUAL_EMBEDDINGS: [&str; 2] = ["spatial", "X_spatial"];

    /// Patches that are this far across.
    pub fn diameter(diameter: f64) -> Self {
        Self { diameter: Some(diameter), ..Self::default() }
    }

    /// Checks the sizes. No size at all is allowed here, as a builder of the user's own may follow.
    pub fn check(&self) -> Result<(), Error> {
        for (name, length) in [("diameter", self.diameter), ("max_distance", self.max_distance)] {
            length.map_or(Ok(()), |length| {
                Error::check_setting(
                    name,
                    length,
                    length > 0.0 && length.is_finite(),
                    "a positive length",
                )
            })?;
        }
        let has_size = self.diameter.or(self.max_distance).is_some() || self.cells.is_some();
        if has_size { self.builder().map(drop) } else { Ok(()) }
    }

    /// What makes niches of this size.
    pub fn builder(&self) -> Result<Box<dyn NicheBuilder>, Error> {
        match (self.diameter, self.cells, self.max_distance) {
            (Some(diameter), None, None) => Ok(Box::new(Diameter(diameter))),
            (None, Some(cells), None) => Ok(Box::new(CellCount(cells))),
            (None, None, Some(distance)) => Ok(Box::new(NearestPairs(distance))),
            (diameter, cells, distance) => Err(Error::Setting {
                name: "niches",
                value: format!(
                    "{} sizes",
                    [diameter.is_some(), cells.is_some(), distance.is_some()]
                        .into_iter()
                        .filter(|&given| given)
                        .count()
                ),
                requirement: "one of `diameter`, `cells` and `max_distance`",
            }),
        }
    }

    /// The cells' coordinates, one row each.
    pub fn positions(&self, cells: &Cells<'_>) -> Result<DMatrix<f64>, Error> {
        let has = |name: &&str| cells.annotations().resolve(name).is_some();
        let columns: Vec<&str> = match &self.coordinates[..] {
            [embedding] => return cells.embedding(embedding).cloned(),
            [] => match Self::USUAL_EMBEDDINGS.iter().find_map(|name| cells.embedding(name).ok()) {
                Some(positions) => return Ok(positions.clone()),
                None if ["x", "y"].iter().all(has) => {
                    ["x", "y", "z"].into_iter().filter(has).collect()
                }
                None => {
                    return Err(Error::Setting {
                        name: "niches.coordinates",
                        value: "not given".into(),
                        requirement: "an embedding or two or three columns, as there is no embedding \"spatial\" and no columns \"x\" and \"y\"",
                    });
                }
            },
            columns => columns.iter().map(String::as_str).collect(),
        };
        let values = columns
            .iter()
            .map(|name| cells.annotations().numbers(name))
            .collect::<Result<Vec<_>, _>>()?;
        Ok(DMatrix::from_vec(cells.len(), columns.len(), values.concat()))
    }
}
