//! A parent's `timeout`, which stands still while a call below it waits for what is not its fault.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

pub(super) struct Clock(watch::Sender<State>);

#[derive(Clone, Copy)]
struct State {
    /// When the time runs out, unless the clock is stopped.
    end: Instant,
    pauses: usize,
    paused_at: Instant,
    time_paused: Duration,
}

impl State {
    fn time_left(self) -> Duration {
        self.end - if self.pauses > 0 { self.paused_at } else { Instant::now() }
    }
}

impl Clock {
    pub fn new(timeout: Duration) -> Self {
        let now = Instant::now();
        let state =
            State { end: now + timeout, pauses: 0, paused_at: now, time_paused: Duration::ZERO };
        Self(watch::Sender::new(state))
    }

    pub fn time_left(&self) -> Duration {
        self.0.borrow().time_left()
    }

    pub fn time_paused(&self) -> Duration {
        self.0.borrow().time_paused
    }

    pub fn pause(&self) {
        self.0.send_modify(|state| {
            if state.pauses == 0 {
                state.paused_at = Instant::now();
            }
            state.pauses += 1;
        });
    }

    pub fn resume(&self) {
        self.0.send_modify(|state| {
            state.pauses -= 1;
            if state.pauses == 0 {
                let pause = state.paused_at.elapsed();
                state.end += pause;
                state.time_paused += pause;
            }
        });
    }

    pub async fn run_out(&self) {
        let mut states = self.0.subscribe();
        loop {
            let state = *states.borrow_and_update();
            let time_left = state.time_left();
            if time_left.is_zero() {
                return;
            }
            tokio::select! {
                _ = states.changed() => {}
                () = tokio::time::sleep(time_left), if state.pauses == 0 => {}
            }
        }
    }
}
