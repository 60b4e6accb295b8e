//! Buffers, the host's access to them, and the built-in fills and copies.

use aqlgraph::raw::{self, Grain, Memory, MemoryKind, Region, Registration, Work};
use aqlgraph::{Device, ErrorKind, Graph, Result};

use crate::common::Rng;
use crate::harness::{repository, succeed};
use crate::log::{headers, logged};
use crate::rig::{Placement, Rig, control, gpu_test, paused, placement};

fn random_bytes(rng: &mut Rng, len: usize) -> Vec<u8> {
    let words: Vec<u64> = (0..len.div_ceil(8)).map(|_| rng.next_u64()).collect();
    aqlgraph::bytemuck::cast_slice(&words)[..len].to_vec()
}

gpu_test!(the_host_reaches_buffers_through_staging, {
    let device = Device::amd(0)?;
    // More than one stage holds, and no whole number of words.
    let data = random_bytes(&mut Rng::new(1), (9 << 20) + 3);
    let buffer = device.upload(&data)?;
    assert!(buffer.to_vec()? == data);
    buffer.slice(5..8)?.write(&[1, 2, 3])?;
    buffer.slice(6..9)?.with_mut(|part| part.fill(9))?;
    assert_eq!(buffer.slice(4..10)?.with(<[u8]>::to_vec)?, [data[4], 1, 9, 9, 9, data[9]]);
    assert_eq!(device.adopt(vec![7u16; 3])?.into_vec()?, [7; 3]);
    assert_eq!(device.upload::<u8>(&[])?.to_vec()?, [0u8; 0]);

    // Memory that is used again comes back zeroed.
    for len in [0, 1, 3, 4097, 70_000] {
        for _ in 0..2 {
            for buffer in [device.zeros::<u8>(len)?, device.host_zeros(len)?] {
                assert!(buffer.to_vec()? == vec![0; len]);
                buffer.write(&vec![0xAB; len])?;
            }
        }
    }
    let error = device.zeros::<u8>(1 << 40).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}");
    Ok(())
});

gpu_test!(every_kind_of_memory_is_aligned_as_asked, {
    let device = Device::amd(0)?;
    for kind in [MemoryKind::Device, MemoryKind::Pinned, MemoryKind::Managed] {
        for (bytes, align) in [(1, 256), (100, 4096), (5000, 1 << 16), (5 << 20, 2 << 20)] {
            let blocks = [(); 3].map(|()| Memory::new(&device, kind, bytes, align).unwrap());
            let mut starts = blocks.each_ref().map(Memory::address);
            starts.sort_unstable();
            assert!(starts.iter().all(|start| start % align == 0), "{kind:?} {bytes} {align}");
            assert!(starts.windows(2).all(|pair| pair[0] + bytes <= pair[1]));
        }
    }
    Ok(())
});

gpu_test!(a_long_copy_takes_two_stages_in_turn, {
    let device = Device::amd(0)?;
    let buffer = device.zeros::<u8>(4 << 20)?;
    let packets = logged(|| buffer.write(&vec![1; 4 << 20]))?;
    let copies = packets.iter().filter(|packet| packet.get("type") == "blit");
    let [a, b, c, d] = copies.map(|packet| packet.get("signal")).collect::<Vec<_>>()[..] else {
        panic!("{packets:?}")
    };
    assert!(a != b && [c, d] == [a, b]);
    Ok(())
});

gpu_test!(memory_has_the_place_and_the_grain_that_were_asked_for, {
    let device = Device::amd(0)?;
    for (kind, is_on_gpu) in [(MemoryKind::Device, true), (MemoryKind::Pinned, false)] {
        for grain in [Grain::Coarse, Grain::Fine, Grain::Uncached] {
            let memory = Memory::with_grain(&device, kind, grain, 1 << 20, 16)?;
            let expected = Placement { is_on_gpu, is_coarse: grain == Grain::Coarse };
            assert_eq!(placement(memory.address()), expected, "{kind:?} {grain:?}");
            raw::share_with_peers(&device, memory.address())?;
        }
    }
    // SAFETY: that is its type.
    let last_coherent = unsafe { control::<extern "C" fn() -> usize>("mock_kfd_last_coherent") };
    let managed = Memory::new(&device, MemoryKind::Managed, 3 * 4096, 16)?;
    let page = |nth: usize| managed.address() + nth * 4096;
    raw::set_grain(&device, page(1)..page(3), Grain::Coarse)?;
    assert_eq!(last_coherent(), page(0));
    raw::set_grain(&device, page(2)..page(3), Grain::Fine)?;
    assert_eq!(last_coherent(), page(2));
    assert!(raw::can_reach(&device, &device) && !raw::can_reach(&device, &Device::cpu()?));
    Ok(())
});

