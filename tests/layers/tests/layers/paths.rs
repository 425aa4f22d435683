//! The paths that one source file names. Tokens are enough to find them, even in the input of a macro.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The names in `a::b::c`.
pub type Names = Vec<String>;

/// A path, as it would be written at the top level of its file.
pub struct Mention {
    pub path: Names,
    /// The name that it brings in, if it is in a `use` at the top level.
    pub binds: Option<String>,
}

pub fn mentions(source: &str) -> Vec<Mention> {
    let mut found = Vec::new();
    scan(source.parse().expect("the source is Rust"), Scope::default(), &mut found);
    found
}

#[derive(Clone, Copy, Default)]
struct Scope {
    is_nested: bool,
    /// How many `mod name { … }` enclose it.
    inline_modules: usize,
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident == word)
}

fn is_punct(token: &TokenTree, letter: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == letter)
}

fn after_separator(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    match tokens {
        [first, second, rest @ ..] if is_punct(first, ':') && is_punct(second, ':') => Some(rest),
        _ => None,
    }
}

fn scan(stream: TokenStream, scope: Scope, found: &mut Vec<Mention>) {
    let tokens: Vec<TokenTree> = stream.into_iter().collect();
    let mut rest = &tokens[..];
    loop {
        rest = match rest {
            [] => return,
            // `pub(in crate::a)` imports nothing.
            [word, TokenTree::Group(_), rest @ ..] if is_word(word, "pub") => rest,
            [word, _, TokenTree::Group(body), rest @ ..] if is_word(word, "mod") => {
                scan(
                    body.stream(),
                    Scope { is_nested: true, inline_modules: scope.inline_modules + 1 },
                    found,
                );
                rest
            }
            [TokenTree::Group(group), rest @ ..] => {
                scan(group.stream(), Scope { is_nested: true, ..scope }, found);
                rest
            }
            [word, rest @ ..] if is_word(word, "use") => take_paths(rest, scope, !scope.is_nested, found),
            [TokenTree::Ident(_), next @ ..] if after_separator(next).is_some() => {
                take_paths(rest, scope, false, found)
            }
            [_, rest @ ..] => rest,
        };
    }
}

/// Notes the path, or the tree of paths, that `tokens` begin with. Returns what follows.
fn take_paths<'a>(
    tokens: &'a [TokenTree],
    scope: Scope,
    binds: bool,
    found: &mut Vec<Mention>,
) -> &'a [TokenTree] {
    let mut leaves = Vec::new();
    let rest = take_tree(tokens, Names::new(), &mut leaves);
    for mut leaf in leaves {
        let leading_supers = leaf.path.iter().take_while(|name| *name == "super").count();
        leaf.path.drain(..leading_supers.min(scope.inline_modules));
        found.push(Mention { path: leaf.path, binds: leaf.binds.filter(|_| binds) });
    }
    rest
}

fn take_tree<'a>(tokens: &'a [TokenTree], mut path: Names, leaves: &mut Vec<Mention>) -> &'a [TokenTree] {
    match tokens {
        [TokenTree::Group(group), rest @ ..] if group.delimiter() == Delimiter::Brace => {
            let inner: Vec<TokenTree> = group.stream().into_iter().collect();
            for branch in inner.split(|token| is_punct(token, ',')).filter(|branch| !branch.is_empty()) {
                take_tree(branch, path.clone(), leaves);
            }
            rest
        }
        [TokenTree::Ident(name), rest @ ..] => {
            if name != "self" {
                path.push(name.to_string());
            }
            if let Some(rest) = after_separator(rest) {
                return take_tree(rest, path, leaves);
            }
            let binds = match rest {
                [word, alias, ..] if is_word(word, "as") => Some(alias.to_string()),
                _ => path.last().cloned(),
            };
            leaves.push(Mention { path, binds });
            rest
        }
        // A glob, or the `<` of a function's type arguments.
        _ => {
            leaves.push(Mention { path, binds: None });
            tokens
        }
    }
}
