//! The programs' commands and flags, and the settings.

use super::compare;
use crate::harness::{output_of, program, read};

/// Each argument and flag in a command's short help, with its default and its choices, and so on for its subcommands.
fn entries(command: &str) -> Vec<String> {
    let mut words = command.split(' ');
    let help = output_of(program(words.next().unwrap()).args(words).arg("-h"));
    let mut lines = vec![command.to_owned()];
    for section in help.split("\n\n") {
        let Some((title, body)) = section.split_once(":\n") else { continue };
        // A long entry has its description on the next line.
        for entry in body.replace("\n          ", "  ").lines().map(str::trim) {
            let (name, about) = entry.split_once("  ").unwrap_or((entry, ""));
            match (title, name) {
                (_, "help" | "-h, --help") => {}
                ("Commands", _) => lines.extend(entries(&format!("{command} {name}"))),
                _ => {
                    let note = |label| Some(about.split_once(label)?.1.split_once(']')?.0);
                    let choices = note("[possible values: ").into_iter().flat_map(|choices| choices.split(", "));
                    lines.push(format!("{command} {name}"));
                    lines.extend(note("[default: ").map(|default| format!("{command} {name} default {default}")));
                    lines.extend(choices.map(|choice| format!("{command} {name} may be {choice}")));
                }
            }
        }
    }
    lines
}

#[test]
fn the_commands() {
    compare("commands", ["firesteel", "firesteel-operator", "firesteel-examples"].into_iter().flat_map(entries));
}

/// The runtime's own test keeps that page equal to the code.
#[test]
fn the_settings() {
    let page = read("docs/settings.md");
    let rows = page.lines().filter(|line| line.starts_with("| `spark."));
    compare(
        "settings",
        rows.map(|row| row.split('|').take(3).collect::<String>().replace('`', "").trim().replace("  ", " = ")),
    );
}
