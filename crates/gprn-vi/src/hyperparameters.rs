use std::sync::Arc;

use gp_core::{Groups, Kernel, Learned, LogNormal, Regression, Series, Stationary, Sum, White};
use mcp_stats::linalg::column;
use nalgebra::DMatrix;

use crate::{Data, Error, Mask, data::span, outer_products};

/// The variance of the white part of each effect.
const EFFECT_WHITE: f64 = 0.01;

/// The kernels and noise levels of a model, shared by all series. For your own, change the fields of
/// [`published`](Self::published) ones.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hyperparameters {
    /// The kernel that smooths each series into its f.
    pub series_kernel: Arc<dyn Kernel>,
    /// The standard deviation of a series around its f.
    pub series_noise: f64,
    /// The share of that kernel's variance that all [runs](Data::with_runs) have in common.
    pub common_share: f64,
    /// The kernel of each effect and bias.
    pub effect_kernel: Arc<dyn Kernel>,
    /// The standard deviation of a series around what its sources predict.
    pub target_noise: f64,
    /// Whether the search for them converged, if there was one. A saved fit keeps that as a note.
    pub converged: bool,
}

impl Hyperparameters {
    /// The authors' rule, for z-scored series. It ignores the values.
    ///
    /// Both variances are 1 and both noise levels 0.5. The series' length scale is the mean
    /// distance between times. The effects' is the widest span of as many consecutive times as the
    /// fullest target has sources, and at least two.
    pub fn published(data: &Data, mask: &Mask) -> Result<Self, Error> {
        mask.check(data)?;
        let mut times = data.times.clone();
        times.sort_by(f64::total_cmp);
        let distances: f64 =
            times.iter().flat_map(|a| times.iter().map(move |b| (a - b).abs())).sum();
        let fullest = mask
            .sources
            .iter()
            .map(|sources| sources.iter().filter(|&&source| source < mask.series()).count())
            .fold(2, usize::max);
        let widest = times.windows(fullest.min(times.len())).map(span).fold(0.0, f64::max);
        Ok(Self {
            series_kernel: Arc::new(Stationary::rbf(distances / times.len().pow(2) as f64, 1.0)?),
            series_noise: 0.5,
            common_share: 1.0,
            effect_kernel: Arc::new(with_white(Arc::new(Stationary::rbf(widest, 1.0)?))?),
            target_noise: 0.5,
            converged: true,
        })
    }

    /// Learns RBF kernels and both noise levels; see [`learn_with`](Self::learn_with).
    pub fn learn(data: &Data, mask: &Mask) -> Result<Self, Error> {
        Self::learn_with(data, mask, &Stationary::rbf(1.0, 1.0)?)
    }

    /// Learns the hyperparameters of any kernel whose first two parameters are a length scale and
    /// a variance. Further parameters stay as they are.
    ///
    /// The series' own marginal likelihood gives theirs. The effects' come from the targets'
    /// likelihood with each f at its mean. Ten times need weak priors, or the fit degenerates:
    /// log-normal with log SD 1, and medians of a quarter (series) and half (effects) of the time
    /// span, the values' mean square and 0.5 for the variances, and 0.3 of their root mean square
    /// for the noise. A length scale without a unit, as the periodic kernel's is, has medians of 1 and 2.
    pub fn learn_with(data: &Data, mask: &Mask, kernel: &dyn Kernel) -> Result<Self, Error> {
        mask.check(data)?;
        let (smooth, common_share) = learn_series(kernel, data)?;

        let mut means = DMatrix::from_element(data.times.len(), mask.series() + 1, 1.0);
        for index in 0..mask.series() {
            let smoother = regression(data, index, &smooth.kernel, smooth.noise_sd, common_share)?;
            means.set_column(index, &smoother.fitted());
        }
        let targets = mask.sources.iter().enumerate().map(|(index, sources)| {
            let mut series = Series::new(data.response(index).to_vec());
            series.noise = data.shared_noise();
            series.modulation = Some(outer_products(&means.select_columns(sources)));
            series
        });
        let scale = root_mean_square(data.responses().as_slice());
        let ratio = scale / root_mean_square(data.values.as_slice());
        let kernel = with_white(smooth.kernel.clone())?;
        let priors = priors(&kernel, reach(&kernel, &data.times) / 2.0, 0.5 * ratio * ratio);
        let effects = gp_core::learn(
            &kernel,
            &priors,
            weak(0.3 * scale),
            &data.times,
            &targets.collect::<Vec<_>>(),
        )?;
        Ok(Self {
            series_kernel: smooth.kernel,
            series_noise: smooth.noise_sd,
            common_share,
            effect_kernel: effects.kernel,
            target_noise: effects.noise_sd,
            converged: smooth.converged && effects.converged,
        })
    }
}

