//! What orders a GPU's streams, and tells the host of their work: closings, waits and copy engines.

use aqlgraph::{Config, Device, ErrorKind, Grid, Result, Stream, raw};

use crate::log::{Logged, logged};
use crate::rig::{QUEUE_ERROR, Rig, eventually, gpu_test, notes, over, paused, undisturbed};

fn published(device: &Device) -> u64 {
    device.stats().unwrap().packets_published
}

/// How many packets `body` publishes while the GPU stands still, so with no wait for the host.
fn published_at_once(device: &Device, body: impl FnOnce() -> Result<()>) -> Result<u64> {
    let before = published(device);
    paused(|| body().map(|()| published(device) - before))
}

fn interrupts(packets: &[Logged]) -> usize {
    packets.iter().filter(|packet| packet.get("interrupt") == "1").count()
}

impl Rig {
    fn note_on(&self, stream: &Stream, id: u32) -> Result<()> {
        stream.kernel(&self.note, Grid::single(), (id,))
    }
}

gpu_test!(whatever_needs_open_work_closes_it, {
    undisturbed(|| {
        let rig = Rig::new()?;
        let (data, flag) = (rig.device.zeros(1)?, rig.device.flag()?);
        let add = |stream: &Stream| stream.kernel(&rig.add, over(&data), (data.whole(), 1, 1));
        let needs: [&dyn Fn(Stream) -> Result<()>; 6] = [
            &|stream| stream.synchronize(),
            &|stream| stream.ticket().map(drop),
            &|stream| stream.wait_flag(&flag, 1),
            &|_| Ok(()),
            &|stream| add(&rig.stream).map(|()| std::mem::forget(stream)),
            // Last, since its own closing comes at some later time.
            &|stream| stream.host("after", || (), ()),
        ];
        for (nth, need) in needs.into_iter().enumerate() {
            let stream = rig.device.stream()?;
            assert_eq!(
                published_at_once(&rig.device, || (0..3).try_for_each(|_| add(&stream)))?,
                3
            );
            let before = published(&rig.device);
            need(stream)?;
            assert!(published(&rig.device) > before, "need {nth}");
            // Not even a stream that waits for a flag keeps the host from what came before that.
            assert!(data.to_vec()?[0] >= 3 * (nth as u32 + 1));
        }
        flag.set(1)
    })
});

gpu_test!(a_long_run_of_open_work_is_closed_now_and_then, {
    let rig = Rig::new()?;
    let packets = logged(|| {
        (0..2000).try_for_each(|id| rig.note_on(&rig.stream, id))?;
        rig.stream.synchronize()
    })?;
    assert!((8..=16).contains(&interrupts(&packets)), "{}", interrupts(&packets));
    assert!(notes().into_iter().eq(0..2000));
    Ok(())
});

gpu_test!(work_on_a_buffer_of_the_hosts_is_closed_at_once, {
    let rig = Rig::new()?;
    let (pinned, data) = (rig.device.host_zeros::<u32>(4)?, rig.device.zeros(4)?);
    assert_eq!(published_at_once(&rig.device, || rig.stream.copy(&data, &pinned))?, 2);
    Ok(())
});

gpu_test!(streams_that_fill_a_ring_with_open_work_can_all_be_closed, {
    let rig = Rig::with(Config::new().queues(1).queue_size(64))?;
    let streams = (0..100).map(|_| rig.device.stream()).collect::<Result<Vec<_>>>()?;
    let tickets = paused(|| {
        for _ in 0..3 {
            streams.iter().try_for_each(|stream| rig.note_on(stream, 0))?;
        }
        streams.iter().map(Stream::ticket).collect::<Result<Vec<_>>>()
    })?;
    tickets.iter().try_for_each(|ticket| ticket.wait())?;
    assert_eq!(notes().len(), 300);
    Ok(())
});

gpu_test!(a_forked_launch_with_no_ticket_joins_its_lanes_and_returns_its_signals, {
    let rig = Rig::with(Config::new().max_signals(16))?;
    let (exec, event) = (rig.fan(2..10)?.instantiate_with(4)?, rig.device.event()?);
    for _ in 0..50 {
        assert!(raw::try_launch_unticketed(&rig.stream, &exec)?);
        rig.stream.record_event(&event)?;
        event.wait()?;
        assert_eq!(notes().len(), 10);
    }
    Ok(())
});

