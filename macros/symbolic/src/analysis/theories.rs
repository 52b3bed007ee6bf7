//! The order conditions of every family, as rules for colouring the nodes of rooted trees.
//!
//! A node stands for a part of the field, and its branches for derivatives of it. The link to a branch brings in
//! a table's matrix, and the root a table's weights. See Hairer, Norsett and Wanner, volume I, II.14 and II.15,
//! and volume II, IV.7.

/// How many branches a node may have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Branches {
    Any,
    AtMostOne,
    One,
    NotOne,
}

#[derive(Debug)]
pub struct Colour {
    pub branches: Branches,
    /// The colours of the branches that it may carry, each with the table of that link.
    pub links: &'static [(usize, usize)],
    /// The table of its weights, if a tree with this root has a condition.
    pub root: Option<usize>,
    /// Whether the exact solution has no term for a tree with such a node.
    pub spurious: bool,
}

const fn colour(branches: Branches, links: &'static [(usize, usize)], root: usize) -> Colour {
    Colour { branches, links, root: Some(root), spurious: false }
}

/// A leaf for something that the method gets right by construction, such as time.
const EXACT_LEAF: Colour = Colour { root: None, ..colour(Branches::Any, &[], 0) };

#[derive(Debug)]
pub struct Theory {
    pub colours: &'static [Colour],
    /// How each table's matrix, weights and row sums are written. The identity has no name.
    pub symbols: &'static [[&'static str; 3]],
    /// The highest order that is verified, which keeps the trees to some hundred thousands.
    pub highest: usize,
}

use Branches::{Any, AtMostOne, NotOne, One};

pub const RUNGE_KUTTA: Theory = Theory {
    colours: &[colour(Any, &[(0, 0)], 0)],
    symbols: &[["a", "b", "c"]],
    highest: crate::limits::ORDER,
};

/// The field, and time, which moves by the nodes and not by the rows.
pub const OWN_NODES: Theory = Theory {
    colours: &[colour(Any, &[(0, 0), (1, 1)], 0), EXACT_LEAF],
    symbols: &[["a", "b", "rowsum"], ["", "", "c"]],
    highest: 10,
};

/// The explicit part and the implicit one.
pub const IMEX: Theory = Theory {
    colours: &[colour(Any, &[(0, 0), (1, 1)], 0), colour(Any, &[(0, 0), (1, 1)], 1)],
    symbols: &[["aE", "bE", "cE"], ["aI", "bI", "cI"]],
    highest: 8,
};

/// The Jacobian adds gamma to alpha wherever the field is differentiated just once.
pub const ROSENBROCK: Theory = Theory {
    colours: &[colour(NotOne, &[(0, 0), (1, 0)], 0), colour(One, &[(0, 1), (1, 1)], 0)],
    symbols: &[["alpha", "b", "alpha"], ["beta", "", "beta"]],
    highest: 12,
};

/// The field, and a matrix that has nothing to do with it: a W-method.
pub const INEXACT_JACOBIAN: Theory = Theory {
    colours: &[
        colour(Any, &[(0, 0), (1, 0)], 0),
        Colour { spurious: true, ..colour(One, &[(0, 1), (1, 1)], 0) },
    ],
    symbols: &[["alpha", "b", "alpha"], ["gamma", "", "gamma"]],
    highest: 8,
};

/// The force, the position that it has moved, and the position that the first velocity has.
pub const NYSTROM: Theory = Theory {
    colours: &[colour(Any, &[(1, 0), (2, 3)], 1), colour(One, &[(0, 2)], 0), EXACT_LEAF],
    symbols: &[["a", "b", ""], ["av", "bv", "cv"], ["", "", ""], ["", "", "c"]],
    highest: crate::limits::ORDER,
};

/// The force also reads the velocity that it has changed.
pub const NYSTROM_WITH_VELOCITY: Theory = Theory {
    colours: &[colour(Any, &[(0, 1), (1, 0), (2, 3)], 1), colour(One, &[(0, 2)], 0), EXACT_LEAF],
    highest: 10,
    ..NYSTROM
};

/// The force and the velocity, which read only what the other moves.
pub const ANY_KINETIC_ENERGY: Theory = Theory {
    colours: &[colour(Any, &[(1, 1)], 0), colour(Any, &[(0, 0)], 1)],
    symbols: &[["K", "kick", "k"], ["D", "drift", "d"]],
    highest: 12,
};

/// The velocity is linear in the momentum.
pub const QUADRATIC_KINETIC_ENERGY: Theory = Theory {
    colours: &[colour(Any, &[(1, 1)], 0), colour(AtMostOne, &[(0, 0)], 1)],
    highest: crate::limits::ORDER,
    ..ANY_KINETIC_ENERGY
};
