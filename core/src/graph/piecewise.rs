//! Several paths of a field as one graph without branches.
//!
//! Which path is taken, and which side of each kink, is held in numbers that follow the parameters. So each member of a batch
//! has a smooth field of its own, and margins that stay positive for as long as that is the true one.

use super::node::{Op, Reads};
use super::path::{Path, Point};
use super::program::{Output, Program};
use super::record::{Recording, Symbol};
use crate::number::{Elementary, Outcomes, Scalar};

pub struct Piecewise {
    pub paths: Vec<Path>,
    /// Its parameters end with the holds.
    pub field: Path,
    /// The number of components, and of parameters before the holds.
    pub inputs: [usize; 2],
    pub holds: usize,
    /// From the field's inputs to the margins, and with the rates of t and u to theirs. `None` if it cannot switch.
    pub margins: Option<[Program; 2]>,
    holds_kinks: bool,
}

/// Whether a field may have narrow features in time, and what they depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Features {
    None,
    Shared,
    /// On parameters or the state.
    Own,
}

impl Piecewise {
    pub fn new(recordings: &[Recording], holds_kinks: bool) -> Option<Self> {
        let paths: Vec<_> = recordings.iter().map(Path::new).collect::<Result<_, _>>().ok()?;
        let (d, count) = (paths[0].graph.inputs[1], paths[0].graph.inputs[2]);
        let kinks = paths.iter().map(|path| kinks(path, holds_kinks).len()).max()?;
        let holds = kinks + usize::from(paths.len() > 1);
        let most =
            paths.iter().map(|path| self::kinks(path, holds_kinks).len() + bounding(path).count()).max()?;
        let pieces = |at: Point<'_, Symbol>| {
            let (own, held) = (Point { p: &at.p[..count], ..at }, &at.p[count..]);
            let piece = |path: &Path| {
                let (slope, conditions) = with_kinks(path, own, holds_kinks, Some(held));
                let signed =
                    |(&condition, &hold): (&Symbol, &Symbol)| hold.if_less(zero(), -condition, condition);
                let mut margins: Vec<_> = conditions.iter().zip(held).map(signed).collect();
                let sides = path.sides(own, &mut Vec::new()).to_vec();
                margins.extend(
                    bounding(path).map(|(guard, sign)| (sides[guard][0] - sides[guard][1]).scale_by(sign)),
                );
                margins.resize(most, Symbol::constant(1.0));
                [slope, margins].concat()
            };
            let chosen = |(_, later): (usize, Vec<Symbol>), (index, own): (usize, Vec<Symbol>)| {
                let bound = Symbol::constant(index as f64 + 0.5);
                (
                    index,
                    own.iter()
                        .zip(later)
                        .map(|(&own, later)| held[kinks].if_less(bound, own, later))
                        .collect(),
                )
            };
            paths.iter().map(piece).enumerate().rev().reduce(chosen).map_or(Vec::new(), |(_, all)| all)
        };
        let anywhere = vec![1.0; d.max(count + holds)];
        let at = Point { t: 1.0, u: &anywhere[..d], p: &anywhere[..count + holds] };
        let field =
            Path::trace(&|t, u, p, du| du.copy_from_slice(&pieces(Point { t, u, p })[..d]), at).ok()?;
        let margins = match most {
            0 => None,
            _ => {
                let margins = |x: &[&[Symbol]]| pieces(Point { t: x[0][0], u: x[1], p: x[2] }).split_off(d);
                let values = Program::record(&[1, d, count + holds], &[Output::Set(most)], margins).ok()?;
                let rates = values.along(1 + d)?;
                Some([values, rates])
            }
        };
        Some(Self { paths, field, inputs: [d, count], holds, margins, holds_kinks })
    }

    /// The holds at a point, and a number that is 1 if it lies on one of the paths and 0 if not.
    pub fn choose(&self, at: Point<'_, Symbol>) -> (Vec<Symbol>, Symbol) {
        let (mut holds, mut is_known) = (vec![zero(); self.holds], zero());
        for (index, path) in self.paths.iter().enumerate() {
            let mut fits = Symbol::constant(1.0);
            for (&[x, y], guard) in path.sides(at, &mut Vec::new()).iter().zip(path.guards()) {
                let Outcomes { less, equal, greater, .. } = guard.outcomes;
                let [less, equal, greater] =
                    [less, equal, greater].map(|allowed| if allowed { fits } else { zero() });
                fits = x.if_less(y, less, y.if_less(x, greater, equal));
            }
            let (_, mut own) = with_kinks(path, at, self.holds_kinks, None);
            own.resize(self.holds, Symbol::constant(index as f64));
            holds.iter_mut().zip(own).for_each(|(hold, own)| *hold = zero().if_less(fits, own, *hold));
            is_known = zero().if_less(fits, fits, is_known);
        }
        (holds, is_known)
    }

    /// Whether each margin reads the state on some path.
    pub fn margins_read_state(&self) -> Vec<bool> {
        let mut all = Vec::new();
        for path in &self.paths {
            let reads = path.graph.reads();
            let of_kinks = kinks(path, self.holds_kinks)
                .into_iter()
                .map(|id| reads[path.graph.nodes[id].args[0] as usize]);
            for (k, own) in
                of_kinks.chain(bounding(path).map(|(guard, _)| path.guards()[guard].reads)).enumerate()
            {
                all.resize(all.len().max(k + 1), false);
                all[k] |= own.state;
            }
        }
        all
    }

    /// Going by the functions that [`Swept`](crate::number::Swept) watches.
    pub fn features(&self) -> Features {
        let of_path = |Path { graph, .. }: &Path| {
            let (reads, mut is_own, mut found) = (graph.reads(), Vec::new(), Features::None);
            for (id, node) in graph.nodes.iter().enumerate() {
                is_own
                    .push((id > 0 && node.op == Op::Input) || node.operands().any(|operand| is_own[operand]));
                let watched = match node.op {
                    Op::Div => node.args[1] as usize,
                    Op::Apply(Elementary::Sin | Elementary::Cos | Elementary::Powi(0..8)) => continue,
                    Op::Apply(_) | Op::Power => id,
                    _ => continue,
                };
                if reads[watched].time {
                    found = found.max(if is_own[watched] { Features::Own } else { Features::Shared });
                }
            }
            found
        };
        self.paths.iter().map(of_path).max().unwrap_or(Features::None)
    }
}

