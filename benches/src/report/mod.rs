//! Saved results as Markdown tables and a chart.

mod chart;
mod format;
mod tables;
mod targets;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::suite::results::Results;

type View = fn(&Results) -> String;

/// A page has each between `<!-- NAME -->` and `<!-- end -->`.
const SECTIONS: [(&str, View); 6] = [
    ("targets", targets::targets),
    ("peers", tables::peers),
    ("operations", tables::operations),
    ("sizes", tables::sizes),
    ("shapes", tables::shapes),
    ("storage", tables::storage),
];

#[derive(Args)]
#[command(next_help_heading = "Results")]
pub struct Output {
    /// Where results gather. A new figure replaces the saved one
    #[arg(long, default_value = "target/bench/results.json", value_name = "FILE")]
    results: PathBuf,
    /// For `report`: first add the results in this file
    #[arg(long, value_name = "FILE")]
    merge: Vec<PathBuf>,
    /// Replace the tables in this Markdown page, and draw the chart beside it [default: only the chart, beside the results]
    #[arg(long, value_name = "FILE")]
    page: Option<PathBuf>,
}

fn rewrite(path: &Path, results: &Results) -> Result<()> {
    let mut page = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    for (name, view) in SECTIONS {
        let mark = format!("<!-- {name} -->\n");
        let start =
            page.find(&mark).with_context(|| format!("{} has no {mark}", path.display()))? + mark.len();
        let len = page[start..].find("<!-- end -->").with_context(|| format!("nothing ends {mark}"))?;
        page.replace_range(start..start + len, &format!("\n{}\n", view(results)));
    }
    Ok(fs::write(path, page)?)
}

impl Output {
    pub fn save(&self, new: &Results) -> Result<()> {
        let mut all = Results::load(&self.results)?;
        new.0.iter().for_each(|row| all.put(*row));
        self.results.parent().map_or(Ok(()), fs::create_dir_all)?;
        all.save(&self.results)
    }

    /// Prints sections of `shown`. The chart and the page get all that is saved.
    fn publish(&self, shown: &Results, sections: &[&str]) -> Result<()> {
        for (name, view) in SECTIONS.into_iter().filter(|(name, _)| sections.contains(name)) {
            let table = view(shown);
            if !table.is_empty() {
                println!("## {name}\n\n{table}");
            }
        }
        let all = Results::load(&self.results)?;
        fs::write(self.page.as_ref().unwrap_or(&self.results).with_extension("svg"), chart::chart(&all))?;
        self.page.as_ref().map_or(Ok(()), |page| rewrite(page, &all))
    }

    pub fn report_run(&self, new: &Results) -> Result<()> {
        ensure!(!new.0.is_empty(), "the flags leave nothing to measure");
        print!("{}", tables::everything(new));
        self.publish(new, &["targets", "storage"])
    }

    pub fn report(&self) -> Result<()> {
        for path in &self.merge {
            ensure!(path.exists(), "{} does not exist", path.display());
            self.save(&Results::load(path)?)?;
        }
        let all = Results::load(&self.results)?;
        ensure!(
            !all.0.is_empty(),
            "{} has no results; run `targets` or `suite` first",
            self.results.display()
        );
        self.publish(&all, &SECTIONS.map(|(name, _)| name))
    }
}
