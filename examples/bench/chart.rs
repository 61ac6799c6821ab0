//! The comparison as an SVG bar chart. Each workload has its own scale, on which its slowest tool fills the width.

use crate::report::figure;

const WIDTH: usize = 820;
const LEFT: usize = 200;
const LONGEST_BAR: f64 = 470.0;
const LINE: usize = 16;
const COLOURS: [&str; 4] = ["#9aa0a6", "#f0c987", "#d98c1f", "#1a66c2"];

pub struct Group {
    pub title: &'static str,
    /// The client, myloader, tuned myloader and restow.
    pub seconds: [Option<f64>; 4],
    /// Whether the client's time is extrapolated.
    pub estimated: bool,
}

pub fn draw(groups: &[Group], myloader_version: &str) -> String {
    let text =
        |x: usize, y: usize, words: &str| format!("<text x='{x}' y='{}'>{words}</text>\n", y + 11);
    let bar = |x: usize, y: usize, width: usize, colour: &str| {
        format!(
            "<rect x='{x}' y='{y}' width='{width}' height='{}' fill='{colour}'/>\n",
            LINE - 3
        )
    };

    let mut body = text(
        12,
        10,
        "Seconds to restore: shorter is better. Each workload has its own scale.",
    );
    let myloader = format!("myloader{myloader_version}");
    for (n, name) in ["mysql client", &myloader, "myloader, tuned", "restow"]
        .into_iter()
        .enumerate()
    {
        let x = LEFT + 150 * n;
        body += &(bar(x, 36, 13, COLOURS[n]) + &text(x + 19, 36, name));
    }

    let mut y = 68;
    for group in groups {
        body += &text(12, y, group.title);
        let slowest = group.seconds.into_iter().flatten().fold(0.0, f64::max);
        for (n, seconds) in group.seconds.into_iter().enumerate() {
            let Some(seconds) = seconds else { continue };
            let width = (seconds / slowest * LONGEST_BAR).ceil() as usize;
            let remark = if n == 0 && group.estimated {
                " (extrapolated)"
            } else {
                ""
            };
            body += &bar(LEFT, y, width, COLOURS[n]);
            body += &text(LEFT + width + 6, y, &(figure(Some(seconds)) + remark));
            y += LINE;
        }
        y += LINE;
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{y}' viewBox='0 0 {WIDTH} {y}' \
         font-family='sans-serif' font-size='13' fill='#202124'>\n\
         <rect width='100%' height='100%' fill='white'/>\n{body}</svg>\n"
    )
}
