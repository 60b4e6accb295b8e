//! Several CPU devices in one process.

use crate::support::Program;

static PROGRAM: Program = Program::new(&["abi/devices.hip"], &["-O0"]);

macro_rules! on_three_devices {
    ($($case:ident,)+) => {
        crate::support::cases!(PROGRAM: $($case("AQLGRAPH_CPU_DEVICES" = "3")),+);
    };
}

on_three_devices! {
    each_thread_has_a_current_device,
    each_device_has_its_own_variables,
    each_device_has_its_own_null_stream_and_pool,
    a_failure_and_a_reset_stay_on_their_device,
    an_event_orders_a_peer_copy,
    a_free_outlasts_a_peers_copy,
    one_graph_spans_devices,
}
