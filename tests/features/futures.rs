//! Tickets as futures.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};

use aqlgraph::{ErrorKind, Result, Ticket};

use crate::common::Gate;
use crate::rig::*;

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

fn poll(ticket: &mut Ticket, wakes: &Arc<Wakes>) -> Poll<Result<()>> {
    Pin::new(ticket).poll(&mut Context::from_waker(&Waker::from(Arc::clone(wakes))))
}

#[test]
fn tokio_tasks_await_launches_failures_and_timeouts() {
    both_ways(|rig| {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(2).enable_time().build().unwrap();
        let [cell] = rig.cells();
        let exec = Arc::new(rig.counting(&cell)?.instantiate()?);
        let tasks = [(); 8].map(|()| {
            let (stream, exec) = (rig.device.stream().unwrap(), Arc::clone(&exec));
            runtime.spawn(async move {
                for _ in 0..50 {
                    stream.launch(&exec).unwrap().await.unwrap();
                }
            })
        });
        runtime.block_on(async {
            for task in tasks {
                task.await.unwrap();
            }
            assert_eq!(value(&cell), 400);

            let flag = rig.hold()?;
            rig.stream.task("doomed", || Err("on purpose"), ())?;
            assert!(tokio::time::timeout(GLANCE, rig.stream.ticket()?).await.is_err());
            flag.set(1)?;
            refused(rig.stream.ticket()?.await, ErrorKind::NodeFailed, "`doomed`");
            // Awaiting has reported the fault, as a wait does.
            rig.stream.launch(&exec)?.await
        })
    });
}

#[test]
fn only_the_latest_waker_is_woken_and_none_is_kept() {
    both_ways(|rig| {
        let (flag, [stale, latest, dropped]) = (rig.hold()?, [(); 3].map(|()| Arc::default()));
        let mut ticket = rig.stream.launch(&rig.empty_exec()?)?;
        assert!(poll(&mut ticket.clone(), &dropped).is_pending());
        assert!(poll(&mut ticket, &stale).is_pending() && poll(&mut ticket, &latest).is_pending());
        assert_eq!([&stale, &dropped].map(Arc::strong_count), [1, 1]);
        flag.set(1)?;
        eventually(|| Arc::strong_count(&latest) == 1);
        assert_eq!([&stale, &latest, &dropped].map(|wakes| wakes.0.load(SeqCst)), [0, 1, 0]);
        assert!(matches!(poll(&mut ticket, &latest), Poll::Ready(Ok(()))));
        assert_eq!(rig.device.stats()?.host_threads, 0);
        Ok(())
    });
}

#[test]
fn a_waker_does_not_queue_behind_a_callback() {
    both_ways(|rig| {
        let (gate, wakes) = (Gate::new(), Arc::default());
        let held = gate.clone();
        rig.stream.ticket()?.on_complete(move |_| held.wait())?;
        gate.await_arrivals(1);
        let (flag, mut ticket) = (rig.hold()?, rig.stream.ticket()?);
        assert!(poll(&mut ticket, &wakes).is_pending());
        flag.set(1)?;
        eventually(|| wakes.0.load(SeqCst) == 1);
        assert_eq!(rig.device.stats()?.pending_callbacks, 1);
        gate.open();
        Ok(())
    });
}
