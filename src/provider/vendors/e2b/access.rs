//! The way to a sandbox's envd. Traffic may resume a paused sandbox, so it leads through a fresh look at the state.

use std::sync::Arc;

use super::control::Control;
use super::envd::Envd;
use super::hosts::Hosts;
use super::pauses::{Pauses, Warning};
use super::wire::Detail;
use crate::model::{Result, State, Unavailable};

pub struct Access {
    pub control: Arc<Control>,
    pub hosts: Hosts,
    pub pauses: Pauses,
}

impl Access {
    pub async fn envd(&self, id: &str) -> Result<Envd> {
        self.envd_of(&self.control.detail(id).await?)
    }

    /// For a stream, which has to close when the warning comes.
    pub async fn envd_until_pause(&self, id: &str) -> Result<(Envd, Warning)> {
        let detail = self.control.detail(id).await?;
        Ok((self.envd_of(&detail)?, self.pauses.watch(&detail)?))
    }

    pub fn envd_of(&self, detail: &Detail) -> Result<Envd> {
        match detail.listed.state() {
            State::Running => Envd::new(self.control.0.http.clone(), &self.hosts, detail),
            state => Err(Unavailable::WrongState(state).into()),
        }
    }
}
