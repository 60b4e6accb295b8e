//! The manual's picture: each peer's time over ours, with a row for each case.

use std::path::Path;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;

use crate::engines::{ONETBB, RAYON, TASKFLOW};
use crate::table::micros;

const PANEL_SIZE: (u32, u32) = (520, 330);
const COLUMNS: usize = 2;
/// Colours that stay apart with any kind of colour blindness.
const PEERS: [(&str, RGBColor); 3] = [
    (TASKFLOW, RGBColor(0, 114, 178)),
    (ONETBB, RGBColor(230, 159, 0)),
    (RAYON, RGBColor(0, 158, 115)),
];
/// The ratios that an axis may end at, or mark.
const TICKS: [f64; 12] = [0.1, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 5.0, 10.0, 30.0, 100.0];

#[derive(Default)]
pub struct Plot {
    panels: Vec<Panel>,
}

struct Panel {
    title: String,
    rows: Vec<Row>,
}

struct Row {
    label: String,
    ratios: Vec<(&'static str, f64)>,
}

impl Plot {
    /// Adds a row to the panel called `title`. Times are seconds.
    pub fn add(&mut self, title: &str, case: &str, ours: f64, peers: &[(&'static str, f64)]) {
        let at = self.panels.iter().position(|panel| panel.title == title).unwrap_or_else(|| {
            self.panels.push(Panel { title: title.into(), rows: Vec::new() });
            self.panels.len() - 1
        });
        self.panels[at].rows.push(Row {
            label: format!("{case}: {} µs", micros(ours)),
            ratios: peers.iter().map(|&(peer, seconds)| (peer, seconds / ours)).collect(),
        });
    }

    /// Adds a row for a whole program, which only rayon runs too.
    pub fn add_program(&mut self, case: &str, ours: f64, rayon: f64) {
        self.add("Whole programs", case, ours, &[(RAYON, rayon)]);
    }

    pub fn write_svg(&self, path: &Path) -> Result<()> {
        let rows = self.panels.len().div_ceil(COLUMNS).max(1);
        let size = (PANEL_SIZE.0 * COLUMNS as u32, PANEL_SIZE.1 * rows as u32);
        let page = SVGBackend::new(path, size).into_drawing_area();
        page.fill(&WHITE)?;
        let areas = page.split_evenly((rows, COLUMNS));
        for (nth, (panel, area)) in self.panels.iter().zip(&areas).enumerate() {
            panel.draw(area, nth == 0)?;
        }
        Ok(page.present()?)
    }
}

impl Panel {
    fn draw(&self, area: &DrawingArea<SVGBackend, Shift>, has_legend: bool) -> Result<()> {
        let ratios = || self.rows.iter().flat_map(|row| &row.ratios).map(|&(_, ratio)| ratio);
        let (least, most) = (ratios().fold(0.9, f64::min), ratios().fold(1.1, f64::max));
        let low = TICKS.into_iter().rfind(|&tick| tick <= least).unwrap_or(least);
        let high = TICKS.into_iter().find(|&tick| tick >= most).unwrap_or(most);
        let has_room = |tick: &f64| high < 10.0 || ![0.75, 1.5].contains(tick);
        let ticks = TICKS.into_iter().filter(|tick| (low..=high).contains(tick) && has_room(tick));
        let ticks = Vec::from_iter(ticks);
        // The first row is at the top.
        let count = self.rows.len() as i32;
        let height = |nth: usize| count - 1 - nth as i32;
        let label = |&y: &i32| {
            self.rows.get((count - 1 - y) as usize).map_or(String::new(), |row| row.label.clone())
        };

        let mut chart = ChartBuilder::on(area)
            .caption(&self.title, ("sans-serif", 18))
            .margin(10)
            .x_label_area_size(36)
            .y_label_area_size(240)
            .build_cartesian_2d((low..high).log_scale().with_key_points(ticks), -1..count)?;
        chart
            .configure_mesh()
            .label_style(("sans-serif", 14))
            .x_desc("the peer's time over ours")
            .x_label_formatter(&|ratio| ratio.to_string())
            .y_labels(self.rows.len() + 2)
            .y_label_formatter(&label)
            .max_light_lines(0)
            .draw()?;
        chart.draw_series([PathElement::new([(1.0, -1), (1.0, count)], BLACK)])?;
        for (name, colour) in PEERS {
            let style = colour.mix(0.8).filled();
            let marks = self.rows.iter().enumerate().filter_map(|(nth, row)| {
                let &(_, ratio) = row.ratios.iter().find(|&&(peer, _)| peer == name)?;
                Some(Circle::new((ratio, height(nth)), 4, style))
            });
            chart.draw_series(marks)?.label(name).legend(move |at| Circle::new(at, 4, style));
        }
        if has_legend {
            chart
                .configure_series_labels()
                .position(SeriesLabelPosition::LowerLeft)
                .label_font(("sans-serif", 14))
                .legend_area_size(10)
                .draw()?;
        }
        Ok(())
    }
}