fn zero() -> Symbol {
    Symbol::constant(0.0)
}

/// The nodes of the kinks that a solution can meet.
fn kinks(Path { graph, .. }: &Path, are_held: bool) -> Vec<usize> {
    let reads = graph.reads();
    let moves = |id: usize| reads[graph.nodes[id].args[0] as usize] != Reads::default();
    (0..graph.nodes.len()).filter(|&id| are_held && graph.nodes[id].op == Op::Select && moves(id)).collect()
}

/// The guards that a solution can meet, each with the sign that makes it positive on the path.
fn bounding(path: &Path) -> impl Iterator<Item = (usize, f64)> {
    let moving = path.guards().iter().enumerate().filter(|(_, guard)| guard.reads != Reads::default());
    moving.flat_map(|(index, guard)| {
        let signs = [(guard.outcomes.less, 1.0), (guard.outcomes.greater, -1.0)];
        signs.into_iter().filter(|&(is_allowed, _)| !is_allowed).map(move |(_, sign)| (index, sign))
    })
}

/// The slope, and the number whose sign decides each kink unless `held` does.
fn with_kinks(
    path: &Path,
    at: Point<'_, Symbol>,
    are_held: bool,
    held: Option<&[Symbol]>,
) -> (Vec<Symbol>, Vec<Symbol>) {
    let (kinks, mut conditions) = (kinks(path, are_held), Vec::new());
    let slope = path.graph.retraced(&at.inputs(), |id, x| {
        let kink = kinks.binary_search(&id).ok()?;
        conditions.push(x[0]);
        Some(held?[kink].if_less(zero(), x[1], x[2]))
    });
    (slope, conditions)
}