fn with_white(kernel: Arc<dyn Kernel>) -> Result<Sum, Error> {
    Ok(Sum(kernel, Arc::new(White::new(EFFECT_WHITE)?)))
}

fn weak(median: f64) -> LogNormal {
    LogNormal { median, log_sd: 1.0 }
}

fn priors(kernel: &dyn Kernel, length: f64, variance: f64) -> Vec<LogNormal> {
    let fixed =
        kernel.parameters().into_iter().skip(2).map(|median| LogNormal { median, log_sd: 0.0 });
    [weak(length), weak(variance)].into_iter().chain(fixed).collect()
}

fn root_mean_square(values: &[f64]) -> f64 {
    Some((mcp_stats::linalg::dot(values, values) / values.len() as f64).sqrt())
        .filter(|&scale| scale > 0.0)
        .unwrap_or(1.0)
}

/// The length scale at which a function changes about once over all the times.
pub(crate) fn reach(kernel: &dyn Kernel, times: &[f64]) -> f64 {
    if kernel.length_has_unit() { span(times) } else { 4.0 }
}

/// The kernel and noise of the series, and the share of their variance that the runs have in common.
fn learn_series(kernel: &dyn Kernel, data: &Data) -> Result<(Learned, f64), Error> {
    let scale = root_mean_square(data.values.as_slice());
    let priors = priors(kernel, reach(kernel, &data.times) / 4.0, scale * scale);
    let learn = |common: f64| -> Result<(Learned, f64), Error> {
        let groups = Groups { labels: data.runs.clone(), common };
        let mut all = Vec::new();
        for index in 0..data.values.ncols() {
            let mut series = Series::new(data.series(index).to_vec());
            series.noise = column(&data.noise, index).to_vec();
            series.groups = groups.clone();
            all.push(series);
        }
        let learned = gp_core::learn(kernel, &priors, weak(0.3 * scale), &data.times, &all)?;
        let mut likelihood = 0.0;
        for index in (0..all.len()).filter(|_| !data.runs.is_empty()) {
            likelihood += regression(data, index, &learned.kernel, learned.noise_sd, common)?
                .log_marginal_likelihood();
        }
        Ok((learned, likelihood))
    };
    let (mut best, mut best_share) = (learn(1.0)?, 1.0);
    if !data.runs.is_empty() {
        for share in [0.7, 0.3, 0.05] {
            let candidate = learn(share)?;
            if candidate.1 <= best.1 {
                break;
            }
            (best, best_share) = (candidate, share);
        }
    }
    Ok((best.0, best_share))
}

/// The process that smooths one series.
pub(crate) fn regression(
    data: &Data,
    index: usize,
    kernel: &Arc<dyn Kernel>,
    noise_sd: f64,
    common: f64,
) -> Result<Regression, Error> {
    let noise: Vec<f64> =
        column(&data.noise, index).iter().map(|known| known + noise_sd * noise_sd).collect();
    let groups = Groups { labels: data.runs.clone(), common };
    Ok(Regression::in_groups(kernel.clone(), &data.times, data.series(index), &noise, groups)?)
}
