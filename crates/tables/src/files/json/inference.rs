//! Finds the columns of JSON files.

use firesteel_runtime::Task;
use firesteel_storage::input::Split;
use firesteel_types::SparkType;
use firesteel_types::inference::merge;
use firesteel_types::json::{Decoder, Tape};

use super::JsonOptions;
use super::documents::{Documents, Verdict};
use crate::Result;
use crate::files::text::{ParseMode, Sample};
use crate::files::warnings::Misreading;

/// Widens a struct until it holds the documents in a split. The result says whether the file seems to be misread.
pub fn infer_type(
    known: &mut SparkType,
    split: &Split,
    options: &JsonOptions,
    sample: &mut Sample,
    task: &Task,
) -> Result<Option<Misreading>> {
    let mut documents = Documents::open(split, options, task.max_record_bytes())?;
    let records = &options.text.records;
    let times = records.time_formats()?;
    let inference = options.json.inference;
    let mut tape = Tape::default();
    let mut decoder = Decoder::new(known);
    while documents.advance()? {
        task.check_killed()?;
        if !options.text.is_multi_line && !sample.takes_next() {
            continue;
        }
        // The objects of an array count only if all of it turns out to be sound.
        let mut found: Option<SparkType> = None;
        let verdict = documents.parse(&mut tape, |object| {
            if !inference.is_covered(object, &decoder, &times) {
                let so_far = found.as_ref().unwrap_or(known);
                let wider = merge(so_far, &inference.type_of(object, &times));
                if wider != *so_far {
                    decoder = Decoder::new(&wider);
                    found = Some(wider);
                }
            }
        })?;
        if let Verdict::Malformed(_) = verdict {
            let corrupt = SparkType::structure([(records.corrupt_column(), SparkType::String)]);
            let settled = if records.mode == ParseMode::Permissive { merge(known, &corrupt) } else { known.clone() };
            if found.is_some() || settled != *known {
                decoder = Decoder::new(&settled);
                *known = settled;
            }
        } else if let Some(found) = found {
            *known = found;
        }
    }
    Ok(documents.misreading())
}
