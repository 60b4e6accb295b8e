use std::fmt;

use super::{Body, Packet};

fn signal_list(signals: &[u64]) -> String {
    let used = signals.iter().filter(|&&signal| signal != 0);
    used.map(|signal| format!("{signal:#x}")).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::KernelDispatch(d) => write!(
                f,
                "dispatch kernel {:#x} args {:#x} grid {:?} workgroup {:?}",
                d.kernel, d.kernarg, d.grid, d.workgroup
            ),
            Self::AgentDispatch(call) => {
                write!(f, "agent-dispatch function {} args {:x?}", call.function, call.arguments)
            }
            Self::BarrierAnd(signals) => write!(f, "barrier-and on [{}]", signal_list(signals)),
            Self::BarrierOr(signals) => write!(f, "barrier-or on [{}]", signal_list(signals)),
            Self::BarrierValue(b) => write!(
                f,
                "barrier-value on {:#x} & {:#x} {:?} {}",
                b.signal, b.mask, b.condition, b.value
            ),
            Self::Indirect(i) => {
                write!(
                    f,
                    "indirect {:#x} step {} lane {} of {}",
                    i.commands, i.step, i.lane, i.lanes
                )
            }
        }
    }
}

impl fmt::Display for Packet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header = self.header();
        let (body, acquire, release) = match (self.body(), header.acquire(), header.release()) {
            (Ok(body), Ok(acquire), Ok(release)) => (body, acquire, release),
            (Err(why), ..) | (_, Err(why), _) | (.., Err(why)) => {
                return write!(f, "invalid ({why})");
            }
        };
        write!(f, "{body}")?;
        if self.completion() != 0 {
            write!(f, " -> {:#x}", self.completion())?;
        }
        let order = if header.barrier() { "barrier" } else { "overlaps" };
        write!(f, " [{order}, {acquire:?}/{release:?}]")
    }
}

impl fmt::Debug for Packet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
