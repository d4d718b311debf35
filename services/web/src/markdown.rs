//! A README as HTML. Its raw HTML stays text, it links only to the web and to mail, and it loads nothing.

use maud::{Markup, PreEscaped};
use pulldown_cmark::{Alignment, CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

use crate::links::{is_local, is_web};

#[derive(Default)]
struct Filter {
    /// For each link or image that is open, whether it was written as a link.
    links: Vec<bool>,
    columns: Vec<Alignment>,
    column: usize,
    is_in_head: bool,
}

/// The page has its own first-level heading.
fn lower(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + 1).unwrap_or(HeadingLevel::H6)
}

fn raw(html: String) -> Event<'static> {
    Event::InlineHtml(html.into())
}

impl Filter {
    fn open_link(&mut self, link_type: LinkType, target: &str) -> Option<Event<'static>> {
        let target = if link_type == LinkType::Email { format!("mailto:{target}") } else { target.into() };
        let is_safe = is_web(&target) || is_local(&target) || target.starts_with("mailto:");
        let is_link = is_safe && !self.links.contains(&true);
        self.links.push(is_link);
        let target = maud::html! { (target) }.into_string();
        is_link.then(|| raw(format!(r#"<a rel="nofollow ugc" href="{target}">"#)))
    }

    fn cell(&self) -> &'static str {
        if self.is_in_head { "th" } else { "td" }
    }

    fn pass<'a>(&mut self, event: Event<'a>) -> Option<Event<'a>> {
        Some(match event {
            Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
            Event::Start(Tag::HtmlBlock) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
            Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
            // An image becomes a link, with its description for text.
            Event::Start(Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }) => {
                self.open_link(link_type, &dest_url)?
            }
            Event::End(TagEnd::Link | TagEnd::Image) => self.links.pop()?.then(|| raw("</a>".into()))?,
            Event::Start(Tag::Heading { level, .. }) => raw(format!("<{}>", lower(level))),
            Event::End(TagEnd::Heading(level)) => raw(format!("</{}>", lower(level))),
            Event::Start(Tag::Table(ref columns)) => {
                self.columns.clone_from(columns);
                event
            }
            Event::Start(Tag::TableHead | Tag::TableRow) => {
                (self.column, self.is_in_head) = (0, event == Event::Start(Tag::TableHead));
                event
            }
            // The library would align a cell with a style attribute, which the content security policy forbids.
            Event::Start(Tag::TableCell) => {
                let class = match self.columns.get(self.column) {
                    Some(Alignment::Right) => r#" class="num""#,
                    Some(Alignment::Center) => r#" class="centre""#,
                    _ => "",
                };
                self.column += 1;
                raw(format!("<{}{class}>", self.cell()))
            }
            Event::End(TagEnd::TableCell) => raw(format!("</{}>", self.cell())),
            other => other,
        })
    }
}

/// The parser pads short rows to their header's width, so a few kilobytes can ask for millions of cells. With more
/// than this, tables are shown as the text that they are.
const MAX_CELLS: usize = 200_000;

fn most_cells(text: &str) -> usize {
    let lines = || text.split(['\n', '\r']).filter(|line| !line.is_empty());
    lines().map(|line| line.matches('|').count() + 1).max().unwrap_or(0) * lines().count()
}

pub fn render(text: &str) -> Markup {
    let (mut filter, mut html) = (Filter::default(), String::new());
    let mut options = Options::ENABLE_STRIKETHROUGH;
    options.set(Options::ENABLE_TABLES, most_cells(text) <= MAX_CELLS);
    let events = Parser::new_ext(text, options);
    pulldown_cmark::html::push_html(&mut html, events.filter_map(|event| filter.pass(event)));
    PreEscaped(html)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const TAGS: &str =
        "a blockquote br code del em h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul";
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "<script>", "<img src=x onerror=y>", "<!--", "<div>", "[", "![", "](", ")", "]", "[a]: ", "<", ">", "\"", "\\", "`", "```",
        "javascript:x", "JaVa&#115;cript:x", "data:text/html,x", "//h", "/\\h", "https://h/", "/p", "a@h.example", "&quot;", " ", "\n",
        "\n\n", "# ", "* ", "1. ", "|a|b|\n|:-:|-:|\n", "|", "a",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn only_harmless_tags_come_out(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..24)) {
            let html = render(&pieces.concat()).into_string();
            for tag in html.split('<').skip(1).map(|rest| rest.split_once('>').unwrap().0) {
                let (name, attributes) = tag.split_once(' ').unwrap_or((tag, ""));
                prop_assert!(TAGS.split(' ').any(|known| known == name.trim_start_matches('/')), "{html}");
                let parts: Vec<_> = attributes.split('"').collect();
                let is_harmless = match parts[..] {
                    [""] | ["/"] | ["class=" | "start=", _, ""] => true,
                    ["rel=", _, " href=", href, ""] => {
                        href.starts_with("https://") || href.starts_with("mailto:") || is_local(href)
                    }
                    _ => false,
                };
                prop_assert!(is_harmless, "{html}");
            }
        }
    }

    #[test]
    fn short_rows_cannot_be_padded_without_end() {
        let table = |size| format!("{}\n{}\n{}\n", "|a".repeat(size), "|-".repeat(size), "a\n".repeat(size));
        assert_eq!(render(&table(20)).0.matches("<td>").count(), 400);
        let text = table(512).repeat(85);
        assert!(render(&text).0.len() < 2 * text.len());
    }

    #[test]
    fn links_stay_and_images_become_links() {
        let html = render("# A\n[![b](https://h/b)](https://h/a) ![c](https://h/c) [d](javascript:e) <i>f").0;
        let link =
            |to: &str, text: &str| format!(r#"<a rel="nofollow ugc" href="https://h/{to}">{text}</a>"#);
        assert_eq!(html, format!("<h2>A</h2>\n<p>{} {} d &lt;i&gt;f</p>\n", link("a", "b"), link("c", "c")));
    }
}
