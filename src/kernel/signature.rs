//! Parameter lists of up to 16, and the functions that have them.

use std::alloc::Layout;

use super::bound::Binder;
use super::sealed::{CallKernel, CallTask, Sealed, Takes, TakesGroup};
use super::{Param, TaskResult};
use crate::error::{Cause, Result};
use crate::grid::{Operand, Workgroup};
use crate::kernarg::ArgLayout;

/// A tuple of up to 16 [`Param`]s: the `S` of a [`Kernel<S>`](crate::Kernel).
pub trait Signature: Sealed + 'static {
    /// The tuple that the host passes. One argument is `(x,)`, and none is `()`.
    type Args<'a>;
    /// The tuple of each parameter's [`Param::Summary`].
    type Summary;

    #[doc(hidden)]
    const LAYOUT: ArgLayout;

    #[doc(hidden)]
    const NATIVE_SIZES: &[Option<usize>];

    #[doc(hidden)]
    fn summarize(args: &[u8]) -> Self::Summary;

    #[doc(hidden)]
    fn operands(args: &[u8], visit: &mut dyn FnMut(usize, Operand));

    #[doc(hidden)]
    fn bind(args: Self::Args<'_>, binder: &mut Binder<'_>) -> Result<()>;
}

/// A [`Signature`] that has a parameter `I`, counting from 0 after the workgroup.
#[diagnostic::on_unimplemented(message = "the signature `{Self}` has no parameter {I}")]
pub trait ParamAt<const I: usize>: Signature {
    /// That parameter.
    type Param: Param;
}

/// A function or closure that takes a [`&Workgroup`](Workgroup) and then the [`Param`]s of `S`, and
/// returns a [`TaskResult`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel",
    note = "a kernel is a `Fn + Send + Sync + 'static` that takes `&Workgroup` and up to 16 parameters; a closure must spell out their types"
)]
pub trait KernelFn<S>: CallKernel<S> {}

impl<S, F: TakesGroup<S> + CallKernel<S>> KernelFn<S> for F {}

/// A `FnMut` that takes the [`Param`]s of `S`, and returns `R`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a task or a host function",
    note = "it must be a `FnMut + Send + 'static` of up to 16 parameters; a closure must spell out their types"
)]
pub trait TaskFn<S, R>: CallTask<S, R> {}

impl<S, R, F: Takes<S> + CallTask<S, R>> TaskFn<S, R> for F {}

#[inline(always)]
fn raw<P: Param>(args: &[u8], offset: usize) -> P::Raw {
    bytemuck::pod_read_unaligned(&args[offset..][..size_of::<P::Raw>()])
}

/// # Safety
/// As for [`Param::view`], where `args` holds a `P::Raw` at `offset`.
#[inline(always)]
unsafe fn view<'a, P: Param>(args: *const u8, offset: usize, group: usize) -> P::View<'a> {
    // SAFETY: the caller's promise.
    unsafe { P::view(args.add(offset).cast::<P::Raw>().read_unaligned(), group) }
}

macro_rules! param_at {
    ([$($all:ident)*] $param:ident $index:tt) => {
        impl<$($all: Param + 'static),*> ParamAt<$index> for ($($all,)*) {
            type Param = $param;
        }
    };
}

