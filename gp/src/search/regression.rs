//! Weighted least squares by Gram-Schmidt, whose sums run in one order on every machine.

/// A column is taken to depend on the chosen ones once this share of its square sum is left.
const DEPENDENT: f64 = 1e-18;

/// Forward selection: columns and a goal, less what the chosen columns and a constant explain.
pub(crate) struct Selection {
    columns: Vec<Vec<f64>>,
    sizes: Vec<f64>,
    goal: Vec<f64>,
    goal_size: f64,
}

impl Selection {
    /// `scales` multiply the rows, so they are the square roots of weights.
    pub(crate) fn new(columns: &[&[f64]], goal: &[f64], scales: &[f64]) -> Self {
        let columns: Vec<_> = columns.iter().map(|column| scaled(column, scales)).collect();
        let sizes = columns.iter().map(|column| dot(column, column)).collect();
        let goal = scaled(goal, scales);
        let mut selection = Self { columns, sizes, goal_size: dot(&goal, &goal), goal };
        selection.remove(scales);
        selection
    }

    /// The columns that can still be chosen, the one that explains most first.
    pub(crate) fn ranking(&self) -> Vec<usize> {
        let gain = |(at, column): (usize, &Vec<f64>)| {
            let (size, shared) = (dot(column, column), dot(column, &self.goal));
            // Single precision lets the earlier of two equivalent columns win.
            (size > DEPENDENT * self.sizes[at]).then_some((at, (shared * shared / size) as f32))
        };
        let mut gains: Vec<_> = self.columns.iter().enumerate().filter_map(gain).collect();
        gains.sort_by(|a, b| b.1.total_cmp(&a.1));
        gains.into_iter().map(|(at, _)| at).collect()
    }

    pub(crate) fn choose(&mut self, column: usize) {
        self.remove(&self.columns[column].clone());
    }

    /// Chooses the best column until the goal is explained or there are `limit` of them.
    pub(crate) fn choose_best(&mut self, limit: usize) -> Vec<usize> {
        let mut chosen = Vec::new();
        while chosen.len() < limit && !self.is_complete() {
            let Some(&best) = self.ranking().first() else { break };
            self.choose(best);
            chosen.push(best);
        }
        chosen
    }

    pub(crate) fn is_complete(&self) -> bool {
        dot(&self.goal, &self.goal) <= 1e-24 * self.goal_size
    }

    pub(crate) fn residuals(&self) -> &[f64] {
        &self.goal
    }

    fn remove(&mut self, direction: &[f64]) {
        let size = dot(direction, direction);
        for column in self.columns.iter_mut().chain([&mut self.goal]) {
            project_out(column, direction, size);
        }
    }
}

/// The coefficients of `columns` that come closest to `goal`; none if the columns are dependent.
pub(crate) fn solve(columns: &[&[f64]], goal: &[f64], scales: &[f64]) -> Option<Vec<f64>> {
    let coefficients = Factors::new(columns, goal, scales)?.coefficients(|_, exact| exact);
    coefficients.iter().all(|coefficient| coefficient.is_finite()).then_some(coefficients)
}

/// Normal equations, for steps of Levenberg and Marquardt's method.
pub(crate) struct LevenbergMarquardt {
    /// The lower triangle of the columns' products.
    products: Vec<Vec<f64>>,
    goal: Vec<f64>,
}

impl LevenbergMarquardt {
    pub(crate) fn new(columns: &[Vec<f64>], goal: &[f64], scales: &[f64]) -> Self {
        let columns: Vec<_> = columns.iter().map(|column| scaled(column, scales)).collect();
        let with = |a: &[f64], count: usize| columns[..count].iter().map(|b| dot(a, b)).collect();
        let products = columns.iter().enumerate().map(|(at, a)| with(a, at + 1)).collect();
        Self { products, goal: with(&scaled(goal, scales), columns.len()) }
    }

    /// The coefficients. More `damping` draws them towards 0.
    pub(crate) fn solve(&self, damping: f64) -> Vec<f64> {
        let mut lower = self.products.clone();
        lower.iter_mut().enumerate().for_each(|(at, row)| row[at] *= 1.0 + damping);
        Cholesky::new(lower).solve(&self.goal)
    }
}

/// The triangular root of a symmetric matrix.
pub(crate) struct Cholesky(Vec<Vec<f64>>);

impl Cholesky {
    /// Takes the matrix's lower triangle. A row that adds nothing gets the coefficient 0.
    pub(crate) fn new(mut lower: Vec<Vec<f64>>) -> Self {
        for at in 0..lower.len() {
            let (earlier, rest) = lower.split_at_mut(at);
            let row = &mut rest[0];
            for (k, other) in earlier.iter().enumerate() {
                row[k] = (row[k] - dot(&row[..k], &other[..k])) / other[k];
            }
            let left = row[at] - dot(&row[..at], &row[..at]);
            row[at] = if left > 0.0 { left.sqrt() } else { f64::INFINITY };
        }
        Self(lower)
    }

    pub(crate) fn solve(&self, goal: &[f64]) -> Vec<f64> {
        let mut x = goal.to_vec();
        for (at, row) in self.0.iter().enumerate() {
            x[at] = (x[at] - dot(&row[..at], &x[..at])) / row[at];
        }
        for (at, row) in self.0.iter().enumerate().rev() {
            x[at] /= row[at];
            (0..at).for_each(|k| x[k] -= row[k] * x[at]);
        }
        x
    }

    /// The binary logarithm of the root's determinant.
    pub(crate) fn log2_volume(&self) -> f64 {
        self.0.iter().enumerate().map(|(at, row)| libm::log2(row[at])).sum()
    }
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
                let shrink = size.sqrt().recip();
                rest.iter_mut().for_each(|cell| *cell *= shrink);
                axes.push(rest);
            }
        }
        axes
    }
}

/// A weighted least-squares problem, factored by Gram-Schmidt (QR decomposition).
pub struct Factors {
    shares: Vec<Vec<f64>>,
    /// The square sum of what is new in each.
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

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut lanes = [0.0; 4];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        let [p, q, r, s] = lanes;
        lanes = [p + a[0] * b[0], q + a[1] * b[1], r + a[2] * b[2], s + a[3] * b[3]];
    }
    lanes.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}
