//! The times to ready, as an SVG bar chart.

const LEFT: f64 = 130.0;
const TOP: f64 = 62.0;
const PLOT_WIDTH: f64 = 530.0;
const ROW: f64 = 48.0;
const BAR: f64 = 17.0;
const COLOURS: [&str; 2] = ["#0b6bcb", "#c2571a"];

/// Seconds from the first write.
pub struct Bar {
    pub launched: f64,
    pub ready: f64,
}

/// A pair of bars for each delay: solid until the last accepted launch, and pale until the command returns.
pub fn draw(delays: &[f64], limits: &[f64], ours: &[Bar], peer: &[Bar]) -> String {
    let scale = PLOT_WIDTH / ours.iter().chain(peer).map(|bar| bar.ready).fold(1.0, f64::max);
    let height = TOP + ROW * delays.len() as f64 + 26.0;
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 {height}" font-family="sans-serif" font-size="13">"#
        ),
        rect(0.0, 0.0, 760.0, height, "#fff", 1.0),
        text(
            12.0,
            22.0,
            "Seconds from the first write until a role, 8 policies, a profile and 5 instances are ready (emulator)",
        ),
        text(
            12.0,
            height - 12.0,
            "Solid: until the last accepted launch. Pale: until the command returns. Black: the longer of the delay and 8 s.",
        ),
    ];
    for ((name, colour), x) in ["settle", "Terraform"].into_iter().zip(COLOURS).zip([LEFT, LEFT + 80.0]) {
        parts.extend([rect(x, 36.0, 12.0, 12.0, colour, 1.0), text(x + 17.0, 47.0, name)]);
    }
    for (index, (delay, limit)) in delays.iter().zip(limits).enumerate() {
        let top = TOP + ROW * index as f64;
        parts.push(text(12.0, top + BAR + 5.0, &format!("usable after {delay} s")));
        for ((bars, colour), y) in [ours, peer].into_iter().zip(COLOURS).zip([top, top + BAR + 1.0]) {
            let Bar { launched, ready } = bars[index];
            parts.push(rect(LEFT, y, ready * scale, BAR, colour, 0.35));
            parts.push(rect(LEFT, y, launched * scale, BAR, colour, 1.0));
            parts.push(text(LEFT + ready * scale + 6.0, y + 13.0, &format!("{launched:.1} / {ready:.1}")));
        }
        parts.push(rect(LEFT + limit * scale - 1.0, top - 3.0, 2.0, 2.0 * BAR + 7.0, "#000", 1.0));
    }
    parts.join("\n") + "\n</svg>\n"
}

fn rect(x: f64, y: f64, width: f64, height: f64, fill: &str, opacity: f64) -> String {
    format!(r#"<rect x="{x:.0}" y="{y:.0}" width="{width:.0}" height="{height}" fill="{fill}" opacity="{opacity}"/>"#)
}

fn text(x: f64, y: f64, words: &str) -> String {
    format!(r#"<text x="{x:.0}" y="{y:.0}">{words}</text>"#)
}
