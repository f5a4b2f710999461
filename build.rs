#[path = "src/cli/sources.rs"]
mod sources;

fn main() {
    let fingerprint = sources::fingerprint(std::path::Path::new("")).expect("src/ is readable");
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-changed=Cargo.lock");
    println!("cargo::rustc-env=SOURCES_FINGERPRINT={fingerprint}");
}
