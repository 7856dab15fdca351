use crate::{
    Colour, Figure,
    axis::Axis,
    canvas::{Anchor, Canvas, INK, shortened, text_width, widest},
};

impl Figure {
    /// Stacked horizontal bars of counts: a label and a count of each of the `parts` for every bar.
    pub fn bars<const N: usize>(
        bars: &[(String, [usize; N])],
        parts: [(&str, Colour); N],
        axis_label: &str,
    ) -> Self {
        let (left, mut canvas) = (14.0 + widest(bars.iter().map(|bar| &bar.0)), Canvas::default());
        let (bottom, totals) = (
            30.0 + 18.0 * bars.len() as f64,
            bars.iter().map(|bar| bar.1.iter().map(|&count| count as f64).sum()),
        );
        let x = Axis::new(totals.chain([0.0, 5.0]), [left - 10.0, left + 330.0]);
        canvas.legend([left, 12.0], &parts.map(|(label, colour)| (label, colour.code())));
        for (row, (label, counts)) in bars.iter().enumerate() {
            let (y, mut total) = (28.0 + 18.0 * row as f64, 0.0);
            canvas.text([left - 4.0, y + 7.0], Anchor::End, &shortened(label));
            for (&count, (_, colour)) in counts.iter().zip(parts) {
                let start = x.place(total);
                total += count as f64;
                canvas.rect([start, y], [x.place(total) - start, 14.0], colour.code());
            }
            canvas.text([x.place(total) + 4.0, y + 7.0], Anchor::Start, &total.to_string());
        }
        canvas.line(&[[x.place(0.0), bottom], [left + 330.0, bottom]], INK, 1.0);
        for (at, label) in x.ticks() {
            canvas.line(&[[at, bottom], [at, bottom + 3.0]], INK, 1.0);
            canvas.text([at, bottom + 11.0], Anchor::Middle, &label);
        }
        canvas.text([left + 165.0, bottom + 26.0], Anchor::Middle, axis_label);
        let legend: f64 = parts.iter().map(|part| 30.0 + text_width(part.0)).sum();
        canvas.finish([left + legend.max(370.0), bottom + 38.0])
    }
}
