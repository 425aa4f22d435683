//! Random steps of the wall clock.

use super::{Setting, Step, calls::Dice};
use std::time::Duration;

const YEAR: i64 = 365 * 86_400;

impl Dice {
    fn wrong_setting(&mut self) -> Setting {
        let seconds = self.pick(&[2, 30, 3600, 86_400, YEAR]);
        self.pick(&[Setting::SecondsOff(seconds), Setting::SecondsOff(-seconds), Setting::Epoch])
    }

    pub fn passing_time(&mut self) -> Step {
        Step::Wait(Duration::from_secs(self.pick(&[1, 4, 40, 300, 2400])))
    }

    /// The clock is wrong while the database is at work, and is then corrected.
    fn excursion(&mut self) -> Vec<Step> {
        let mut steps = vec![self.calls(), Step::SetClock(self.wrong_setting()), self.calls()];
        steps.extend(self.one_in(2).then(|| self.passing_time()));
        steps.extend(self.one_in(3).then_some(Step::Compact));
        steps.push(Step::SetClock(Setting::Right));
        steps.extend(self.one_in(4).then(|| self.passing_time()));
        steps
    }

    /// The machine boots in 1970, and is set a minute after the database has opened.
    fn wrong_boot(&mut self) -> Vec<Step> {
        let minute = Step::Wait(Duration::from_secs(60));
        vec![Step::SetClock(Setting::Epoch), self.calls(), minute, Step::SetClock(Setting::Right)]
    }

    pub fn clock_trouble(&mut self) -> Vec<Step> {
        match self.below(8) {
            0 => self.wrong_boot(),
            1 => vec![Step::SetClock(self.wrong_setting())],
            2 => vec![self.calls(), Step::SetClock(self.wrong_setting())],
            3 => vec![Step::SetClock(Setting::Right)],
            _ => self.excursion(),
        }
    }
}
