//! Rooted trees, which index the order conditions (Hairer, Norsett and Wanner, volume I, II.2).

use std::ops::Range;

/// The tree `stem` with `branch` joined to its root. No other branch of the root has a higher index.
#[derive(Clone, Copy, Debug)]
pub struct Tree {
    pub stem: usize,
    pub branch: usize,
    /// How often the root carries `branch`. Zero for the single node.
    copies: u64,
    /// gamma: the condition is `Phi = 1 / density`.
    pub density: u64,
    /// sigma.
    pub symmetry: u64,
}

/// Every tree up to some order, by increasing order. Tree 0 is the single node.
#[derive(Debug)]
pub struct Forest {
    pub trees: Vec<Tree>,
    /// `ends[n]` is the number of trees with at most n nodes.
    ends: Vec<usize>,
}

impl Forest {
    pub fn new() -> Self {
        Self {
            trees: vec![Tree { stem: 0, branch: 0, copies: 0, density: 1, symmetry: 1 }],
            ends: vec![0, 1],
        }
    }

    /// The indices of the trees with this many nodes, which are made on first use.
    pub fn of_order(&mut self, order: usize) -> Range<usize> {
        while self.ends.len() <= order {
            self.grow();
        }
        self.ends[order - 1]..self.ends[order]
    }

    fn grow(&mut self) {
        let order = self.ends.len();
        for branch_order in 1..order {
            let stem_order = order - branch_order;
            for branch in self.of_order(branch_order) {
                let Tree { density, symmetry, .. } = self.trees[branch];
                for stem in self.of_order(stem_order) {
                    let old = self.trees[stem];
                    // Trees of one order are sorted by their last branch.
                    if old.branch > branch {
                        break;
                    }
                    let copies = if old.branch == branch { old.copies + 1 } else { 1 };
                    self.trees.push(Tree {
                        stem,
                        branch,
                        copies,
                        density: old.density / stem_order as u64 * order as u64 * density,
                        symmetry: old.symmetry * symmetry * copies,
                    });
                }
            }
        }
        self.ends.push(self.trees.len());
    }

    /// The left side of a tree's condition, such as `sum b_i c_i a_ij c_j`.
    pub fn condition(&self, tree: usize) -> String {
        let mut factors = vec!["sum b_i".to_string()];
        self.write_factors(tree, 'i', &mut "jklmnpqrstuvwxyz".chars(), &mut factors);
        factors.join(" ")
    }

    fn write_factors(
        &self,
        mut tree: usize,
        index: char,
        unused: &mut std::str::Chars,
        out: &mut Vec<String>,
    ) {
        let mut branches = Vec::new();
        while tree != 0 {
            branches.push(self.trees[tree].branch);
            tree = self.trees[tree].stem;
        }
        match branches.iter().filter(|&&branch| branch == 0).count() {
            0 => {}
            1 => out.push(format!("c_{index}")),
            leaves => out.push(format!("c_{index}^{leaves}")),
        }
        for &branch in branches.iter().rev().filter(|&&branch| branch != 0) {
            let inner = unused.next().expect("there is a letter for each node");
            out.push(format!("a_{index}{inner}"));
            self.write_factors(branch, inner, unused, out);
        }
    }
}
