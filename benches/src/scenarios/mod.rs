//! What is measured. Each scenario prints a Markdown table.

pub mod load;
pub mod pages;
pub mod scaled;

fn table(title: &str, columns: &[&str]) {
    println!("\n{title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}
