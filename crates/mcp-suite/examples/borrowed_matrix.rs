//! Fits a sparse matrix that the caller already holds, without a copy.

use mcp_suite::{Cells, Factor, Matrix, Seed, core::rand::RngExt, dialogue};

const SAMPLES: usize = 20;
const CELLS: usize = 60 * SAMPLES;
const GENES: usize = 40;

fn main() -> Result<(), mcp_suite::Error> {
    // Your data, as CSR. Here each type has five genes that follow the sample's number.
    let (mut offsets, mut indices, mut counts) = (vec![0], Vec::new(), Vec::new());
    let rng = &mut Seed(1).rng();
    for cell in 0..CELLS {
        for gene in 0..GENES {
            let most = if gene / 5 == cell % 2 { 2 + cell / 60 } else { 12 };
            let count = rng.random_range(0..most);
            indices.extend((count > 0).then_some(gene as u32));
            counts.extend((count > 0).then_some(count as f32));
        }
        offsets.push(indices.len());
    }

    // Slices are borrowed; vectors would be moved in. `Matrix::csc` and `Matrix::dense` do the same.
    let matrix = Matrix::csr(CELLS, GENES, &offsets[..], &indices[..], &counts[..])?;
    let cells = Cells::new(matrix, (0..GENES).map(|gene| format!("gene{gene}")))?
        .with_column("cell_type", Factor::from_labels((0..CELLS).map(|cell| ["T", "B"][cell % 2])))?
        .with_column(
            "sample",
            Factor::from_labels((0..CELLS).map(|cell| (cell / 60).to_string())),
        )?;

    let fit = dialogue::fit(&cells, &dialogue::Settings::default())?;
    println!("{fit}");
    assert!(fit.program("MCP1")?.part("B")?.signature().any(|gene| gene.name == "gene7"));
    Ok(())
}
