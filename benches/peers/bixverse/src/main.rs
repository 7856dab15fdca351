//! Times bixverse-sc's DIALOGUE on a folder that `peers` exported.
//!
//! Usage: `bixverse-peer DIR PROGRAMS samples|niches`. Prints the seconds and the peak resident megabytes.

use std::{error::Error, fs, io::Read, path::Path, time::Instant};

use bixverse_sc::mc_analysis::dialogue_mc::dialogue_metacells;
use bixverse_sc::prelude::*;
use bixverse_sc::sc_analysis::dialogue::DialogueParams;
use faer::Mat;

fn array<T: bytemuck::Pod>(folder: &Path, name: &str) -> std::io::Result<Vec<T>> {
    let mut file = fs::File::open(folder.join(name))?;
    let mut values = vec![T::zeroed(); file.metadata()?.len() as usize / size_of::<T>()];
    file.read_exact(bytemuck::cast_slice_mut(&mut values))?;
    Ok(values)
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, folder, programs, units] = arguments.as_slice() else {
        return Err("usage: bixverse-peer DIR PROGRAMS samples|niches".into());
    };
    let folder = Path::new(folder);
    let types: Vec<u32> = array(folder, "types")?;
    let samples: Vec<usize> = array::<u32>(folder, "samples")?.iter().map(|&s| s as usize).collect();
    let quality: Vec<f64> = array(folder, "quality")?;
    let pcs: Vec<f64> = array(folder, "pcs")?;
    let indptr: Vec<u32> = array(folder, "csc.indptr")?;
    let (cells, genes) = (types.len(), indptr.len() - 1);
    let matrix = CompressedSparseData2::<u32, f32> {
        data: array(folder, "csc.counts")?,
        data_2: Some(array(folder, "csc.values")?),
        indices: array(folder, "csc.indices")?,
        indptr,
        cs_type: CompressedSparseFormat::Csc,
        shape: (cells, genes),
    };
    let members: Vec<Vec<usize>> = (0..=types.iter().copied().max().unwrap_or(0))
        .map(|t| (0..cells).filter(|&c| types[c] == t).collect())
        .collect();
    let features: Vec<Mat<f64>> = members
        .iter()
        .map(|rows| Mat::from_fn(rows.len(), pcs.len() / cells, |i, j| pcs[j * cells + rows[i]]))
        .collect();
    let features: Vec<_> = features.iter().map(Mat::as_ref).collect();
    let all_genes: Vec<usize> = (0..genes).collect();
    let mut settings = DialogueParams::default();
    settings.pmd.k = programs.parse()?;
    settings.pmd.spatial = units == "niches";

    let start = Instant::now();
    dialogue_metacells(&matrix, &members, &features, &samples, &quality, &all_genes, &settings, 0)?;
    let seconds = start.elapsed().as_secs_f64();

    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    let kilobytes: f64 = peak.trim().trim_end_matches("kB").trim().parse()?;
    println!("{seconds} {}", kilobytes / 1024.0);
    Ok(())
}
