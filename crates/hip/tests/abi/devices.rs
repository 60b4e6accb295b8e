//! Several devices in one process: CPU devices, and GPUs whose kernels run on the emulator.

use crate::harness::{SimulatedDriver, succeed};
use crate::support::{self, Program};

static PROGRAM: Program = Program::new(&["abi/devices.hip"], &["-O0"]);

fn run_on_gpus(case: &str) {
    let (Some(driver), Some(libraries)) = (SimulatedDriver::get(), support::device_libraries())
    else {
        return;
    };
    let libraries = format!("--rocm-device-lib-path={}", libraries.display());
    let program =
        support::compile(&["abi/devices.hip"], &["-O1", "--offload-arch=gfx90a", &libraries]);
    let mut command = driver.command(&program);
    command.envs(driver.emulator("gfx90a")).env("MOCK_KFD_GPUS", "3");
    succeed(command.env("AQLGRAPH_DEVICE", "amd").arg(case));
}

#[test]
fn the_list_of_visible_devices_leaves_at_least_one_cpu_device() {
    let case = "each_thread_has_a_current_device";
    let with = |list| {
        let mut command = PROGRAM.case(case);
        command.env("AQLGRAPH_CPU_DEVICES", "8").env("HIP_VISIBLE_DEVICES", list).assert()
    };
    with("7,0,2").success();
    let said = with("-1").failure().get_output().stderr.clone();
    assert!(String::from_utf8_lossy(&said).contains("number is 1, not 3"));
}

macro_rules! on_three_devices {
    ($($case:ident,)+ ; only on the CPU: $($other:ident,)+) => {
        support::cases!(PROGRAM: $($case("AQLGRAPH_CPU_DEVICES" = "3"),)+ $($other("AQLGRAPH_CPU_DEVICES" = "3")),+);

        mod on_gpus {
            $(
                #[test]
                fn $case() {
                    super::run_on_gpus(stringify!($case));
                }
            )+
        }
    };
}

on_three_devices! {
    each_thread_has_a_current_device,
    each_device_has_its_own_variables,
    each_device_has_its_own_null_stream_and_pool,
    an_event_orders_a_peer_copy,
    a_copy_follows_the_null_stream_of_the_memorys_device,
    a_device_follows_a_copy_within_its_memory_on_a_peers_stream,
    a_free_outlasts_a_peers_copy,
    one_graph_spans_devices,
    peer_access_is_enabled_once,
    a_context_stands_for_its_device,
    one_call_launches_on_each_device,
    a_variable_is_copied_between_devices,
    ; only on the CPU:
    a_failure_and_a_reset_stay_on_their_device,
}
