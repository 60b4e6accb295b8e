//! Gives the library AMD's name for it.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libhipblas.so.2,-z,nodelete");
}
