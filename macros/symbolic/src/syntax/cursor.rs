//! A position in a list of tokens.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};

use crate::diagnostic::{Diagnostic, Place, Result};

pub struct Cursor {
    tokens: Vec<TokenTree>,
    position: usize,
    /// Where an error about a missing token points when none is left.
    end: Span,
}

impl Cursor {
    pub fn new(tokens: TokenStream) -> Self {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let end = tokens.last().map_or_else(Span::call_site, TokenTree::span);
        Self { tokens, position: 0, end }
    }

    pub fn inside(group: &Group) -> Self {
        Self { end: group.span_close(), ..Self::new(group.stream()) }
    }

    pub fn peek(&self, ahead: usize) -> Option<&TokenTree> {
        self.tokens.get(self.position + ahead)
    }

    pub fn advance(&mut self) -> Option<TokenTree> {
        let token = self.peek(0).cloned()?;
        self.position += 1;
        Some(token)
    }

    pub fn is_done(&self) -> bool {
        self.peek(0).is_none()
    }

    pub fn span(&self) -> Span {
        self.peek(0).map_or(self.end, TokenTree::span)
    }

    pub fn previous_span(&self) -> Span {
        self.position.checked_sub(1).map_or(self.end, |last| self.tokens[last].span())
    }

    /// From `first` to the token last taken.
    pub fn since(&self, first: Span) -> Place {
        Place { first, last: self.previous_span() }
    }

    pub fn punct(&self, ahead: usize) -> Option<char> {
        match self.peek(ahead) {
            Some(TokenTree::Punct(punct)) => Some(punct.as_char()),
            _ => None,
        }
    }

    pub fn eat(&mut self, punct: char) -> bool {
        let found = self.punct(0) == Some(punct);
        self.position += usize::from(found);
        found
    }

    pub fn at_word(&self, word: &str) -> bool {
        matches!(self.peek(0), Some(TokenTree::Ident(ident)) if ident == word)
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.at_word(word);
        self.position += usize::from(found);
        found
    }

    pub fn eat_ident(&mut self) -> Option<Ident> {
        let Some(TokenTree::Ident(ident)) = self.peek(0).cloned() else { return None };
        self.position += 1;
        Some(ident)
    }

    pub fn eat_group(&mut self, delimiter: Delimiter) -> Option<Group> {
        match self.peek(0) {
            Some(TokenTree::Group(group)) if group.delimiter() == delimiter => {
                let group = group.clone();
                self.position += 1;
                Some(group)
            }
            _ => None,
        }
    }

    /// Opens the invisible group that `macro_rules!` puts around a fragment such as `$vis`.
    pub fn open_fragment(&mut self) {
        if let Some(group) = self.eat_group(Delimiter::None) {
            self.position -= 1;
            self.tokens.splice(self.position..=self.position, group.stream());
        }
    }

    /// Whether the line of dashes between A and the weights starts here.
    pub fn at_rule(&self) -> bool {
        matches!([0, 1, 2].map(|ahead| self.punct(ahead)), [Some('-'), Some('-'), Some('-' | '+')])
    }

    /// Whether a token comes before the next semicolon.
    pub fn row_has(&self, punct: char) -> bool {
        let mut row = (0..self.tokens.len() - self.position).map(|ahead| self.punct(ahead));
        row.find(|&found| found == Some(punct) || found == Some(';')) == Some(Some(punct))
    }

    pub fn rest(&self) -> TokenStream {
        self.tokens[self.position..].iter().cloned().collect()
    }

    pub fn expect(&mut self, punct: char, purpose: &str) -> Result<()> {
        if self.eat(punct) { Ok(()) } else { Err(self.expected(&format!("`{punct}` {purpose}"))) }
    }

    pub fn expect_end(&self, what: &str) -> Result<()> {
        if self.is_done() { Ok(()) } else { Err(self.expected(what)) }
    }

    pub fn expected(&self, what: &str) -> Diagnostic {
        let found = match self.peek(0) {
            None => return Diagnostic::new(self.end, format!("expected {what}")),
            Some(TokenTree::Group(group)) => match group.delimiter() {
                Delimiter::Brace => "{".into(),
                Delimiter::Bracket => "[".into(),
                Delimiter::Parenthesis | Delimiter::None => "(".into(),
            },
            Some(token) => token.to_string(),
        };
        let error = Diagnostic::new(self.span(), format!("expected {what}, found `{found:.40}`"));
        match found.as_str() {
            "^" => error.help("write a power as a product, with `let` if it is long"),
            "#" => error.help("attributes and `///` comments go before `struct`; elsewhere use `//`"),
            _ => error,
        }
    }
}