macro_rules! signature {
    ($all:tt $($param:ident $index:tt)*) => {
        impl<$($param),*> Sealed for ($($param,)*) {}

        #[allow(unused_variables, reason = "when there are no parameters")]
        impl<$($param: Param + 'static),*> Signature for ($($param,)*) {
            type Args<'a> = ($($param::Arg<'a>,)*);
            type Summary = ($($param::Summary,)*);

            const NATIVE_SIZES: &[Option<usize>] = &[$($param::NATIVE_SIZE),*];

            #[allow(clippy::unused_unit, reason = "when there are no parameters")]
            fn summarize(args: &[u8]) -> Self::Summary {
                ($($param::summarize(raw::<$param>(args, Self::LAYOUT.offsets[$index])),)*)
            }

            fn operands(args: &[u8], visit: &mut dyn FnMut(usize, Operand)) {
                $(if let Some(operand) = $param::operand(raw::<$param>(args, Self::LAYOUT.offsets[$index])) {
                    visit($index, operand);
                })*
            }

            const LAYOUT: ArgLayout = ArgLayout::of(&[$(Layout::new::<$param::Raw>()),*]);

            #[inline]
            fn bind(args: Self::Args<'_>, binder: &mut Binder<'_>) -> Result<()> {
                $(binder.bind::<Self, $param>($index, args.$index)?;)*
                Ok(())
            }
        }

        $(param_at!($all $param $index);)*

        impl<Func, Ret, $($param),*> TakesGroup<($($param,)*)> for Func where Func: Fn(&Workgroup, $($param),*) -> Ret {}

        impl<Func, Ret, $($param),*> Takes<($($param,)*)> for Func where Func: FnMut($($param),*) -> Ret {}

        // The first bound infers the result. The second makes the function take views of any
        // lifetime, so that it cannot keep one.
        #[allow(unused_variables, unused_unsafe, reason = "when there are no parameters")]
        impl<Func, Ret: TaskResult, $($param: Param + 'static),*> CallKernel<($($param,)*)> for Func
        where
            Func: Fn(&Workgroup, $($param),*) -> Ret + for<'a> Fn(&'a Workgroup, $($param::View<'a>),*) -> Ret,
            Func: Send + Sync + 'static,
        {
            #[inline(always)]
            unsafe fn call(&self, group: &Workgroup, args: *const u8) -> Result<(), Cause> {
                #[inline(always)]
                #[allow(non_snake_case, clippy::too_many_arguments)]
                fn apply<'a, Ret, $($param),*>(f: impl Fn(&'a Workgroup, $($param),*) -> Ret, group: &'a Workgroup, $($param: $param),*) -> Ret {
                    f(group, $($param),*)
                }
                let offsets = const { <($($param,)*)>::LAYOUT.offsets };
                // SAFETY: `args` were bound for this signature, and this call alone has the workgroup.
                unsafe { apply::<Ret, $($param::View<'_>),*>(self, group, $(view::<$param>(args, offsets[$index], group.index())),*) }.into_result()
            }
        }

        #[allow(unused_variables, unused_unsafe, reason = "when there are no parameters")]
        impl<Func, Ret, $($param: Param + 'static),*> CallTask<($($param,)*), Ret> for Func
        where
            Func: FnMut($($param),*) -> Ret + for<'a> FnMut($($param::View<'a>),*) -> Ret,
            Func: Send + 'static,
        {
            #[inline]
            unsafe fn call(&mut self, args: *const u8) -> Ret {
                #[allow(non_snake_case, clippy::too_many_arguments)]
                fn apply<Ret, $($param),*>(mut f: impl FnMut($($param),*) -> Ret, $($param: $param),*) -> Ret {
                    f($($param),*)
                }
                let offsets = const { <($($param,)*)>::LAYOUT.offsets };
                // SAFETY: the caller's promise.
                unsafe { apply::<Ret, $($param::View<'_>),*>(self, $(view::<$param>(args, offsets[$index], 0)),*) }
            }
        }
    };
}

/// Implements each prefix of the list.
macro_rules! signatures {
    ([$($param:ident $index:tt)*] $($next:ident $next_index:tt $($rest:tt)*)?) => {
        signature!([$($param)*] $($param $index)*);
        signatures!(@more [$($param $index)*] $($next $next_index $($rest)*)?);
    };
    (@more [$($done:tt)*]) => {};
    (@more [$($done:tt)*] $next:ident $index:tt $($rest:tt)*) => {
        signatures!([$($done)* $next $index] $($rest)*);
    };
}

signatures!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11 M 12 N 13 O 14 P 15);
