//! Coloured rooted trees, which index the order conditions.

use std::ops::Range;

use super::theories::{Branches, Theory};

/// The tree `stem` with `branch` joined to its root. No other branch of the root has a higher index.
#[derive(Clone, Copy, Debug)]
pub struct Tree {
    pub stem: usize,
    pub branch: usize,
    /// The table whose matrix joins `branch`.
    pub link: usize,
    colour: usize,
    /// The number of the root's branches.
    pub branches: usize,
    /// How often the root carries `branch`.
    copies: u64,
    /// gamma.
    density: u64,
    /// sigma.
    pub symmetry: u64,
    spurious: bool,
}

impl Tree {
    /// The condition is `Phi = 1 / density`, or `Phi = 0` if there is none.
    pub fn density(&self) -> Option<u64> {
        (!self.spurious).then_some(self.density)
    }
}

/// Every tree of a theory up to some order, by increasing order. Some only serve as the stems of others.
#[derive(Debug)]
pub struct Forest {
    pub theory: &'static Theory,
    pub trees: Vec<Tree>,
    /// `ends[n]` is the number of trees with at most n nodes.
    ends: Vec<usize>,
}

impl Forest {
    pub fn new(theory: &'static Theory) -> Self {
        let node = |colour: usize| Tree {
            stem: 0,
            branch: 0,
            link: 0,
            colour,
            branches: 0,
            copies: 0,
            density: 1,
            symmetry: 1,
            spurious: theory.colours[colour].spurious,
        };
        let colours = theory.colours.len();
        Self { theory, trees: (0..colours).map(node).collect(), ends: vec![0, colours] }
    }

    /// The indices of the trees with this many nodes, which are made on first use.
    pub fn of_order(&mut self, order: usize) -> Range<usize> {
        while self.ends.len() <= order {
            self.grow();
        }
        self.ends[order - 1]..self.ends[order]
    }

    fn is_whole(&self, tree: &Tree) -> bool {
        match self.theory.colours[tree.colour].branches {
            Branches::One => tree.branches == 1,
            Branches::NotOne => tree.branches != 1,
            Branches::Any | Branches::AtMostOne => true,
        }
    }

    /// The table of the weights in a tree's condition, if it has one.
    pub fn root(&self, tree: &Tree) -> Option<usize> {
        if self.is_whole(tree) { self.theory.colours[tree.colour].root } else { None }
    }

    fn grow(&mut self) {
        let order = self.ends.len();
        for branch_order in 1..order {
            let stem_order = order - branch_order;
            for branch in self.of_order(branch_order) {
                let new = self.trees[branch];
                if !self.is_whole(&new) {
                    continue;
                }
                for stem in self.of_order(stem_order) {
                    let old = self.trees[stem];
                    // Trees of one order are sorted by their last branch.
                    if old.branch > branch {
                        break;
                    }
                    let Some(link) = self.link(&old, &new) else { continue };
                    let copies = if old.branch == branch { old.copies + 1 } else { 1 };
                    self.trees.push(Tree {
                        stem,
                        branch,
                        link,
                        colour: old.colour,
                        branches: old.branches + 1,
                        copies,
                        density: old.density / stem_order as u64 * order as u64 * new.density,
                        symmetry: old.symmetry * new.symmetry * copies,
                        spurious: old.spurious || new.spurious,
                    });
                }
            }
        }
        self.ends.push(self.trees.len());
    }

    /// The table that joins a branch to a stem, if the stem's root may carry it.
    fn link(&self, stem: &Tree, branch: &Tree) -> Option<usize> {
        let colour = &self.theory.colours[stem.colour];
        let is_full = stem.branches == 1 && matches!(colour.branches, Branches::One | Branches::AtMostOne);
        colour.links.iter().find(|link| !is_full && link.0 == branch.colour).map(|link| link.1)
    }

    /// The two sides of a tree's condition, such as `sum b_i c_i a_ij c_j` and `1/8`.
    pub fn condition(&self, index: usize) -> (String, String) {
        let tree = &self.trees[index];
        let mut factors = vec![format!("sum {}_i", self.theory.symbols[self.root(tree).unwrap_or(0)][1])];
        self.write_factors(tree, 'i', &mut "jklmnpqrstuvwxyz".chars(), &mut factors);
        let right = match tree.density() {
            None => "0".into(),
            Some(1) => "1".into(),
            Some(density) => format!("1/{density}"),
        };
        (factors.join(" "), right)
    }

    fn write_factors(&self, tree: &Tree, index: char, unused: &mut std::str::Chars, out: &mut Vec<String>) {
        let stems = std::iter::successors(Some(tree), |tree| Some(&self.trees[tree.stem]));
        let mut joints: Vec<_> = stems.take(tree.branches).collect();
        joints.reverse();
        for equal in joints.chunk_by(|x, y| x.branch == y.branch) {
            let (branch, [matrix, _, sums]) =
                (&self.trees[equal[0].branch], self.theory.symbols[equal[0].link]);
            match (branch.branches, equal.len()) {
                (0, 1) if !sums.is_empty() => out.push(format!("{sums}_{index}")),
                (0, leaves) if !sums.is_empty() => out.push(format!("{sums}_{index}^{leaves}")),
                _ if matrix.is_empty() => self.write_factors(branch, index, unused, out),
                _ => equal.iter().for_each(|_| {
                    let inner = unused.next().expect("there is a letter for each node");
                    out.push(format!("{matrix}_{index}{inner}"));
                    self.write_factors(branch, inner, unused, out);
                }),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::theories::*;
    use super::*;

    fn conditions(theory: &'static Theory, orders: usize) -> Vec<usize> {
        let mut forest = Forest::new(theory);
        let count =
            |order| forest.of_order(order).filter(|&i| forest.root(&forest.trees[i]).is_some()).count();
        (1..=orders).map(count).collect()
    }

    #[test]
    fn the_numbers_of_conditions_are_the_published_ones() {
        assert_eq!(conditions(&RUNGE_KUTTA, 8), [1, 1, 2, 4, 9, 20, 48, 115]);
        assert_eq!(conditions(&ROSENBROCK, 8), conditions(&RUNGE_KUTTA, 8));
        // Kennedy and Carpenter (2003), for two methods that share nothing.
        assert_eq!(conditions(&IMEX, 6), [2, 4, 14, 52, 214, 916]);
        // Hairer and Wanner, table IV.7.3, has their running sums: 1, 3, 8, 21, 58, 166.
        assert_eq!(conditions(&INEXACT_JACOBIAN, 6), [1, 2, 5, 13, 37, 108]);
        // The velocity has 1, 1, 2, 3, 6, 10, 20, 36 conditions, and the position those of one order less.
        assert_eq!(conditions(&NYSTROM, 8), [1, 2, 3, 5, 9, 16, 30, 56]);
    }
}
