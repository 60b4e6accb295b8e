//! What kernels, tasks and host functions return.

/// What a kernel, task or host function may return: `()`, or a `Result<(), E>` whose error fails
/// the launch.
pub trait TaskResult: outcome::IntoResult + 'static {}

impl<R: outcome::IntoResult + 'static> TaskResult for R {}

mod outcome {
    use crate::error::Cause;

    #[diagnostic::on_unimplemented(
        message = "a kernel, task or host function returns `()` or `Result<(), E>`, not `{Self}`"
    )]
    pub trait IntoResult {
        fn into_result(self) -> Result<(), Cause>;
    }

    impl IntoResult for () {
        fn into_result(self) -> Result<(), Cause> {
            Ok(())
        }
    }

    impl<E: Into<Cause>> IntoResult for Result<(), E> {
        fn into_result(self) -> Result<(), Cause> {
            self.map_err(Into::into)
        }
    }

    /// Names `!`, the result of a closure that only panics.
    pub trait Returns {
        type Output;
    }

    impl<R> Returns for fn() -> R {
        type Output = R;
    }

    impl IntoResult for <fn() -> ! as Returns>::Output {
        fn into_result(self) -> Result<(), Cause> {
            self
        }
    }
}
