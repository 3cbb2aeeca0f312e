//! The files that a study leaves in its folder.

use std::io::{self, Write};
use std::path::Path;

use html_escape::encode_text;

use super::plot::Plot;
use super::{Failure, Study};
use crate::atomic_file::write_atomically;
use crate::error::Result;
use crate::report::write_json;

impl Study {
    pub const PAGE: &str = "index.html";

    pub fn write(&self, folder: &Path) -> Result<()> {
        write_json(&folder.join("study.json"), self)?;
        write_atomically(&folder.join("study.csv"), |out| self.csv(out))?;
        for plot in Plot::ALL {
            let path = folder.join(plot.file_name());
            write_atomically(&path, |out| out.write_all(plot.svg(self)?.as_bytes()))?;
        }
        write_atomically(&folder.join(Self::PAGE), |out| self.page(out))
    }

    /// Holds only numbers and our own words, so nothing needs quoting.
    fn csv(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(
            out,
            "source,measure,workers,ranks,spp,runs,median_seconds,min_seconds,max_seconds,\
             samples_per_second,speedup,efficiency,serial_fraction,shares_hardware"
        )?;
        let source = if self.simulated { "simulated" } else { "measured" };
        for point in &self.points {
            for (measure, timing) in [("render", point.render), ("end_to_end", point.end_to_end)] {
                let counts =
                    format!("{},{},{},{}", point.workers, point.ranks, point.spp, point.runs);
                writeln!(
                    out,
                    "{source},{measure},{counts},{},{},{},{},{},{},{},{}",
                    timing.median_seconds,
                    timing.min_seconds,
                    timing.max_seconds,
                    timing.samples_per_second,
                    timing.speedup,
                    timing.efficiency,
                    timing.serial_fraction.map(|part| part.to_string()).unwrap_or_default(),
                    point.shares_hardware,
                )?;
            }
        }
        Ok(())
    }

    fn page(&self, out: &mut impl Write) -> io::Result<()> {
        let title = self.title();
        writeln!(out, "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">")?;
        writeln!(out, "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">")?;
        writeln!(out, "<title>{title}</title>\n<style>\n{}</style>", include_str!("page.css"))?;
        writeln!(out, "<h1>{title}</h1>\n<p>{}</p>", encode_text(&self.subject()))?;
        let differ = (self.identical_images == Some(false)).then(|| "The images differ.".into());
        let failures =
            self.failures.iter().map(|Failure { run, cause }| format!("{run} failed: {cause}"));
        for warning in differ.into_iter().chain(failures).chain(self.warnings.iter().cloned()) {
            writeln!(out, "<p class=\"warning\">{}</p>", encode_text(&warning))?;
        }
        writeln!(out, "<div class=\"plots\">")?;
        for plot in Plot::ALL {
            out.write_all(plot.svg(self)?.as_bytes())?;
        }
        writeln!(out, "</div>")?;
        for (name, measure) in self.measures() {
            writeln!(out, "<h2>{name}{}</h2>", if self.simulated { " (simulated)" } else { "" })?;
            writeln!(out, "<div class=\"table\"><table>")?;
            for (index, row) in self.table(measure).iter().enumerate() {
                let cell = if index == 0 { "<th>" } else { "<td>" };
                writeln!(out, "<tr>{cell}{}", row.join(cell))?;
            }
            writeln!(out, "</table></div>")?;
        }
        writeln!(out, "<h2>Method</h2>\n<ul>")?;
        for note in self.notes() {
            writeln!(out, "<li>{}", encode_text(&note))?;
        }
        if !self.simulated {
            writeln!(
                out,
                "<li>Points are medians; bars reach from the slowest run to the fastest."
            )?;
        }
        writeln!(out, "<li>raytrace {}\n</ul>\n</html>", encode_text(&self.version))
    }
}
