//! What the machine can do at best, to hold the stages against.

use mcp_benches::Outcome;
use mcp_suite::{
    core::linalg::{Operand, dot, vectorised},
    nalgebra::DMatrix,
};
use rayon::prelude::*;

use crate::sure_stage;

pub fn limits() -> Outcome {
    let values = sure_stage("Fill 1 GB of fresh memory", || {
        Vec::from_par_iter((0..125_000_000).into_par_iter().map(f64::from))
    })?;
    let squares = |chunk: &[f64]| {
        vectorised(
            #[inline(always)]
            || dot(chunk, chunk),
        )
    };
    sure_stage("Read 1 GB", || values.par_chunks(1 << 16).map(squares).sum::<f64>())?;
    let matrix = DMatrix::from_element(1000, 1000, 0.5);
    let multiply = |_| Operand::of(&matrix).times(Operand::of(&matrix))[0];
    sure_stage("10 billion multiply-adds", || (0..10).into_par_iter().map(multiply).sum::<f64>())
        .map(drop)
}
