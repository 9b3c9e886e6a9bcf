//! Seeded inputs for the jobs.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use firesteel::{Error, Result};

use crate::jobs::DIMENSIONS;

/// SplitMix64.
struct Dice(u64);

impl Dice {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ (mixed >> 31)
    }

    fn fraction(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.fraction()).ln()).sqrt() * (std::f64::consts::TAU * self.fraction()).cos()
    }
}

/// `size` is in bytes for text, and otherwise in records.
pub fn generate(kind: &str, size: u64, path: &str) -> Result<()> {
    let (mut out, mut dice) = (BufWriter::with_capacity(1 << 20, File::create(path)?), Dice(1));
    match kind {
        "wordcount" => text(&mut out, &mut dice, size)?,
        "sort" => (0..size * 25).try_for_each(|_| out.write_all(&dice.bits().to_le_bytes()[..4]))?,
        // Ten links from each page, most of them to pages with low numbers.
        "pagerank" => (0..size).try_for_each(|edge| {
            writeln!(out, "{} {}", edge % (size / 10), (dice.fraction().powi(2) * (size / 10) as f64) as u64)
        })?,
        // Ten clusters, each off the origin along one axis.
        "kmeans" => (0..size as usize * DIMENSIONS).try_for_each(|at| {
            let shift = if at % DIMENSIONS == at / DIMENSIONS % DIMENSIONS { 4.0 } else { 0.0 };
            out.write_all(&(dice.normal() + shift).to_be_bytes())
        })?,
        other => return Err(Error::msg(format!("{other} has no input"))),
    }
    Ok(out.flush()?)
}

/// Twelve words on a line, by Zipf's law from a million of 3 to 10 letters.
fn text(out: &mut impl Write, dice: &mut Dice, bytes: u64) -> io::Result<()> {
    const WORDS: u32 = 1_000_000;
    let words: Vec<Vec<u8>> =
        (0..WORDS).map(|_| (0..3 + dice.bits() % 8).map(|_| b'a' + (dice.bits() % 26) as u8).collect()).collect();
    let mut written = 0;
    while written < bytes {
        for place in 1..=12 {
            // This inverts the integral of 1 / rank.
            let rank = (0.5 * (2.0 * f64::from(WORDS)).powf(dice.fraction())).round() as usize;
            let word = &words[rank - 1];
            out.write_all(word)?;
            out.write_all(if place == 12 { b"\n" } else { b" " })?;
            written += word.len() as u64 + 1;
        }
    }
    Ok(())
}
