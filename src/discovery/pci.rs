//! GPUs by their PCI ids, for when the driver is not loaded or is too old to name them.

use std::fs;
use std::path::Path;

const AMD: u64 = 0x1002;

/// The processor of AMD's GPU with this device id. The ids agree with ROCr's table,
/// `rocm_agent_enumerator`'s, `pci.ids` or libdrm's `amdgpu.ids`; old families are whole ranges.
pub(super) fn processor(device_id: u64) -> Option<&'static str> {
    Some(match device_id {
        0x1304..=0x1307 | 0x1309..=0x1313 | 0x1315..=0x1318 | 0x131b..=0x131d => "gfx700",
        0x67a0..=0x67be => "gfx701",
        0x9870 | 0x9874..=0x9877 => "gfx801",
        0x6920..=0x6939 => "gfx802",
        0x67c0..=0x67ff | 0x694c..=0x694f | 0x6980..=0x699f | 0x6fdf | 0x7300 | 0x730f => "gfx803",
        0x6860..=0x687f => "gfx900",
        0x15d8 | 0x15dd => "gfx902",
        0x69a0..=0x69af => "gfx904",
        0x66a0..=0x66af => "gfx906",
        0x7388 | 0x738c | 0x738e | 0x7390 => "gfx908",
        0x7408 | 0x740c | 0x740f | 0x7410 => "gfx90a",
        0x15e7 | 0x1636 | 0x1638 | 0x164c => "gfx90c",
        0x74a0..=0x74a2 | 0x74a5 | 0x74a8 | 0x74a9 | 0x74b5 | 0x74b6 | 0x74b9 | 0x74bd => "gfx942",
        0x75a0 | 0x75a3 | 0x75b0 | 0x75b3 => "gfx950",
        0x7310 | 0x7312 | 0x7318..=0x731b | 0x731e | 0x731f => "gfx1010",
        0x7360 | 0x7362 => "gfx1011",
        0x7340 | 0x7341 | 0x7347 | 0x734f => "gfx1012",
        0x13f9..=0x13fc | 0x13fe | 0x143f => "gfx1013",
        0x73a0..=0x73a3 | 0x73a5 | 0x73a8 | 0x73a9 | 0x73ab..=0x73af | 0x73bf => "gfx1030",
        0x73c0 | 0x73c1 | 0x73c3 | 0x73da..=0x73df => "gfx1031",
        0x73e0..=0x73e3 | 0x73e8..=0x73ed | 0x73ef | 0x73ff => "gfx1032",
        0x163f => "gfx1033",
        0x7420..=0x7424 | 0x743f => "gfx1034",
        0x164d | 0x1681 => "gfx1035",
        0x164e => "gfx1036",
        0x7448..=0x744c | 0x745e => "gfx1100",
        0x7460 | 0x7461 | 0x7470 | 0x747e => "gfx1101",
        0x73f0 | 0x7480 | 0x7481 | 0x7483 | 0x7487 | 0x7489 | 0x748b | 0x7499 | 0x749f => "gfx1102",
        0x15bf | 0x15c8 => "gfx1103",
        0x150e => "gfx1150",
        0x1586 => "gfx1151",
        0x7590 => "gfx1200",
        0x7550 | 0x7551 => "gfx1201",
        _ => return None,
    })
}

/// The known GPUs in sysfs's folder of PCI devices, by address.
pub(super) fn targets(devices: &Path) -> Vec<String> {
    let entries = fs::read_dir(devices).into_iter().flatten().flatten();
    let mut devices: Vec<_> = entries.map(|entry| entry.path()).collect();
    devices.sort();
    let known = devices.iter().filter_map(|device| {
        let number = |name| {
            let text = fs::read_to_string(device.join(name)).ok()?;
            u64::from_str_radix(text.trim().strip_prefix("0x")?, 16).ok()
        };
        // A card's other functions, such as sound, have ids close to its GPU's.
        let is_display_or_accelerator = matches!(number("class")? >> 16, 0x03 | 0x12);
        (number("vendor")? == AMD && is_display_or_accelerator).then_some(())?;
        processor(number("device")?).map(str::to_owned)
    });
    known.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_amds_known_gpus_are_listed_in_the_order_of_the_bus() {
        let bus = tempfile::tempdir().unwrap();
        for (address, vendor, device, class) in [
            ("0000_c1_00.0", "0x1002", "0x74a1", "0x120000"),
            ("0000_03_00.0", "0x1002", "0x731f", "0x030000"),
            ("0000_03_00.2", "0x1002", "0x731e", "0x0c0330"),
            ("0000_04_00.0", "0x10de", "0x731f", "0x030000"),
            ("0000_05_00.0", "0x1002", "0x0001", "0x030000"),
            ("0000_06_00.0", "0x1002", "", "0x030000"),
        ] {
            let folder = bus.path().join(address);
            fs::create_dir(&folder).unwrap();
            for (name, value) in [("vendor", vendor), ("device", device), ("class", class)] {
                fs::write(folder.join(name), format!("{value}\n")).unwrap();
            }
        }
        assert_eq!(targets(bus.path()), ["gfx1010", "gfx942"]);
    }
}
