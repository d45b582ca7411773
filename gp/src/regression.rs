//! Weighted least squares by Gram-Schmidt, whose sums run in one order on every machine.

use crate::simd::{self, Arch};

/// A column is taken to depend on the chosen ones once this share of its square sum is left.
const DEPENDENT: f64 = 1e-18;
/// The same for forward selection, which subtracts square sums and so keeps fewer digits.
const SELECTION_DEPENDENT: f64 = 1e-13;

/// Forward selection (orthogonal least squares): chooses, one at a time, the column that explains
/// most of what a constant and the chosen columns leave of a goal.
pub(crate) struct Selection {
    /// The scaled columns less their means, one after another.
    cells: Vec<f64>,
    columns: Vec<Remainder>,
    /// An orthonormal basis of the constant and the chosen columns.
    axes: Vec<Vec<f64>>,
    residuals: Vec<f64>,
    goal_size: f64,
}

/// What the chosen columns leave of another column.
struct Remainder {
    /// Its square sum, now and at first.
    size: f64,
    first_size: f64,
    /// Its product with the residuals.
    shared: f64,
}

impl Selection {
    /// `scales` multiply the rows, so they are the square roots of weights.
    pub(crate) fn new(columns: &[&[f64]], goal: &[f64], scales: &[f64]) -> Self {
        Self::of(columns.iter().map(|column| column.iter().copied()), goal, scales)
    }

    pub(crate) fn of(
        columns: impl ExactSizeIterator<Item = impl Iterator<Item = f64>>,
        goal: &[f64],
        scales: &[f64],
    ) -> Self {
        let constant = normalised(scales.to_vec());
        let mut residuals = scaled(goal, scales);
        let goal_size = dot(&residuals, &residuals);
        project_out(&mut residuals, &constant, 1.0);
        let mut cells = Vec::with_capacity(columns.len() * goal.len());
        let mut remainders = Vec::with_capacity(columns.len());
        for column in columns {
            let start = cells.len();
            cells.extend(column.zip(scales).map(|(cell, scale)| cell * scale));
            let column = &mut cells[start..];
            let mean = project_out(column, &constant, 1.0);
            let size = dot(column, column);
            let size = if size > DEPENDENT * mean * mean { size } else { 0.0 };
            remainders.push(Remainder { size, first_size: size, shared: dot(column, &residuals) });
        }
        Self { cells, columns: remainders, axes: vec![constant], residuals, goal_size }
    }

    /// The columns that can still be chosen, each with the square sum that it would explain.
    fn gains(&self) -> impl Iterator<Item = (usize, f32)> {
        let columns = self.columns.iter().enumerate();
        let independent = columns.filter(|(_, c)| c.size > SELECTION_DEPENDENT * c.first_size);
        // Single precision lets the earlier of two equivalent columns win.
        independent.map(|(at, c)| (at, (c.shared / c.size * c.shared / self.goal_size) as f32))
    }

    /// The columns that can still be chosen, the one that explains most first.
    pub(crate) fn ranking(&self) -> Vec<usize> {
        let mut gains: Vec<(usize, f32)> = self.gains().collect();
        gains.sort_by(|a, b| b.1.total_cmp(&a.1));
        gains.into_iter().map(|(at, _)| at).collect()
    }

    pub(crate) fn choose(&mut self, column: usize) {
        let rows = self.residuals.len();
        let mut axis = self.cells[column * rows..][..rows].to_vec();
        // The second pass removes the rounding errors of the first.
        for known in self.axes.iter().chain(&self.axes) {
            project_out(&mut axis, known, 1.0);
        }
        let axis = normalised(axis);
        let explained = project_out(&mut self.residuals, &axis, 1.0);
        simd::run(
            Arch::new(),
            #[inline(always)]
            || {
                for (remainder, cells) in self.columns.iter_mut().zip(self.cells.chunks_exact(rows))
                {
                    let along = dot(cells, &axis);
                    remainder.size -= along * along;
                    remainder.shared -= along * explained;
                }
            },
        );
        self.columns[column].size = 0.0;
        self.axes.push(axis);
    }

    /// Chooses the best column until the goal is explained or there are `limit` of them.
    pub(crate) fn choose_best(&mut self, limit: usize) -> Vec<usize> {
        let mut chosen = Vec::new();
        while chosen.len() < limit && self.misfit() > 1e-24 * self.goal_size {
            let Some((best, _)) = self.gains().min_by(|a, b| b.1.total_cmp(&a.1)) else { break };
            self.choose(best);
            chosen.push(best);
        }
        chosen
    }

    /// The square sum of the residuals.
    pub(crate) fn misfit(&self) -> f64 {
        dot(&self.residuals, &self.residuals)
    }

    pub(crate) fn residuals(&self) -> &[f64] {
        &self.residuals
    }
}

fn normalised(mut vector: Vec<f64>) -> Vec<f64> {
    let factor = dot(&vector, &vector).sqrt().recip();
    for cell in &mut vector {
        *cell *= factor;
    }
    vector
}