gpu_test!(fills_and_copies_of_any_size_and_alignment_touch_only_their_bytes, {
    const LEN: usize = 200_000;
    let (device, mut rng) = (Device::amd(0)?, Rng::new(2));
    let (mut model, source) = (random_bytes(&mut rng, LEN), random_bytes(&mut rng, LEN));
    let (buffer, from, stream) =
        (device.upload(&model)?, device.upload(&source)?, device.stream()?);
    for len in [1, 15, 16, 17, 255, 256, 257, 4099, 65_535, 65_536, 65_537, 140_001] {
        for start in [0, 1, 15, 16, 4093] {
            let (part, at, value) =
                (buffer.slice(start..start + len)?, rng.below(99), rng.next_u64() as u8);
            stream.fill(&part, value)?;
            model[start..start + len].fill(value);
            assert!(buffer.to_vec()? == model, "fill of {len} at {start}");
            stream.copy(&part, &from.slice(at..at + len)?)?;
            model[start..start + len].copy_from_slice(&source[at..at + len]);
            assert!(buffer.to_vec()? == model, "copy of {len} from {at} to {start}");
        }
    }
    // Values that do not divide 16 bytes, and that do but begin in the middle of them.
    let (triples, words) = (device.zeros::<[u8; 3]>(50_000)?, device.zeros::<u64>(20_000)?);
    stream.fill(&triples.slice(1..)?, [1, 2, 3])?;
    stream.fill(&words.slice(1..)?, 0x0102_0304_0506_0708)?;
    assert!(triples.with(|all| all[0] == [0; 3] && all[1..].iter().all(|t| *t == [1, 2, 3]))?);
    assert!(words.with(|all| all[0] == 0 && all[1..].iter().all(|&w| w == 0x0102_0304_0506_0708))?);
    Ok(())
});

gpu_test!(an_unaligned_fill_is_three_packets_whose_arguments_outlast_other_work, {
    let device = Device::amd(0)?;
    let (stream, buffer, other) = (device.stream()?, device.zeros::<u8>(1024)?, device.zeros(999)?);
    let mut graph = Graph::new(&device);
    graph.fill(&buffer.slice(3..1001)?, 7)?;
    let exec = graph.instantiate()?;
    for value in 0..3000u32 {
        stream.fill(&other, value)?;
    }
    stream.synchronize()?;
    let packets = logged(|| stream.run(&exec))?;
    let sizes: Vec<_> = packets.iter().filter(|p| p.is_dispatch()).map(|p| p.arg(8, 8)).collect();
    assert_eq!(sizes, [13, 976, 9]);
    assert_eq!(buffer.to_vec()?, [vec![0; 3], vec![7; 998], vec![0; 23]].concat());
    Ok(())
});

/// The offsets of the bytes of a box.
fn offsets(size: [usize; 3], pitch: [usize; 2]) -> impl Iterator<Item = usize> {
    let rows =
        (0..size[2]).flat_map(move |z| (0..size[1]).map(move |y| z * pitch[1] + y * pitch[0]));
    rows.flat_map(move |row| row..row + size[0])
}

