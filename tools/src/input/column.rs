//! Finding the column, or JSON field, that an option names.

use anyhow::{Context, Result, bail};

use crate::output::messages::quoted_list;

/// Whether `name` is `wanted`, apart from letter case and the spaces around it.
pub fn resembles(name: &str, wanted: &str) -> bool {
    fn folded(name: &str) -> impl Iterator<Item = char> {
        name.trim().chars().flat_map(char::to_lowercase)
    }
    // Every row is compared with the header, and most differ in their first letter.
    if let (Some(a), Some(b)) = (name.bytes().next(), wanted.bytes().next())
        && a.is_ascii_graphic()
        && b.is_ascii_graphic()
        && !a.eq_ignore_ascii_case(&b)
    {
        return false;
    }
    folded(name).eq(folded(wanted))
}

/// The position of `wanted` among `names`, if it is there. An exact match is preferred to a resemblance.
pub fn position<'a>(names: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Result<Option<usize>> {
    let exact = names.clone().any(|name| name == wanted);
    let is_match = |name: &str| if exact { name == wanted } else { resembles(name, wanted) };
    let mut matches = names.enumerate().filter(|(_, name)| is_match(name));
    match (matches.next(), matches.next()) {
        (Some((a, first)), Some((b, second))) => {
            bail!("{wanted:?} could be column {} ({first:?}) or column {} ({second:?}).", a + 1, b + 1)
        }
        (found, _) => Ok(found.map(|(position, _)| position)),
    }
}

/// The position of a column that must be there.
pub fn find<'a>(names: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Result<usize> {
    position(names.clone(), wanted)?.with_context(|| missing(names, wanted))
}

/// The columns that options ask for. Commas in an option separate names, unless a column has that very name.
pub fn listed<'a>(
    names: impl Iterator<Item = &'a str> + Clone,
    options: &[String],
) -> impl Iterator<Item = &str> {
    options.iter().flat_map(move |option| {
        let is_list = option.contains(',') && !names.clone().any(|name| resembles(name, option));
        option.split(move |c| is_list && c == ',')
    })
}

/// Whether `name` may be the first column that `option` asks for.
pub fn leads(name: &str, option: &str) -> bool {
    resembles(name, option) || option.split_once(',').is_some_and(|(first, _)| resembles(name, first))
}

/// The message for a column that is not among `names`.
pub fn missing<'a>(names: impl Iterator<Item = &'a str>, wanted: &str) -> String {
    format!("There is no column {wanted:?}. The columns are: {}.", quoted_list(names))
}
