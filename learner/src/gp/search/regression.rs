//! Weighted least squares by Gram-Schmidt, whose sums run in one order on every machine.

/// A column is taken to depend on the chosen ones once this share of its square sum is left.
const DEPENDENT: f64 = 1e-18;

/// Forward selection: columns and a goal, less what the chosen columns and a constant explain.
pub(super) struct Selection {
    columns: Vec<Vec<f64>>,
    sizes: Vec<f64>,
    goal: Vec<f64>,
    goal_size: f64,
}

impl Selection {
    /// `scales` multiply the rows, so they are the square roots of weights.
    pub(super) fn new(columns: &[&[f64]], goal: &[f64], scales: &[f64]) -> Self {
        let columns: Vec<_> = columns.iter().map(|column| scaled(column, scales)).collect();
        let sizes = columns.iter().map(|column| dot(column, column)).collect();
        let goal = scaled(goal, scales);
        let mut selection = Self { columns, sizes, goal_size: dot(&goal, &goal), goal };
        selection.remove(scales);
        selection
    }

    /// The columns that can still be chosen, the one that explains most first.
    pub(super) fn ranking(&self) -> Vec<usize> {
        let gain = |(at, column): (usize, &Vec<f64>)| {
            let (size, shared) = (dot(column, column), dot(column, &self.goal));
            // Single precision lets the earlier of two equivalent columns win.
            (size > DEPENDENT * self.sizes[at]).then_some((at, (shared * shared / size) as f32))
        };
        let mut gains: Vec<_> = self.columns.iter().enumerate().filter_map(gain).collect();
        gains.sort_by(|a, b| b.1.total_cmp(&a.1));
        gains.into_iter().map(|(at, _)| at).collect()
    }

    pub(super) fn choose(&mut self, column: usize) {
        self.remove(&self.columns[column].clone());
    }

    /// Chooses the best column until the goal is explained or there are `limit` of them.
    pub(super) fn choose_best(&mut self, limit: usize) -> Vec<usize> {
        let mut chosen = Vec::new();
        while chosen.len() < limit && !self.is_complete() {
            let Some(&best) = self.ranking().first() else { break };
            self.choose(best);
            chosen.push(best);
        }
        chosen
    }

    pub(super) fn is_complete(&self) -> bool {
        dot(&self.goal, &self.goal) <= 1e-24 * self.goal_size
    }

    pub(super) fn residuals(&self) -> &[f64] {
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
pub(super) fn solve(columns: &[&[f64]], goal: &[f64], scales: &[f64]) -> Option<Vec<f64>> {
    let mut basis: Vec<(Vec<f64>, f64)> = Vec::new();
    let mut shares: Vec<Vec<f64>> = Vec::new();
    for (at, column) in columns.iter().chain([&goal]).enumerate() {
        let mut rest = scaled(column, scales);
        let before = dot(&rest, &rest);
        shares.push(basis.iter().map(|(axis, size)| project_out(&mut rest, axis, *size)).collect());
        let size = dot(&rest, &rest);
        if at < columns.len() && size <= DEPENDENT * before {
            return None;
        }
        basis.push((rest, size));
    }
    let mut coefficients = shares.pop()?;
    for (at, shares) in shares.iter().enumerate().rev() {
        for (earlier, share) in shares.iter().enumerate() {
            coefficients[earlier] -= share * coefficients[at];
        }
    }
    coefficients.iter().all(|coefficient| coefficient.is_finite()).then_some(coefficients)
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

fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut lanes = [0.0; 4];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        let [p, q, r, s] = lanes;
        lanes = [p + a[0] * b[0], q + a[1] * b[1], r + a[2] * b[2], s + a[3] * b[3]];
    }
    lanes.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}
