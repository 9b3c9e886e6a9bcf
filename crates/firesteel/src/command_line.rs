//! Takes Firesteel's own options out of a program's command line.

use std::ffi::OsString;

use crate::{Builder, Error, Result};

/// `--master` and `--conf` may stand anywhere before a `--`. Everything else is the program's, and so is the `--`.
pub fn parse(arguments: impl Iterator<Item = OsString>) -> Result<Builder> {
    let arguments =
        arguments.map(|text| text.into_string().map_err(|text| Error::msg(format!("{text:?} is not UTF-8"))));
    let mut arguments = arguments.collect::<Result<Vec<_>>>()?.into_iter();
    let mut builder = Builder::new();
    let mut rest = Vec::new();
    while let Some(argument) = arguments.next() {
        let (option, attached) =
            argument.split_once('=').map_or((&*argument, None), |(option, value)| (option, Some(value)));
        if !matches!(option, "--master" | "--conf") {
            let ends_options = argument == "--";
            rest.push(argument);
            rest.extend(arguments.by_ref().take(if ends_options { usize::MAX } else { 0 }));
            continue;
        }
        let value = attached.map(str::to_owned).or_else(|| arguments.next());
        let value = value.ok_or_else(|| Error::msg(format!("{option} needs a value")))?;
        builder = match value.split_once('=') {
            _ if option == "--master" => builder.master(value),
            Some((key, value)) => builder.conf(key.trim(), value),
            None => return Err(Error::msg(format!("--conf takes KEY=VALUE, but was given {value:?}"))),
        };
    }
    Ok(builder.args(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> Result<Builder> {
        parse(line.split(' ').map(OsString::from))
    }

    #[test]
    fn options_are_taken_from_anywhere_before_a_double_dash() {
        let expected =
            Builder::new().master("local[3]").conf("a", "b=c").conf("d", "").args(["in", "--x=1", "--", "--conf"]);
        assert_eq!(parsed("--conf a=b=c in --master=local[3] --x=1 --conf=d= -- --conf").unwrap(), expected);
    }

    #[test]
    fn an_incomplete_option_is_refused() {
        assert_eq!(parsed("in --master").unwrap_err().to_string(), "--master needs a value");
        assert_eq!(parsed("--conf a").unwrap_err().to_string(), "--conf takes KEY=VALUE, but was given \"a\"");
    }
}
