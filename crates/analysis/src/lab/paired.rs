//! Intervals for the difference between two batches, from each task's own difference.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::Interval;

#[derive(Clone, Copy, Debug, Default)]
pub struct Differences {
    count: f64,
    sum: f64,
    squares: f64,
}

impl FromIterator<f64> for Differences {
    fn from_iter<T: IntoIterator<Item = f64>>(differences: T) -> Self {
        differences.into_iter().fold(Self::default(), |all, difference| Self {
            count: all.count + 1.0,
            sum: all.sum + difference,
            squares: all.squares + difference * difference,
        })
    }
}

impl Differences {
    /// The same among `tasks`, of which the others do not differ.
    pub fn among(self, tasks: usize) -> Self {
        Self { count: tasks as f64, ..self }
    }

    /// The 95% interval for a difference of amounts. It needs two tasks.
    pub fn of_amounts(self) -> Option<Interval> {
        let value = self.sum / self.count;
        let variance = (self.squares / self.count - value * value).max(0.0) / (self.count - 1.0);
        let half = self.t(0.05)? * variance.sqrt();
        Some(Interval { value, low: value - half, high: value + half })
    }

    /// The interval for a difference of rates, which misses the truth with the chance `risk`.
    ///
    /// It adds one task gained and one lost, as Bonett and Price do. Otherwise a few tasks that
    /// all moved one way would look certain.
    pub fn of_rates(self, risk: f64) -> Option<Interval> {
        let (value, count) = ((self.count > 0.0).then(|| self.sum / self.count)?, self.count + 2.0);
        let centre = self.sum / count;
        let variance = ((self.squares + 2.0) / count - centre * centre) / count;
        let half = self.t(risk).map_or(f64::INFINITY, |t| t * variance.sqrt());
        let (low, high) = ((centre - half).max(-1.0), (centre + half).min(1.0));
        Some(Interval { value, low: low.min(value), high: high.max(value) })
    }

    fn t(self, risk: f64) -> Option<f64> {
        Some(StudentsT::new(0.0, 1.0, self.count - 1.0).ok()?.inverse_cdf(1.0 - risk / 2.0))
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{Binomial, DiscreteCDF};

    use super::*;

    #[test]
    fn a_clear_difference_of_rates_agrees_with_mcnemars_exact_test() {
        for (gained, lost, unchanged) in (0..30).flat_map(|gained| {
            (0..=gained).flat_map(move |lost| [0, 10, 500].map(|same| (gained, lost, same)))
        }) {
            let moves = [vec![1.0; gained], vec![-1.0; lost]].concat();
            let differences = Differences::from_iter(moves).among(gained + lost + unchanged);
            let is_clear = differences.of_rates(0.05).is_some_and(|it| it.low > 0.0);
            let exact = 2.0 * Binomial::new(0.5, (gained + lost) as u64).unwrap().cdf(lost as u64);
            let case = format!("{gained} gained, {lost} lost, {unchanged} unchanged: {exact}");
            assert!(if is_clear { exact < 0.085 } else { exact > 0.03 }, "{case}");
        }
    }

    #[test]
    fn amounts_get_students_interval() {
        let interval = Differences::from_iter([1.0, 2.0, 3.0]).of_amounts().unwrap();
        assert!((interval.high - 2.0 - 4.303 / 3_f64.sqrt()).abs() < 1e-3);
        assert_eq!(Differences::from_iter([1.0]).of_amounts(), None);
    }
}
