//! The parsers, on what clang writes.

#[path = "../../../tests/simulated_driver/harness.rs"]
mod harness;
mod mutate;

use std::sync::LazyLock;

use super::*;
use crate::grid::Extent;

fn compile(flags: &[&str]) -> Vec<u8> {
    let source = harness::repository().join("src/code_object/tests/kernels.hip");
    harness::compile_for_gpu(&source, flags)
}

fn bare(arch: &str, version: u8) -> Vec<u8> {
    let version = format!("-mcode-object-version={version}");
    compile(&[&format!("--offload-arch={arch}"), &version, "--no-gpu-bundle-output"])
}

static BARE: LazyLock<Vec<u8>> = LazyLock::new(|| bare("gfx90a:xnack-", 5));

static BUNDLE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let targets = "--offload-arch=gfx11-generic,gfx1101,gfx90a:xnack+,gfx90a:xnack-";
    compile(&[targets, "-mcode-object-version=6"])
});

fn target(id: &str) -> Target {
    Target::parse(id).unwrap()
}

fn mi210() -> Target {
    target("amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-")
}

fn kernel(image: &[u8], name: &str) -> KernelInfo {
    let code = gpu_code(image, &mi210()).unwrap();
    code.kernels.into_iter().find(|kernel| kernel.name == name).unwrap()
}