/// The coefficients of `columns` that come closest to `goal`; none if the columns are dependent.
pub(crate) fn solve(columns: &[&[f64]], goal: &[f64], scales: &[f64]) -> Option<Vec<f64>> {
    let coefficients = Factors::new(columns, goal, scales)?.coefficients(|_, exact| exact);
    coefficients.iter().all(|coefficient| coefficient.is_finite()).then_some(coefficients)
}

/// Orthonormal axes for some columns, and what they leave of a goal.
pub(crate) struct Basis {
    axes: Vec<Vec<f64>>,
    scales: Vec<f64>,
    goal: Vec<f64>,
    goal_size: f64,
}

impl Basis {
    pub(crate) fn new(columns: &[Vec<f64>], goal: &[f64], scales: &[f64]) -> Self {
        let mut goal = scaled(goal, scales);
        let empty =
            Self { axes: Vec::new(), scales: scales.to_vec(), goal: Vec::new(), goal_size: 0.0 };
        let axes = empty.new_axes(columns);
        for axis in &axes {
            project_out(&mut goal, axis, 1.0);
        }
        Self { axes, goal_size: dot(&goal, &goal).max(f64::MIN_POSITIVE), goal, ..empty }
    }

    /// The share of what is left of the goal that further `columns` would explain.
    pub(crate) fn share_explained(&self, columns: &[Vec<f64>]) -> f64 {
        let along = self.new_axes(columns).into_iter().map(|axis| dot(&axis, &self.goal));
        along.map(|length| length * length).sum::<f64>() / self.goal_size
    }

    fn new_axes(&self, columns: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let mut axes: Vec<Vec<f64>> = Vec::new();
        for mut rest in columns.iter().map(|column| scaled(column, &self.scales)) {
            let before = dot(&rest, &rest);
            for axis in self.axes.iter().chain(&axes) {
                project_out(&mut rest, axis, 1.0);
            }
            let size = dot(&rest, &rest);
            if size > DEPENDENT * before {
                axes.push(normalised(rest));
            }
        }
        axes
    }
}

/// A weighted least-squares problem, factored by Gram-Schmidt (QR decomposition).
pub struct Factors {
    /// For each column and then the goal, its multiples of the earlier orthogonal columns.
    shares: Vec<Vec<f64>>,
    /// The square sum of what is left of each.
    sizes: Vec<f64>,
}

impl Factors {
    /// None if the columns are dependent.
    pub fn new(columns: &[&[f64]], goal: &[f64], scales: &[f64]) -> Option<Self> {
        let mut basis: Vec<(Vec<f64>, f64)> = Vec::new();
        let mut shares: Vec<Vec<f64>> = Vec::new();
        for (at, column) in columns.iter().chain([&goal]).enumerate() {
            let mut rest = scaled(column, scales);
            let before = dot(&rest, &rest);
            let along = basis.iter().map(|(axis, size)| project_out(&mut rest, axis, *size));
            shares.push(along.collect());
            let size = dot(&rest, &rest);
            if at < columns.len() && size <= DEPENDENT * before {
                return None;
            }
            basis.push((rest, size));
        }
        Some(Self { shares, sizes: basis.into_iter().map(|(_, size)| size).collect() })
    }

    /// Solves from the last column to the first. `settle` may move each coefficient, and the
    /// earlier ones then make up for that as far as they can.
    pub fn coefficients(&self, settle: impl Fn(usize, f64) -> f64) -> Vec<f64> {
        self.solved(self.shares[self.shares.len() - 1].clone(), settle)
    }

    /// The square sum of the residuals.
    pub fn misfit(&self) -> f64 {
        self.sizes[self.sizes.len() - 1]
    }

    /// Each coefficient's variance, for residuals of variance 1.
    pub fn variances(&self) -> Vec<f64> {
        let mut variances = vec![0.0; self.shares.len() - 1];
        for axis in 0..variances.len() {
            let unit = (0..=axis).map(|at| f64::from(at == axis)).collect();
            for (variance, part) in variances.iter_mut().zip(self.solved(unit, |_, exact| exact)) {
                *variance += part * part / self.sizes[axis];
            }
        }
        variances
    }

    fn solved(&self, mut parts: Vec<f64>, settle: impl Fn(usize, f64) -> f64) -> Vec<f64> {
        for at in (0..parts.len()).rev() {
            parts[at] = settle(at, parts[at]);
            for (earlier, share) in self.shares[at].iter().enumerate() {
                parts[earlier] -= share * parts[at];
            }
        }
        parts
    }
}

/// Makes `column` orthogonal to `direction`, and says what multiple of it was taken away.
fn project_out(column: &mut [f64], direction: &[f64], size: f64) -> f64 {
    let share = dot(column, direction) / size;
    for (cell, along) in column.iter_mut().zip(direction) {
        *cell -= share * along;
    }
    share
}

fn scaled(column: &[f64], scales: &[f64]) -> Vec<f64> {
    column.iter().zip(scales).map(|(cell, scale)| cell * scale).collect()
}

#[inline(always)]
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut lanes = [0.0; 4];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        let [p, q, r, s] = lanes;
        lanes = [p + a[0] * b[0], q + a[1] * b[1], r + a[2] * b[2], s + a[3] * b[3]];
    }
    lanes.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}