gpu_test!(a_record_is_done_before_the_work_behind_it, {
    let rig = Rig::new()?;
    let (data, event, flag) = (rig.device.zeros(1)?, rig.device.event()?, rig.device.flag()?);
    let (sender, called) = std::sync::mpsc::channel();
    paused(|| {
        rig.stream.kernel(&rig.add, over(&data), (data.whole(), 1, 7))?;
        rig.stream.record_event(&event)?;
        rig.stream.wait_flag(&flag, 1)?;
        event.ticket()?.unwrap().on_complete(move |result| sender.send(result).unwrap())
    })?;
    called.recv().unwrap()?;
    assert!(event.is_done() && data.to_vec()? == [7] && !rig.stream.ticket()?.is_done());
    flag.set(1)
});

gpu_test!(records_beyond_the_drivers_interrupts_still_wake_their_waiters, {
    let rig = Rig::new()?;
    let events = (0..600).map(|_| rig.device.event()).collect::<Result<Vec<_>>>()?;
    // A record interrupts only once one has been watched, which is polled.
    let (sender, called) = std::sync::mpsc::channel();
    let first = logged(|| {
        paused(|| {
            rig.stream.record_event(&events[0])?;
            events[0].ticket()?.unwrap().on_complete(move |result| sender.send(result).unwrap())
        })?;
        called.recv().unwrap()
    })?;
    assert_eq!((first.len(), interrupts(&first)), (1, 0));
    let record = || events.iter().try_for_each(|event| rig.stream.record_event(event));
    assert_eq!(published_at_once(&rig.device, record)?, 512 + 2 * 88);
    events[599].wait()?;
    events[599].elapsed_since(&events[0]).map(drop)
});

/// Each way for one stream to follow another, as the types of the barriers that wait.
fn waits_between_streams() -> Result<Vec<String>> {
    let rig = Rig::new()?;
    let (other, event, data) = (rig.device.stream()?, rig.device.event()?, rig.device.zeros(1)?);
    let add = |stream: &Stream| stream.kernel(&rig.add, over(&data), (data.whole(), 1, 0));
    let (mut recording, mut waiting) = (rig.graph(), rig.graph());
    let (record, later) = (recording.record_event(&event)?, rig.note(&mut recording, 0)?);
    recording.add_edge(record, later)?;
    let (wait, second) = (waiting.wait_event(&event)?, rig.note(&mut waiting, 2)?);
    waiting.add_edge(wait, second)?;
    let (recording, waiting) = (recording.instantiate()?, waiting.instantiate()?);
    let ways: [&dyn Fn() -> Result<()>; 4] = [
        &|| {
            rig.stream
                .record_event(&event)
                .and(other.wait_event(&event))
                .and(rig.note_on(&other, 2))
        },
        &|| add(&rig.stream).and(add(&other)).and(rig.note_on(&other, 2)),
        &|| rig.stream.record_event(&event).and(other.launch(&waiting).map(drop)),
        &|| rig.stream.launch(&recording).and(other.launch(&waiting)).map(drop),
    ];
    let barrier_of = |way: &dyn Fn() -> Result<()>| {
        let packets = logged(|| {
            paused(|| rig.note_on(&rig.stream, 1).and(way()))?;
            other.synchronize().and(rig.stream.synchronize())
        })?;
        assert!(notes().into_iter().filter(|&id| id != 0).eq([1, 2]));
        let [barrier] = &Vec::from_iter(packets.iter().filter(|it| it.deps().count() > 0))[..]
        else {
            panic!("not one barrier that waits: {packets:?}")
        };
        // The counter is negative too, so a comparison without signs gives the same answer.
        assert!(barrier.get("type") == "barrier_and" || barrier.get("value").starts_with('-'));
        Ok(barrier.get("type").replace("barrier_", ""))
    };
    ways.into_iter().map(barrier_of).collect()
}