gpu_test!(boxes_are_filled_and_copied_between_all_kinds_of_memory, {
    const LEN: usize = 500_000;
    let (device, mut rng) = (Device::amd(0)?, Rng::new(3));
    let stream = device.stream()?;
    let kinds =
        [None, Some(MemoryKind::Device), Some(MemoryKind::Pinned), Some(MemoryKind::Managed)];
    let mut place = |kind: Option<MemoryKind>| -> Result<_> {
        let (model, mut pageable) = (random_bytes(&mut rng, LEN), vec![0u8; LEN]);
        let memory = kind.map(|kind| Memory::new(&device, kind, LEN, 16)).transpose()?;
        let address = memory.as_ref().map_or(pageable.as_mut_ptr() as usize, Memory::address);
        // SAFETY: both are that long.
        unsafe { raw::copy(&device, address, model.as_ptr() as usize, LEN)? };
        Ok((address, model, (memory, pageable)))
    };
    let read = |address| {
        let mut found = vec![0u8; LEN];
        // SAFETY: both are that long.
        unsafe { raw::copy(&device, found.as_mut_ptr() as usize, address, LEN) }.map(|()| found)
    };
    for (to_kind, from_kind) in kinds.into_iter().flat_map(|to| kinds.map(|from| (to, from))) {
        let ((to, mut model, _kept), (from, source, _also)) = (place(to_kind)?, place(from_kind)?);
        for size in [[4, 700, 2], [36, 5, 3], [70_004, 2, 1], [1000, 1, 1]] {
            let pitch = |gap| [size[0] + gap, (size[0] + gap) * size[1] + 5];
            let target = Region { address: to + 1, pitch: pitch(3), kind: to_kind };
            let origin = Region { address: from + 2, pitch: pitch(10), kind: from_kind };
            if to_kind.is_some() && to_kind == from_kind {
                // SAFETY: the box is within memory of the device.
                unsafe { Work::fill(target, size, &[1, 2, 3, 4])? }.submit(&stream)?;
                offsets(size, target.pitch)
                    .enumerate()
                    .for_each(|(n, at)| model[1 + at] = n as u8 % 4 + 1);
                stream.synchronize()?;
                assert!(read(to)? == model, "fill of {size:?} in {to_kind:?}");
            }
            // SAFETY: both boxes are within memory of those kinds.
            unsafe { Work::copy(&device, [target, origin], size, None)? }.submit(&stream)?;
            let pairs = offsets(size, target.pitch).zip(offsets(size, origin.pitch));
            pairs.for_each(|(at, from)| model[1 + at] = source[2 + from]);
            stream.synchronize()?;
            assert!(read(to)? == model, "copy of {size:?} from {from_kind:?} to {to_kind:?}");
        }
    }
    Ok(())
});

gpu_test!(kernels_reach_registered_memory_and_the_host_reaches_variables, {
    let rig = Rig::new()?;
    let (mut own, table) = (vec![0u32; 4], raw::variable(&rig.module, "table")?);
    let start = own.as_mut_ptr() as usize;
    // SAFETY: the vector outlives the registration and the copy.
    unsafe {
        let registration = Registration::new(&rig.device, start..start + 16)?;
        // Otherwise a kernel and the host would not see each other's writes while it runs.
        let coherent = control::<extern "C" fn() -> usize>("mock_kfd_last_coherent")();
        assert_eq!(coherent, start / 4096 * 4096);
        let region = |address, kind| Region { address, pitch: [0; 2], kind: Some(kind) };
        let target = region(registration.device_address(), MemoryKind::Pinned);
        let source = region(table.start, MemoryKind::Device);
        Work::copy(&rig.device, [target, source], [table.len(), 1, 1], None)?
            .submit(&rig.stream)?;
        rig.stream.synchronize()?;
    }
    assert_eq!(own, [10, 20, 30, 40]);
    // SAFETY: both are that long.
    unsafe { raw::copy(&rig.device, own.as_mut_ptr() as usize, table.start + 8, 8)? };
    assert_eq!(own, [30, 40, 30, 40]);
    assert_eq!(raw::variable(&rig.module, "note.kd").unwrap_err().kind(), ErrorKind::NotFound);
    Ok(())
});

gpu_test!(a_small_upload_returns_once_it_is_staged, {
    let device = Device::amd(0)?;
    let (stream, buffer, mut source) =
        (device.stream()?, device.zeros(1 << 20)?, vec![5u8; 1 << 20]);
    let ticket = paused(|| {
        stream.upload(&buffer, &source)?;
        source.fill(6);
        stream.ticket().inspect(|ticket| assert!(!ticket.is_done()))
    })?;
    ticket.wait()?;
    assert!(buffer.to_vec()? == vec![5; 1 << 20]);
    Ok(())
});

