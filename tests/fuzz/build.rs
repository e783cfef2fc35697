//! Turns on the feature of each folder in `src/ext`, which the driver includes by path.

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=../../src/main.rs");
    println!("cargo::rustc-check-cfg=cfg(feature, values(any()))");
    for folder in std::fs::read_dir("../../src/ext")? {
        let feature = folder?.file_name().to_string_lossy().replace('_', "-");
        println!("cargo::rustc-cfg=feature=\"{feature}\"");
    }
    Ok(())
}
