//! From a statistic for every expressed gene to a signature.

use mcp_core::stats;

use crate::rules::EffectRules;

/// No t statistic under this is significant at a usual level, so its tail is not worth computing.
const WEAKEST_CALLED: f64 = 1.0;

/// The tests of one program in one cell type. Genes are addressed by their position among the expressed ones.
pub(crate) struct Effects {
    /// The change in each gene for one standard deviation of the score.
    pub sizes: Vec<f64>,
    pub statistics: Vec<f64>,
    pub df: f64,
    /// The genes of the signature, the strongest first.
    pub signature: Vec<usize>,
    /// The signature, and further leads if it is too short to score by.
    pub leads: Vec<usize>,
    /// The genes that follow the program as other types' RNA, rising.
    pub ambient: Vec<usize>,
    /// The share of the signal that is other types' RNA and not the signature.
    pub contamination: f64,
    /// The share of the genes' variance between units that the score explains.
    pub variance_explained: f64,
    /// For modules, the score on the rows of their residuals, of length one.
    pub score: Vec<f64>,
}

impl Effects {
    pub fn new(sizes: Vec<f64>, statistics: Vec<f64>, df: f64, variance_explained: f64) -> Self {
        Self {
            sizes,
            statistics,
            df,
            signature: Vec::new(),
            leads: Vec::new(),
            ambient: Vec::new(),
            contamination: f64::NAN,
            variance_explained,
            score: Vec::new(),
        }
    }

    pub fn p_value(&self, gene: usize) -> f64 {
        stats::t_two_sided(self.statistics[gene], self.df)
    }

    /// The partial correlation that a gene's statistic stands for.
    pub fn correlation(&self, gene: usize) -> f64 {
        self.statistics[gene] / (self.statistics[gene].powi(2) + self.df).sqrt()
    }

    /// Sorts out the signature, the leads and the ambient genes. `with_ambient` are the statistics before
    /// any pattern of ambient RNA was taken out.
    pub fn call(&mut self, with_ambient: &[f64], is_ambient: &[bool], rules: &EffectRules) {
        let (ranked, passed) = discoveries(&self.statistics, self.df, rules.level);
        let is_own = |gene: &usize| !is_ambient[*gene];
        self.signature = ranked[..passed].iter().copied().filter(is_own).collect();
        let wanted = rules.fewest_scored.max(self.signature.len());
        let leads = ranked.iter().copied().filter(is_own).take(wanted);
        self.leads = leads
            .enumerate()
            .take_while(|&(rank, gene)| {
                rank < self.signature.len() || self.p_value(gene) < rules.level
            })
            .map(|(_, gene)| gene)
            .collect();

        let (ranked, passed) = discoveries(with_ambient, self.df, rules.level);
        self.ambient = ranked[..passed].iter().copied().filter(|&gene| is_ambient[gene]).collect();
        self.ambient.sort_unstable();
    }

    /// Weighs the ambient genes, and the summed squares of a `pattern` over all genes, against the signature.
    /// Each counts only beyond what the luckiest gene would reach by chance.
    pub fn measure_contamination(&mut self, pattern: f64, rules: &EffectRules) {
        let by_chance =
            stats::normal_tail_inverse(rules.level / 2.0 / self.statistics.len() as f64).powi(2);
        let signal = |genes: &[usize]| {
            genes
                .iter()
                .map(|&gene| (self.statistics[gene].powi(2) - by_chance).max(0.0))
                .sum::<f64>()
        };
        let ambient = (pattern - by_chance).max(0.0) + signal(&self.ambient);
        self.contamination = ambient / (ambient + signal(&self.signature)).max(f64::MIN_POSITIVE);
    }
}

/// The genes from the strongest down, and how many of them Benjamini and Hochberg's procedure accepts.
fn discoveries(statistics: &[f64], df: f64, level: f64) -> (Vec<usize>, usize) {
    let strong: Vec<usize> =
        (0..statistics.len()).filter(|&gene| statistics[gene].abs() > WEAKEST_CALLED).collect();
    let order = stats::order(&Vec::from_iter(strong.iter().map(|&gene| -statistics[gene].abs())));
    let ranked: Vec<usize> = order.into_iter().map(|at| strong[at]).collect();
    let sizes: Vec<f64> = ranked.iter().map(|&gene| statistics[gene]).collect();
    let passed =
        stats::count_discoveries(&sizes, statistics.len(), level, |t| stats::t_two_sided(t, df));
    (ranked, passed)
}