fn bundle_of(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut table = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    table.extend((entries.len() as u64).to_le_bytes());
    let mut offset = table.len() + entries.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
    for (id, bytes) in entries {
        table.extend([offset, bytes.len(), id.len()].map(|n| (n as u64).to_le_bytes()).concat());
        table.extend(id.as_bytes());
        offset += bytes.len();
    }
    table.extend(entries.iter().flat_map(|(_, bytes)| *bytes));
    table
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

#[test]
fn versions_4_to_6_give_the_same_explicit_arguments() {
    for (image, version) in [(&bare("gfx90a", 4), 4), (&BARE, 5), (&BUNDLE, 6)] {
        assert_eq!(gpu_code(image, &mi210()).unwrap().bytes[8], version - 2);
        let mixed = kernel(image, "mixed");
        let args: Vec<_> = mixed.args.iter().map(|arg| (arg.offset, arg.size, &arg.kind)).collect();
        let (value, buffer) = (&ArgKind::Value, &ArgKind::GlobalBuffer);
        assert_eq!(args, [(0, 1, value), (8, 24, value), (32, 8, buffer)]);
        assert_eq!((mixed.symbol.as_str(), mixed.kernarg_align), ("mixed.kd", 8));
        // Version 4 reads the workgroup's size from the packet.
        assert_eq!(mixed.kernarg_size, if version == 4 { 40 } else { 40 + 256 });
    }
}

#[test]
fn segment_sizes_and_limits_come_from_the_metadata() {
    let [bare, tiled, recursive] = ["bare", "tiled", "recursive"].map(|name| kernel(&BARE, name));
    assert_eq!((bare.args.len(), bare.kernarg_size, bare.max_workgroup_size), (0, 0, 1024));
    assert_eq!((tiled.group_segment_size, tiled.max_workgroup_size), (400, 128));
    assert!(tiled.private_segment_size >= 200 && bare.private_segment_size == 0);
    assert!(recursive.dynamic_stack && !tiled.dynamic_stack);
}

#[test]
fn geometry_is_written_where_the_metadata_says_and_nowhere_else() {
    let mixed = kernel(&BARE, "mixed");
    let mut block = vec![0xee; mixed.kernarg_size as usize];
    let extent = Extent { items: [1000, 9, 2], group: [256, 4, 1], ..Extent::SINGLE };
    mixed.write_geometry(&mut block, extent, 3, 512);

    let mut expected = vec![0xee; block.len()];
    let mut put =
        |at: usize, bytes: &[u8]| expected[40 + at..][..bytes.len()].copy_from_slice(bytes);
    put(0, bytemuck::bytes_of(&[3u32, 2, 2]));
    put(12, bytemuck::bytes_of(&[256u16, 4, 1, 232, 1, 0]));
    put(40, &[0; 24]);
    put(64, &3u16.to_le_bytes());
    put(120, &512u32.to_le_bytes());
    assert_eq!(block, expected);
}

#[test]
fn hidden_arguments_keep_their_names() {
    for name in ["hidden_heap_v1", "hidden_remainder_y", "hidden_yet_to_come"] {
        assert_eq!(Hidden::named(name).to_string(), name);
    }
    assert_eq!(Hidden::named("hidden_hostcall_buffer"), Hidden::HostcallBuffer);
}

#[test]
fn the_closest_entry_of_a_bundle_is_chosen() {
    for (gpu, chosen) in [
        ("gfx1101", "gfx1101"),
        ("gfx1151", "gfx11-generic"),
        ("gfx90a:sramecc-:xnack+", "gfx90a:xnack+"),
        ("gfx90a:sramecc+:xnack-", "gfx90a:xnack-"),
    ] {
        assert_eq!(gpu_code(&BUNDLE, &target(gpu)).unwrap().target.to_string(), chosen);
    }
}

#[test]
fn an_exact_processor_counts_for_more_than_exact_features() {
    let gpu = target("gfx906:sramecc+:xnack-");
    let rising = [
        "gfx9-generic",
        "gfx9-generic:xnack-",
        "gfx906",
        "gfx906:xnack-",
        "gfx906:xnack-:sramecc+",
    ];
    let fits = rising.map(|code| target(code).fit(&gpu).unwrap());
    assert!(fits.is_sorted_by(|a, b| a < b), "{fits:?}");
    for code in ["gfx906:xnack+", "gfx906:sramecc-", "gfx908", "gfx9-4-generic", "gfx11-generic"] {
        assert_eq!(target(code).fit(&gpu), None, "{code}");
    }
    assert_eq!(target("gfx9-generic").fit(&mi210()), None);
}

#[test]
fn malformed_target_ids_are_refused() {
    for id in ["", "gfx", "sm_80", "gfx90a:xnack", "gfx90a:xnack+:xnack-", "gfx90a:tgsplit+"] {
        assert_refused(Target::parse(id), ErrorKind::InvalidArgument, id);
    }
    assert_eq!(target("amdgcn-amd-amdhsa-gfx906"), target("gfx906"));
}

#[test]
fn missing_code_is_explained() {
    let has = "only for gfx11-generic, gfx1101, gfx90a:xnack+, gfx90a:xnack-. Rebuild it with";
    assert_refused(host_code(&BUNDLE), ErrorKind::NotFound, has);
    let advice = format!("{has} `aqlgraph-hipcc --offload-arch=gfx942`");
    assert_refused(gpu_code(&BUNDLE, &target("gfx942:xnack-")), ErrorKind::NotFound, &advice);
    let with_xnack = gpu_code(&BARE, &target("gfx90a:xnack+"));
    assert_refused(with_xnack, ErrorKind::NotFound, "(gfx90a:xnack+), only for gfx90a:xnack-");
    let for_cpu = bundle_of(&[("host-x86_64-unknown-linux--", b"code")]);
    assert_refused(gpu_code(&for_cpu, &mi210()), ErrorKind::NotFound, "AQLGRAPH_DEVICE=cpu");
}

#[test]
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn a_host_shared_object_is_found_in_a_bundle_or_bare() {
    // This test's own executable is one too.
    let object = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    assert!(host_code(&object).unwrap() == object);
    let both = bundle_of(&[("hipv4-amdgcn-amd-amdhsa--gfx90a", &BARE), ("host-x86_64", &object)]);
    assert!(host_code(&both).unwrap() == object);
    assert!(gpu_code(&both, &mi210()).unwrap().bytes == *BARE);
}

#[test]
fn files_of_the_wrong_kind_are_told_how_to_be_rebuilt() {
    let mut version_3 = BARE.clone();
    version_3[8] = 1;
    let mut unlinked = BARE.clone();
    unlinked[16] = 1;
    let mislabelled = bundle_of(&[("hipv4-amdgcn-amd-amdhsa--gfx90a", &bare("gfx1030", 5))]);
    for (image, words) in [
        (version_3, "-mcode-object-version=5"),
        (unlinked, "--genco"),
        (b"__global__ void f() {}".to_vec(), "--genco"),
        (mislabelled, "entry for gfx90a holds code for gfx1030"),
    ] {
        assert_refused(gpu_code(&image, &mi210()), ErrorKind::InvalidCode, words);
    }
}

#[test]
fn an_image_without_a_length_is_measured_by_its_headers() {
    for image in [&*BARE, &*BUNDLE] {
        let padded = [&[0][..], image, &[0; 100]].concat();
        // SAFETY: a whole image starts at the second byte.
        assert!(unsafe { bundle::image_at(padded[1..].as_ptr()) }.unwrap() == *image);
    }
    // SAFETY: the text is readable up to where it differs from any magic number.
    assert_refused(unsafe { bundle::image_at(c"__".as_ptr().cast()) }, ErrorKind::InvalidCode, "");
}

#[test]
fn a_compressed_bundle_is_unpacked_within_a_limit() {
    use super::compressed::decompressed;

    let by_clang = compile(&["--offload-arch=gfx90a", "--offload-compress"]);
    assert!(gpu_code(&decompressed(&by_clang).unwrap(), &mi210()).is_ok());
    // SAFETY: it is a whole image.
    assert!(unsafe { bundle::image_at(by_clang.as_ptr()) }.unwrap() == by_clang);
    for len in (4..by_clang.len()).step_by(97) {
        assert_refused(decompressed(&by_clang[..len]), ErrorKind::InvalidCode, "cut short");
    }

    let stream = miniz_oxide::deflate::compress_to_vec_zlib(&BUNDLE, 1);
    let version_3 = |claimed: usize| {
        let sizes = [32 + stream.len(), claimed, 0].map(|size| (size as u64).to_le_bytes());
        [b"CCOB\x03\0\0\0", sizes.as_flattened(), &stream].concat()
    };
    assert!(decompressed(&version_3(BUNDLE.len())).unwrap() == *BUNDLE);
    for (claimed, words) in
        [(BUNDLE.len() - 1, "damaged"), (BUNDLE.len() + 1, "damaged"), (1 << 40, "limit")]
    {
        assert_refused(decompressed(&version_3(claimed)), ErrorKind::InvalidCode, words);
    }
}

#[test]
fn every_truncation_is_refused() {
    for image in [&*BARE, &*BUNDLE] {
        for len in 0..image.len() {
            assert_refused(gpu_code(&image[..len], &mi210()), ErrorKind::InvalidCode, "");
        }
    }
}

#[test]
fn section_headers_that_would_crash_rocr_are_refused() {
    let table = u64::from_le_bytes(BARE[0x28..0x30].try_into().unwrap()) as usize;
    let (kind, info, relocations) = (4, 44, 4);
    let header =
        (table..BARE.len()).step_by(64).find(|&at| BARE[at + kind] == relocations).unwrap();
    for (field, value) in [(kind, 0), (info, 200)] {
        let mut image = BARE.clone();
        image[header + field] = value;
        assert_refused(gpu_code(&image, &mi210()), ErrorKind::InvalidCode, "header of section");
    }
}

#[test]
fn addresses_that_would_crash_rocr_are_refused() {
    let word = |at: usize| u64::from_le_bytes(BARE[at..at + 8].try_into().unwrap()) as usize;
    let find = |first: usize, size: usize, is_wanted: &dyn Fn(usize) -> bool| {
        (first..BARE.len()).step_by(size).find(|&at| is_wanted(at)).unwrap()
    };
    let (load, symbol_table, function) = (1, 2, 2);
    let segment = find(word(0x20), 56, &|at| BARE[at] == load);
    let symbols = find(word(0x28), 64, &|at| BARE[at + 4] == symbol_table);
    let symbol = find(word(symbols + 24), 24, &|at| BARE[at + 4] & 15 == function);
    let (address, alignment, value) = (segment + 16, symbols + 48, symbol + 8);
    for (at, words) in [
        (address, "not at address 0"),
        (alignment + 5, "header of section"),
        (value + 5, "outside"),
    ] {
        let mut image = BARE.clone();
        image[at] = 8;
        assert_refused(gpu_code(&image, &mi210()), ErrorKind::InvalidCode, words);
    }
}

#[test]
fn a_mutated_file_is_refused_or_safe_to_use() {
    let rounds = mutate::rounds(4000);
    let seeds = [BARE.clone(), bundle_of(&[("hipv4-amdgcn-amd-amdhsa--gfx90a", &BARE)])];
    let (mut rng, gpu, mut refused) = (fastrand::Rng::with_seed(6), mi210(), 0);
    for round in 0..rounds {
        let image = mutate::mutated(&mut rng, &seeds[round % 2]);
        let Ok(code) = gpu_code(&image, &gpu) else {
            refused += 1;
            continue;
        };
        for kernel in code.kernels {
            let mut block = vec![0; kernel.kernarg_size as usize];
            kernel.write_geometry(&mut block, Extent::SINGLE, 1, 0);
            assert!(kernel.args.iter().all(|arg| arg.offset + arg.size <= kernel.kernarg_size));
        }
        // SAFETY: the image was accepted, so all that its headers point at is there.
        let measured = unsafe { bundle::image_at(image.as_ptr()) }.unwrap();
        assert!(measured.len() <= image.len());
    }
    assert!(rounds / 10 < refused && refused < rounds * 9 / 10, "{refused} were refused");
}
