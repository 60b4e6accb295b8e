//! Compiles the C++ peers into the program, so that all engines take turns in one process.

fn main() {
    println!("cargo::rerun-if-changed=cpp");
    println!("cargo::rerun-if-env-changed=TASKFLOW_INCLUDE");
    let taskflow = std::env::var("TASKFLOW_INCLUDE")
        .expect("TASKFLOW_INCLUDE must name Taskflow's include folder; scripts/compare sets it");
    cc::Build::new()
        .cpp(true)
        .std("c++20")
        .define("NDEBUG", None)
        .flags(["-Wall", "-Wextra", "-Werror", "-isystem", &taskflow])
        .files(["cpp/peer.cpp", "cpp/taskflow.cpp", "cpp/onetbb.cpp"])
        .compile("peers");
    println!("cargo::rustc-link-lib=tbb");
}
