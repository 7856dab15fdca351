//! Prints the seconds that reading a file of cells takes, and a sum of its values that depends on their places.

use mcp_benches::Outcome;
use mcp_suite::io::CellFile;

fn main() -> Outcome {
    let start = std::time::Instant::now();
    let cells = CellFile::several(std::env::args().skip(1)).read()?;
    let seconds = start.elapsed().as_secs_f64();
    let mut digest = 0.0;
    let weight = |position: usize| (position % 101 + 1) as f64;
    cells.expression().block(0..cells.len())?.for_each(Some, |cell, gene, value| {
        digest += weight(cell) * weight(gene) * f64::from(value)
    });
    println!("{seconds} {digest}");
    Ok(())
}
