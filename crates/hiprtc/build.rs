//! Gives the library AMD's name for it.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libhiprtc.so.6,-z,nodelete");
}
