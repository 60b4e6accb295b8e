//! The host's use of buffers, and calls that must not block.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use aqlgraph::ErrorKind::WouldDeadlock;
use aqlgraph::{Device, Result, Workgroup};

use crate::rig::*;

#[test]
fn reads_wait_for_writers_and_writes_for_readers() {
    both_ways(|rig| {
        let [a, b] = rig.cells();
        let slow = |a: &[u32], b: &mut [u32]| (std::thread::sleep(GLANCE), b[0] = a[0] + 1).1;
        rig.stream.task("slow", slow, (&a, b.whole()))?;
        a.write(&[10])?;
        assert_eq!(value(&b), 1);
        rig.stream.task("slow", slow, (&a, b.whole()))?;
        assert_eq!(b.with(|b| b[0])?, 11);
        Ok(())
    });
}

#[test]
fn work_that_is_submitted_during_a_loan_runs_after_it() {
    both_ways(|rig| {
        let ([lent, out], other) = (rig.cells(), rig.device.stream()?);
        lent.with_mut(|values| {
            rig.stream.copy(&out, &lent)?;
            let ticket = rig.stream.ticket()?;
            std::thread::sleep(GLANCE);
            assert!(!ticket.is_done());
            // The held copy blocks no queue.
            std::thread::scope(|scope| scope.spawn(|| other.run(&rig.empty_exec()?)).join())
                .unwrap()?;
            values[0] = 4;
            Result::<()>::Ok(())
        })??;
        assert_eq!(value(&out), 4);
        Ok(())
    });
}

#[test]
fn inside_a_loan_only_earlier_work_can_be_waited_for() {
    both_ways(|rig @ Rig { stream, .. }| {
        let ([lent, earlier, later], exec) = (rig.cells(), rig.empty_exec()?);
        stream.fill(&earlier, 1)?;
        let ticket = stream.ticket()?;
        lent.with_mut(|_| {
            ticket.wait()?;
            assert_eq!(value(&earlier), 1);
            stream.copy(&later, &lent)?;
            for result in [
                stream.ticket()?.wait(),
                stream.synchronize(),
                stream.run(&exec),
                later.to_vec().map(drop),
                lent.with(|_| ()),
                lent.write(&[1]),
            ] {
                refused(result, WouldDeadlock, "newer than the enclosing `with`");
            }
            Result::<()>::Ok(())
        })??;
        stream.synchronize()
    });
}

#[test]
fn read_loans_nest_and_a_panic_ends_a_loan() {
    once(|rig| {
        let [cell] = rig.cells();
        assert!(cell.with(|outer| cell.with(|inner| outer == inner))??);
        let lend = || cell.with_mut(|_| resume_unwind(Box::new(())));
        assert!(catch_unwind(AssertUnwindSafe(lend)).is_err());
        rig.run(&rig.counting(&cell)?)?;
        assert_eq!(value(&cell), 1);
        Ok(())
    });
}

#[test]
fn blocking_calls_from_user_code_are_refused() {
    both_ways(|rig| {
        let ([cell], event, (sender, results)) = (rig.cells(), rig.device.event()?, channel());
        let (other, exec) = (rig.device.stream()?, rig.empty_exec()?);
        other.record_event(&event)?;
        let attempt = Arc::new(move || {
            let ticket = other.ticket().unwrap();
            let results = [
                ticket.wait(),
                ticket.wait_timeout(GLANCE),
                event.wait(),
                other.synchronize(),
                other.run(&exec),
                other.download(&cell, &mut [0]),
                cell.to_vec().map(drop),
                cell.write(&[1]),
                cell.with(|_| ()),
            ];
            sender.send(results).unwrap();
        });
        let [in_kernel, in_task, in_host, in_callback] = [(); 4].map(|()| Arc::clone(&attempt));
        rig.stream.kernel(
            &rig.device.kernel("kernel", move |_: &Workgroup| in_kernel())?,
            ONE,
            (),
        )?;
        rig.stream.task("task", move || in_task(), ())?;
        rig.stream.host("host", move || in_host(), ())?;
        rig.stream.ticket()?.on_complete(move |_| in_callback())?;
        rig.stream.synchronize()?;
        for result in results.iter().take(4).flatten() {
            refused(result, WouldDeadlock, "would block inside");
        }
        Ok(())
    });
}

#[test]
fn user_destructors_run_outside_the_engine_s_locks() {
    /// Its drop takes the device's lock.
    struct Reentrant(Device, Sender<bool>);
    impl Drop for Reentrant {
        fn drop(&mut self) {
            self.1.send(self.0.stats().is_ok()).unwrap();
        }
    }
    both_ways(|rig| {
        let (sender, drops) = channel();
        let keeper = || {
            let kept = Reentrant(rig.device.clone(), sender.clone());
            move || _ = &kept
        };
        let (flag, mut graph) = (rig.hold()?, rig.graph());
        rig.stream.task("direct", keeper(), ())?;
        let node = graph.host("replaced", keeper(), ())?;
        let mut exec = graph.instantiate()?;
        rig.stream.launch(&exec)?;
        exec.set_function(node, keeper(), ())?;
        rig.stream.launch(&exec)?;
        drop((graph, exec));
        assert!(drops.try_recv().is_err(), "a closure was dropped in flight");
        flag.set(1)?;
        assert_eq!(drops.iter().take(3).collect::<Vec<_>>(), [true; 3]);
        Ok(())
    });
}

#[test]
fn an_adopted_vector_comes_back_without_a_copy() {
    once(|rig| {
        let vector = vec![0u32; 100];
        let (address, buffer) = (vector.as_ptr(), rig.device.adopt(vector)?);
        buffer.with_mut(|values| values.fill(3))?;
        let vector = buffer.into_vec()?;
        assert_eq!((vector.as_ptr(), vector), (address, vec![3; 100]));
        Ok(())
    });
}
