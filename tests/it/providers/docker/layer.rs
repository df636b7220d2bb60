//! The files that a double's snapshot holds.

use crate::support::Machine;

#[derive(Clone)]
pub struct Layer(Vec<u8>);

impl Layer {
    pub fn of(machine: &Machine) -> Self {
        let mut archive = tar::Builder::new(Vec::new());
        archive.follow_symlinks(false);
        archive.append_dir_all(".", machine.home()).unwrap();
        Self(archive.into_inner().unwrap())
    }

    pub fn lay_on(&self, machine: &Machine) {
        tar::Archive::new(&self.0[..]).unpack(machine.home()).unwrap();
    }
}
