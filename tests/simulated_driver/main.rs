//! The simulated driver itself, under AMD's own libraries.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod harness;

use harness::{SimulatedDriver, succeed};

#[test]
fn rocr_dispatches_copies_and_waits_on_it() {
    let Some(driver) = SimulatedDriver::get() else { return };
    let mut smoke = driver.command(driver.file("hsa_smoke"));
    smoke.arg(driver.file("kernels-gfx90a.hsaco")).env("MOCK_KFD_HOOK", driver.file("libhook.so"));
    let said = succeed(&mut smoke);
    assert!(said.contains("agent gfx90a") && said.ends_with("second init: ok\n"), "{said}");
}
