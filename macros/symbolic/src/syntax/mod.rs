//! The grammar of a declaration.

mod attributes;
mod blocks;
mod expression;
pub mod file;
mod number;
mod rows;
mod slashes;
mod tokens;

use proc_macro2::{Delimiter, Ident, TokenStream};

pub use attributes::{Claim, Claims, Header};
pub use blocks::{Block, Form};
use expression::Reader;
pub use expression::{Expression, Function, Operation};
pub use number::Number;
pub use rows::Row;
pub use slashes::explain as explain_slashes;
use tokens::{check_size, expect_end, inside, parse_with};

use crate::diagnostic::Result;

/// A declaration whose rows have the right lengths.
#[derive(Debug)]
pub struct Declaration {
    pub header: Header,
    pub claims: Claims,
    pub bindings: Vec<(Ident, Expression)>,
    pub form: Form,
    /// In the order that [`Form`] gives.
    pub blocks: Vec<Block>,
}

impl Declaration {
    /// Every expression but the polynomials of dense output.
    pub fn step_expressions(&self) -> impl Iterator<Item = &Expression> {
        let rows = self.blocks.iter().flat_map(|block| block.stages.iter().chain(&block.weights));
        self.bindings.iter().map(|(_, expression)| expression).chain(rows.flat_map(Row::expressions))
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let dense = self.blocks.iter().flat_map(|block| &block.dense).flat_map(|dense| &dense.rows);
        self.step_expressions().chain(dense.flat_map(Row::expressions))
    }
}

/// The declared type, if the tokens can be read that far.
#[must_use]
pub fn header(tokens: TokenStream) -> Option<Header> {
    let is_body = |token: &_| matches!(token, proc_macro2::TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
    let tokens = tokens.into_iter().take_while(|token| !is_body(token)).collect();
    check_size(&tokens).and_then(|()| parse_with(tokens, attributes::header)).ok().map(|(header, _)| header)
}

pub fn parse(tokens: TokenStream) -> Result<Declaration> {
    check_size(&tokens)?;
    parse_with(tokens, |input| {
        let (header, own_attributes) = attributes::header(input)?;
        let mut reader = Reader::default();
        let (form, blocks) =
            inside(input, Delimiter::Brace, "`{` after the name", |body| blocks::parse(body, &mut reader))?;
        expect_end(input, "nothing more, since one `tableau!` declares one method")?;
        let claims = attributes::claims(&own_attributes, form)?;
        Ok(Declaration { header, claims, bindings: reader.bindings, form, blocks })
    })
}
