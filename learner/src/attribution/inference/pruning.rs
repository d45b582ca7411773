//! Cuts a beam down to its width by optimal resampling, as in Fearnhead and Clifford's particle filter.
//!
//! Hypotheses above a threshold are kept as they are. The lighter ones are drawn by systematic
//! sampling, and each that is drawn takes the threshold as its weight. Unlike keeping the heaviest,
//! this leaves every weight right on average, and so keeps the beam from feeling sure by neglect.
//!
//! ```text
//! weights           0.6   0.1   0.1   0.1   0.1
//! for a width of 3  0.6         0.2         0.2
//! ```

/// Keeps about `width` of the `weights`, and returns their positions with their new weights.
/// `uniform` is a random number from 0 to 1.
pub(super) fn resample(weights: &[f64], width: usize, uniform: f64) -> Vec<(usize, f64)> {
    if weights.len() <= width {
        return weights.iter().copied().enumerate().collect();
    }
    let threshold = threshold(weights, width);
    let mut kept = Vec::with_capacity(width);
    let mut until_next = uniform * threshold;
    for (position, &weight) in weights.iter().enumerate() {
        if weight >= threshold {
            kept.push((position, weight));
            continue;
        }
        until_next -= weight;
        if until_next < 0.0 {
            kept.push((position, threshold));
            until_next += threshold;
        }
    }
    kept
}

/// The weight at which the lighter hypotheses fill just the places that the heavier ones leave.
fn threshold(weights: &[f64], width: usize) -> f64 {
    let mut threshold = f64::INFINITY;
    loop {
        let heavy = weights.iter().filter(|weight| **weight >= threshold).count();
        let light: f64 = weights.iter().filter(|weight| **weight < threshold).sum();
        let lower = light / width.saturating_sub(heavy).max(1) as f64;
        if lower >= threshold {
            return threshold;
        }
        threshold = lower;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_heavy_stay_and_every_weight_is_right_on_average() {
        let weights = [0.02, 0.5, 0.1, 0.03, 0.25, 0.06, 0.04];
        let mut means = [0.0; 7];
        for step in 0..1000 {
            let kept = resample(&weights, 4, (f64::from(step) + 0.5) / 1000.0);
            assert_eq!(kept.len(), 4);
            assert!(kept.contains(&(1, 0.5)) && kept.contains(&(4, 0.25)));
            for (position, weight) in kept {
                means[position] += weight / 1000.0;
            }
        }
        assert!(means.iter().zip(weights).all(|(mean, weight)| (mean - weight).abs() < 1e-3));
    }
}
