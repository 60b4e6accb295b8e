//! Each kernel's times, from ROCr.

use std::collections::HashMap;

use aqlgraph::{Config, Grid};

use crate::log::logged;
use crate::rig::{Rig, SLOW, gpu_test, notes};

gpu_test!(records_have_the_names_times_and_queues_of_their_own_nodes, {
    let rig = Rig::new()?;
    let (mut graph, bytes) = (rig.graph(), rig.device.zeros::<u8>(1000)?);
    let micros = [1000, 2000, 3000, 4000];
    let slow = micros.map(|micros| rig.note(&mut graph, SLOW + micros).unwrap());
    let fill = graph.fill(&bytes.slice(1..)?, 1)?;
    let host = graph.host("look", |_: &[u8]| (), (&bytes,))?;
    slow.iter().try_for_each(|&node| graph.add_edge(node, fill))?;
    let mut exec = graph.instantiate_with(4)?;
    exec.set_enabled(slow[1], false)?;

    let mut profile = None;
    let packets = logged(|| rig.stream.profile(&exec).map(|made| profile = Some(made)))?;
    let profile = profile.unwrap();
    let records: HashMap<_, _> =
        profile.records().map(|record| (record.node().unwrap(), record)).collect();
    assert_eq!(profile.len(), 5, "{profile:?}");
    let (fill, host) = (records[&fill], records[&host.into()]);
    assert_eq!((fill.name(), host.name(), host.worker()), ("fill", "look", None));
    assert!(fill.end_ns() <= host.start_ns(), "the two clocks disagree: {profile:?}");
    let mut queues = HashMap::new();
    for (node, micros) in slow.into_iter().zip(micros).filter(|&(_, micros)| micros != 2000) {
        let record = records[&node.into()];
        assert!(record.name() == "note" && record.end_ns() <= fill.start_ns() + 100, "{profile:?}");
        assert!(record.duration().as_micros() + 1 >= micros.into(), "{record:?}");
        let packet =
            packets.iter().find(|p| p.is_dispatch() && p.arg(0, 4) == u64::from(SLOW + micros));
        queues.insert(
            record.queue(),
            packet.unwrap().get("q").parse::<usize>().unwrap() - record.queue(),
        );
    }
    // The driver numbers the device's queues from a later start.
    assert!(
        queues.len() == 3 && queues.values().all(|start| Some(start) == queues.values().next())
    );
    Ok(())
});

gpu_test!(a_profiler_that_comes_after_instantiation_gets_every_kernel, {
    for config in [Config::new(), Config::new().queue_size(64).max_signals(4)] {
        let rig = Rig::with(config)?;
        let (chain, fan) = (rig.chain(5000)?.instantiate()?, rig.fan(2..66)?.instantiate_with(4)?);
        rig.stream.launch(&chain)?;
        let profiler = rig.device.attach_profiler(1 << 20)?;
        rig.stream.launch(&chain)?;
        (0..20).try_for_each(|_| rig.stream.launch(&fan).map(drop))?;
        rig.stream.kernel(&rig.note, Grid::items(128, 64), (0,))?;
        rig.stream.synchronize()?;
        let profile = profiler.detach()?;
        assert_eq!((profile.len(), profile.lost()), (5000 + 20 * 66 + 1, 0));
        let last = profile.records().next_back().unwrap();
        assert_eq!((last.node(), last.grid()), (None, Grid::items(128, 64)));
        let starts: Vec<_> = profile.records().take(5000).map(|record| record.start_ns()).collect();
        assert!(
            starts.windows(2).all(|pair| pair[0] <= pair[1] + 1000) && starts[0] < starts[4999]
        );
    }
    Ok(())
});

gpu_test!(a_batch_that_straddles_the_rings_end_has_all_its_records["MOCK_KFD_LOG" = ""], {
    let rig = Rig::with(Config::new().queue_size(2048))?;
    let exec = rig.chain(1000)?.instantiate()?;
    for _ in 0..3 {
        assert_eq!(rig.stream.profile(&exec)?.len(), 1000);
        assert!(notes().into_iter().eq(0..1000));
    }
    Ok(())
});

#[test]
fn the_trace_file_and_the_log_name_each_kernel() -> aqlgraph::Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("trace.json");
    let variables = [("AQLGRAPH_TRACE", trace.to_str().unwrap()), ("AMD_LOG_LEVEL", "3")];
    let Some(log) = crate::process::output_of(&variables, || {
        let rig = Rig::new()?;
        // Nothing waits for it but the exit.
        rig.stream.launch(&rig.fan(2..6)?.instantiate_with(2)?).map(drop)
    }) else {
        return Ok(());
    };
    assert_eq!(
        log.lines()
            .filter(|line| line.contains("correlation_id=") && line.contains("name=\"note\""))
            .count(),
        6
    );
    let trace: serde_json::Value = serde_json::from_slice(&std::fs::read(trace).unwrap()).unwrap();
    let events = trace.get("traceEvents").unwrap_or(&trace).as_array().unwrap();
    assert_eq!(
        events.iter().filter(|event| event["name"] == "note" && event["ph"] == "X").count(),
        6
    );
    Ok(())
}

gpu_test!(the_csv_has_a_kernels_registers_and_segments, {
    let rig = Rig::new()?;
    // SAFETY: nothing runs it.
    let segments = unsafe { rig.module.kernel::<(u8, f64, &mut [u32])>("segments", |_, _| true)? };
    let (mut graph, out) = (rig.graph(), rig.device.zeros(64)?);
    graph.kernel(&segments, Grid::groups(2, 64).with_shared_bytes(512), (1, 1.0, out.whole()))?;
    graph.fill(&out, 1)?;
    let mut text = Vec::new();
    rig.stream.profile(&graph.instantiate()?)?.write_csv(&mut text).unwrap();
    let mut csv = csv::Reader::from_reader(&text[..]);
    let rows: Vec<HashMap<String, String>> = csv.deserialize().map(Result::unwrap).collect();
    let number = |row: usize, column: &str| rows[row][column].parse::<u32>().unwrap();
    assert_eq!([0, 1].map(|row| number(row, "LDS_Block_Size")), [1512, 0]);
    assert!(number(0, "Scratch_Size") >= 400, "{rows:?}");
    assert!((0..2).all(|row| number(row, "VGPR_Count") > 0 && number(row, "SGPR_Count") > 0));
    Ok(())
});
