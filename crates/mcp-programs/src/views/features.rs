use mcp_expr::{
    Cohort,
    features::{self, Features},
};

use crate::{Dependence, Error, Rules, Swaps, rules::FeatureKind};

/// The features of each of a cohort's cell types. The [crate's example](crate) calls this.
pub fn features(
    cohort: &Cohort<'_>,
    rules: &Rules,
    swaps: &Swaps<'_>,
) -> Result<Vec<Features>, Error> {
    rules.check()?;
    let rules = &rules.features;
    let pcs = || features::principal_components(cohort, rules.variable_genes, rules.components);
    // A niche has too few cells for sums, and a small panel too few genes to tell modules apart.
    let suits_modules =
        !Dependence::of(cohort)?.has_niches() && cohort.cells().genes().len() >= rules.fewest_genes;
    let mut all = match (swaps.features, &rules.embedding, rules.kind) {
        (Some(extractor), ..) => cohort
            .types()
            .iter()
            .map(|own| extractor.features(cohort, own))
            .collect::<Result<_, _>>()?,
        (None, Some(name), _) => features::embedding(cohort, name)?,
        (None, None, kind) if !rules.genes.is_empty() => {
            let all = features::of_genes(
                cohort,
                &rules.genes,
                (kind != FeatureKind::Genes).then_some(rules.components),
            )?;
            if kind == FeatureKind::Pcs {
                all
            } else {
                all.into_iter().map(Features::rotated).collect::<Result<_, _>>()?
            }
        }
        (None, None, FeatureKind::Modules) if suits_modules => {
            features::modules(cohort, rules.components, &rules.expression, &rules.modules)?
        }
        (None, None, FeatureKind::Modules | FeatureKind::RotatedPcs) => {
            pcs()?.into_iter().map(Features::rotated).collect::<Result<_, _>>()?
        }
        (None, None, FeatureKind::Pcs) => pcs()?,
        (None, None, FeatureKind::Genes) => features::scaled_genes(cohort, rules.variable_genes)?,
    };
    for (cell_type, genes) in &rules.signatures {
        all[cohort.position(cell_type)?] = features::signature(cohort, cell_type, genes)?;
    }
    Ok(all)
}
