use std::cell::Cell;

thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });

/// While this lives, the thread may be running a kernel or a callback, so it must not block.
pub(crate) struct UserCode {
    was_inside: bool,
}

impl UserCode {
    #[inline]
    pub fn enter() -> Self {
        Self { was_inside: IS_INSIDE.replace(true) }
    }

    #[inline]
    pub fn is_running() -> bool {
        IS_INSIDE.get()
    }

    /// Runs a callback, a waker or a destructor, whose panic has nobody to be reported to.
    pub fn run_detached(body: impl FnOnce()) {
        let _inside = Self::enter();
        crate::command_buffer::Failure::guard(|| {
            body();
            Ok(())
        });
    }
}

impl Drop for UserCode {
    #[inline]
    fn drop(&mut self) {
        IS_INSIDE.set(self.was_inside);
    }
}
