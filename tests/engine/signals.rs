//! The signal pool, which launches use when their packets are copied through the rings.

use std::thread;

use aqlgraph::{Config, Device, Result};

use crate::common::Gate;
use crate::support::{device, fan_in, test};

#[test]
fn the_pool_starts_at_64_and_recycles() {
    test(|| {
        let device = device(2, false)?;
        let (exec, stream) = (fan_in(&device, 4)?.0.instantiate_with(4)?, device.stream()?);
        assert_eq!(device.stats()?.live_signals, 0, "an idle exec holds none");
        (0..200).try_for_each(|_| stream.run(&exec))?;
        let stats = device.stats()?;
        assert!(stats.peak_signals > 0 && stats.pooled_signals == 64, "{stats:?}");
        Ok(())
    });
}

#[test]
fn the_pool_grows_to_4094_and_then_launches_wait() {
    const LAUNCHES: u32 = 320;
    test(|| {
        let config = Config::new().workers(2).indirect(false).queue_size(4096);
        let (device, gate) = (Device::cpu_with(config)?, Gate::new());
        let ((graph, total), stream, held) = (fan_in(&device, 13)?, device.stream()?, gate.clone());
        let exec = graph.instantiate_with(13)?;
        stream.task("hold", move || held.wait(), ())?;
        (0..LAUNCHES).try_for_each(|_| stream.launch(&exec).map(drop))?;
        assert_eq!(device.stats()?.pooled_signals, 4094);
        gate.open();
        assert_eq!(total.to_vec()?, [13 * LAUNCHES]);
        assert!(device.stats()?.peak_signals <= 4094);
        Ok(())
    });
}

#[test]
fn streams_that_compete_for_the_smallest_pool_all_finish() {
    test(|| {
        for (workers, queues) in [(1, 2), (1, 8), (3, 3)] {
            let config = Config::new().indirect(false).max_signals(4).queue_size(64);
            let device = Device::cpu_with(config.workers(workers).queues(queues))?;
            let compete = || -> Result<Vec<u32>> {
                let ((graph, total), stream) = (fan_in(&device, 9)?, device.stream()?);
                let exec = graph.instantiate_with(0)?;
                (0..20).try_for_each(|_| stream.launch(&exec).map(drop))?;
                total.to_vec()
            };
            let totals = thread::scope(|scope| {
                [(); 3].map(|()| scope.spawn(compete)).map(|thread| thread.join().unwrap())
            });
            for total in totals {
                assert_eq!(total?, [9 * 20]);
            }
            let stats = device.stats()?;
            assert!((1..=4).contains(&stats.peak_signals), "{stats:?}");
        }
        Ok(())
    });
}