gpu_test!(steady_uploads_reuse_their_pinned_memory, {
    let device = Device::amd(0)?;
    let (stream, buffer, data) = (device.stream()?, device.zeros(100_000)?, vec![5u8; 100_000]);
    let allocations_after_a_burst = || -> Result<u64> {
        paused(|| (0..60).try_for_each(|_| stream.upload(&buffer, &data)))?;
        stream.synchronize()?;
        // Whoever retires them may still be giving their memory back.
        std::thread::sleep(std::time::Duration::from_millis(20));
        // SAFETY: that is its type.
        Ok(unsafe { control::<extern "C" fn() -> u64>("mock_kfd_allocations")() })
    };
    let warm = allocations_after_a_burst()?;
    let mut counts = vec![warm];
    (0..4).try_for_each(|_| allocations_after_a_burst().map(|count| counts.push(count)))?;
    assert!(warm >= 60 && counts.windows(2).any(|pair| pair[0] == pair[1]), "{counts:?}");
    Ok(())
});

gpu_test!(the_host_copies_between_its_own_buffers_after_earlier_work, {
    let rig = Rig::new()?;
    let (a, b, mut graph) = (rig.device.host_zeros(4)?, rig.device.host_zeros(4)?, rig.graph());
    rig.add(&mut graph, &a, 3)?;
    graph.copy(&b, &a)?;
    let exec = graph.instantiate()?;
    let packets = logged(|| rig.stream.run(&exec))?;
    assert_eq!(b.to_vec()?, [3; 4]);
    let closing = "barrier_and 1 system system";
    assert_eq!(headers(&packets), ["dispatch 1 system agent", closing, closing]);
    Ok(())
});

gpu_test!(scratch_stays_at_one_address_across_launches, {
    let rig = Rig::new()?;
    let (mut graph, out) = (rig.graph(), rig.device.zeros(8)?);
    let scratch = graph.scratch::<u32>(8)?;
    rig.add(&mut graph, &scratch, 4)?;
    graph.copy(&out, &scratch)?;
    let mut exec = None;
    let instantiation = logged(|| graph.instantiate().map(|made| exec = Some(made)))?;
    assert!(instantiation.is_empty(), "{instantiation:?}");
    let target =
        || logged(|| rig.stream.run(exec.as_ref().unwrap())).map(|packets| packets[1].arg(0, 8));
    assert_eq!(target()?, target()?);
    assert_eq!(out.to_vec()?, [4; 8]);
    Ok(())
});

#[test]
fn the_embedded_kernels_are_those_of_their_source() {
    if crate::harness::SimulatedDriver::get().is_some() {
        succeed(
            std::process::Command::new(repository().join("scripts/build-builtins")).arg("--check"),
        );
    }
}

gpu_test!(a_host_function_s_copy_is_aligned_as_its_elements_need, {
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C, align(262144))]
    struct Wide([u8; 1 << 18]);
    let device = Device::amd(0)?;
    let (stream, buffer) = (device.stream()?, device.zeros::<Wide>(2)?);
    let check = |one: &[Wide], both: &[Wide], none: &[Wide]| {
        assert!([one, both, none].iter().all(|slice| slice.as_ptr().is_aligned()));
    };
    for _ in 0..4 {
        stream.host("check", check, (&buffer.slice(1..)?, &buffer, &buffer.slice(1..1)?))?;
    }
    stream.synchronize()
});

gpu_test!(a_stream_waits_for_a_word_that_the_host_cannot_see, {
    let device = Device::amd(0)?;
    let (stream, memory) = (device.stream()?, Memory::new(&device, MemoryKind::Device, 4, 4)?);
    let (kind, address) = (MemoryKind::Device, memory.address());
    let store = |value: u32| {
        let region = Region { address, pitch: [0; 2], kind: Some(kind) };
        let writer = device.stream()?;
        // SAFETY: the memory outlives the stream's work.
        unsafe { Work::fill(region, [4, 1, 1], &value.to_ne_bytes()) }?.submit(&writer)?;
        writer.synchronize()
    };
    store(1)?;
    let test = raw::ValueTest::Equal;
    let wait = raw::ValueWait { kind, address, bytes: 4, test, value: 2, mask: u64::MAX };
    // SAFETY: as above.
    unsafe { Work::wait_value(&device, wait, None) }?.submit(&stream)?;
    let waited = stream.ticket()?.wait_timeout(std::time::Duration::from_millis(20));
    assert_eq!(waited.unwrap_err().kind(), ErrorKind::TimedOut);
    store(2)?;
    stream.synchronize()
});
