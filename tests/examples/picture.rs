//! `cargo run --example picture`: redraws the README's picture from the sandbox, during an etcd stall.

use std::fmt::Write;
use std::process::Command;

use lab::terminal::Terminal;
use lab::{plugin, sleep};

const COLUMNS: u16 = 192;
const CELL: (f32, f32) = (8.4, 19.0);
const BARS: &str = "▁▂▃▄▅▆▇█";

fn main() {
    let mut sandbox = Command::new(env!("CARGO"));
    sandbox
        .args(["run", "--example", "sandbox"])
        .current_dir(plugin::repository());
    sandbox.envs(
        std::env::vars().filter(|(name, _)| name != "NO_COLOR" && !plugin::is_set_by_cargo(name)),
    );
    let mut terminal = Terminal::run(&sandbox, 16, COLUMNS);
    terminal.expect("sandbox$");
    terminal
        .press("(sleep 8; incident etcd-stall >/dev/null) & kubectl lease list -A -w --type=Election,Lock\r");
    sleep(36.0);
    let path = plugin::repository().join("docs/live.svg");
    std::fs::write(&path, svg(&terminal.screen())).unwrap();
    terminal.press("q");
    terminal.expect("sandbox$");
    terminal.press("exit\r");
    terminal.exits(0);
    println!("wrote {}", path.display());
}

/// Each word is placed by itself and bars are rectangles, so that the picture does not depend on the reader's fonts.
fn svg(screen: &vt100::Screen) -> String {
    let lines: Vec<String> = screen.contents().lines().map(str::to_owned).collect();
    let (width, height) = (
        CELL.0 * f32::from(COLUMNS + 2),
        CELL.1 * (lines.len() + 1) as f32,
    );
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width:.0} {height:.0}\" font-size=\"14\" \
         font-family=\"DejaVu Sans Mono, Menlo, Consolas, monospace\">\n\
         <rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"#171a21\"/>\n"
    );
    let pieces = regex::Regex::new(&format!("[{BARS}]|[^ {BARS}]+")).unwrap();
    for (row, line) in lines.iter().enumerate() {
        for piece in pieces.find_iter(line) {
            let column = line[..piece.start()].chars().count();
            let cell = screen.cell(row as u16, column as u16).unwrap();
            let fill = match cell.fgcolor() {
                vt100::Color::Idx(1) => "#ff6b6b",
                vt100::Color::Idx(2) => "#7bd88f",
                vt100::Color::Idx(3) => "#f2c94c",
                _ if cell.dim() => "#8a92a3",
                _ => "#dde1e8",
            };
            let (x, y) = (CELL.0 * (column + 1) as f32, CELL.1 * (row as f32 + 1.25));
            match BARS.chars().position(|bar| piece.as_str().starts_with(bar)) {
                Some(level) => {
                    let bar = 2.0 * (level + 1) as f32;
                    writeln!(
                        svg,
                        r#"<rect x="{x:.1}" y="{:.1}" width="7.6" height="{bar}" fill="{fill}"/>"#,
                        y + 2.0 - bar
                    )
                }
                None => {
                    let text = piece.as_str().replace('&', "&amp;").replace('<', "&lt;");
                    writeln!(
                        svg,
                        r#"<text x="{x:.1}" y="{y:.1}" fill="{fill}">{text}</text>"#
                    )
                }
            }
            .unwrap();
        }
    }
    svg + "</svg>\n"
}