gpu_test!(gfx90a_waits_for_another_stream_in_its_queue, {
    assert_eq!(waits_between_streams()?, ["and", "value", "and", "value"]);
    Ok(())
});

gpu_test!(gfx1100_does_so_with_no_barrier_value_packet["MOCK_KFD_GFX" = "110000"], {
    assert_eq!(waits_between_streams()?, ["and"; 4]);
    Ok(())
});

gpu_test!(
    a_stream_does_not_wait_for_what_came_after_the_work_that_it_follows["MOCK_KFD_GFX" = "110000"],
    {
        let rig = Rig::new()?;
        let (other, exec) = (rig.device.stream()?, rig.chain(1)?.instantiate()?);
        let count = published_at_once(&rig.device, || {
            let [first, _] = [rig.stream.launch(&exec)?, rig.stream.launch(&exec)?];
            raw::follow(&other, &first).and(rig.note_on(&other, 1))
        })?;
        assert_eq!(count, 4, "only the two launches");
        other.synchronize()
    }
);

gpu_test!(streams_of_one_queue_need_no_barrier_between_them, {
    undisturbed(|| {
        let rig = Rig::with(Config::new().queues(1))?;
        let (other, event) = (rig.device.stream()?, rig.device.event()?);
        let count = published_at_once(&rig.device, || {
            rig.note_on(&rig.stream, 1)?;
            rig.stream.record_event(&event)?;
            other.wait_event(&event).and(rig.note_on(&other, 2))
        })?;
        other.synchronize()?;
        assert_eq!((count, notes()), (3, vec![1, 2]));
        Ok(())
    })
});

gpu_test!(profiled_launches_are_queued_with_no_wait_for_the_host, {
    let rig = Rig::new()?;
    let (exec, event) = (rig.chain(3)?.instantiate()?, rig.device.event()?);
    let profiler = rig.device.attach_profiler(100)?;
    let count = published_at_once(&rig.device, || {
        (0..10).try_for_each(|_| rig.stream.launch(&exec).map(drop))?;
        rig.stream.record_event(&event)
    })?;
    assert_eq!(count, 10 * 4 + 2);
    event.wait()?;
    assert_eq!(profiler.detach()?.len(), 30, "a ticket was done before the launches ahead of it");
    Ok(())
});

gpu_test!(only_a_long_copy_to_or_from_pinned_memory_goes_to_a_copy_engine, {
    let device = Device::amd(0)?;
    let stream = device.stream()?;
    for (len, engine_copies) in [(16 << 10, 0), ((16 << 10) + 1, 2)] {
        let (source, target) = (device.host_zeros::<u8>(len)?, device.host_zeros(len)?);
        let (first, second) = (device.zeros(len)?, device.zeros(len)?);
        source.write(&vec![5; len])?;
        let packets = logged(|| {
            stream.copy(&first, &source)?;
            stream.copy(&second, &first)?;
            stream.copy(&target, &second).and(stream.synchronize())
        })?;
        // With no copy engine, the simulated driver's ROCr uses a kernel of its own.
        assert_eq!(packets.iter().filter(|it| it.get("type") == "blit").count(), engine_copies);
        assert!(target.to_vec()? == vec![5; len]);
    }
    Ok(())
});

gpu_test!(a_lost_device_leaves_no_copy_engine_waiting, {
    let rig = Rig::new()?;
    let (pinned, spoilt) = (rig.device.host_zeros::<u8>(1 << 16)?, rig.device.zeros(1 << 16)?);
    let (kept, event) = (rig.device.upload(&[3u8])?, rig.device.event()?);
    paused(|| {
        rig.note_on(&rig.stream, QUEUE_ERROR)?;
        // More than ROCr's queue for them holds.
        (0..200).try_for_each(|_| rig.stream.copy(&spoilt, &pinned))?;
        rig.stream.record_event(&event)
    })?;
    assert_eq!(event.wait().unwrap_err().kind(), ErrorKind::DeviceLost);
    assert!(raw::is_lost(&rig.device));
    kept.write(&[4])?;
    assert_eq!(kept.to_vec()?, [4]);
    eventually(|| rig.device.stats().unwrap().unretired_launches == 0);
    Ok(())
});
